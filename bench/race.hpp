// Times several contenders in turn, so that the machine's noise cancels in their ratios.
#pragma once

#include <chrono>
#include <functional>
#include <map>

#include "workload.hpp"

namespace bench {

// What a contender reads and what it writes, which in place is the same.
struct Flow {
  Tensor from, to = from;
};

// A contender is named `who`, `who/layout` or either with `@compiler`. The report keeps the faster compiler.
class Race {
 public:
  // Runs `call` once on known values, and ends the program unless it agrees with the first that was added this way.
  template <class Call>
  void add(const std::string& name, const std::vector<Flow>& flows, const Call& call) {
    verify(name, flows, add_yardstick(name, call));
  }

  // For one that computes something else, such as a copy.
  template <class Call>
  const std::function<double(Index)>& add_yardstick(const std::string& name, const Call& call) {
    return enter(name, [call](Index repeats) {
      const auto start = std::chrono::steady_clock::now();
      for (Index i = 0; i < repeats; ++i) {
        call();
        asm volatile("" ::: "memory");
      }
      return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
    });
  }

  // Each compiler's plain loop.
  void add_plain(const std::string& name, const Rotation& rotation, Build build = Build::Native);

  // With the caches warmed by each contender's own calls.
  void run();
  // Before every call, the caches are emptied and then `input` is written, as an engine's projection would.
  void run_cold(const Tensor& input);

  // Median nanoseconds for a call.
  std::map<std::string, double> medians();

 private:
  using Burst = std::function<double(Index)>;
  struct Contender {
    std::string name;
    Burst burst;
    std::vector<double> times{};
    Index repeats = 1, warm_ups = 0;
  };

  const Burst& enter(const std::string& name, Burst burst);
  void verify(const std::string& name, const std::vector<Flow>& flows, const Burst& burst);

  std::vector<Contender> contenders_;
  std::vector<double> expected_;
};

inline std::string built_by(const std::string& name, const Plain* plain) { return name + "@" + plain->compiler; }

// Every race that was linked in, by name. A file adds its own before `main` starts.
using Setup = std::function<void(Race&)>;
std::vector<std::pair<std::string, Setup>>& races();
void add_race(const std::string& name, Setup setup);

}  // namespace bench
