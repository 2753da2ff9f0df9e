// Times several contenders in turn within one benchmark, so that the machine's noise cancels in their ratios.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <rope.hpp>
#include <string>

#include "workload.hpp"

namespace bench {

inline constexpr int rounds = 9;

class Race {
 public:
  template <class Call>
  void add(const std::string& name, Call call) {
    const auto burst = [call](Index repeats) {
      const auto start = std::chrono::steady_clock::now();
      for (Index i = 0; i < repeats; ++i) {
        call();
        benchmark::ClobberMemory();
      }
      return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
    };
    contenders_.push_back({name, burst, 1, 1, {}});
  }

  // Reports each contender's median nanoseconds per call as a counter.
  void run(benchmark::State& state) {
    constexpr double burst_ns = 4e5;
    for (Contender& contender : contenders_) {
      contender.burst(1);
      // The last-level cache takes several passes to prefer a contender's data. Larger data never stays in it.
      const Index passes = contender.burst(1) < 2e6 ? 8 : 1;
      while (contender.burst(contender.repeats) < burst_ns) contender.repeats *= 2;
      contender.warm_ups = std::max(contender.repeats, passes);
    }
    for ([[maybe_unused]] auto round : state) {
      for (Contender& contender : contenders_) {
        contender.burst(contender.warm_ups);
        contender.times.push_back(contender.burst(contender.repeats) / static_cast<double>(contender.repeats));
      }
    }
    for (Contender& contender : contenders_) {
      std::sort(contender.times.begin(), contender.times.end());
      state.counters[contender.name] = contender.times[contender.times.size() / 2];
    }
  }

 private:
  struct Contender {
    std::string name;
    std::function<double(Index)> burst;
    Index repeats, warm_ups;
    std::vector<double> times;
  };
  std::vector<Contender> contenders_;
};

template <class Setup>
void register_race(const std::string& name, Setup setup) {
  benchmark::RegisterBenchmark(name.c_str(), setup)->Iterations(rounds)->Unit(benchmark::kMillisecond);
}

// Seeded values, starting on a cache line or 16 bytes past one, as malloc's large blocks do.
template <class T>
class Buffer {
 public:
  explicit Buffer(Index count, bool aligned = true) : memory_(static_cast<std::size_t>(count) + 64) {
    data_ = memory_.data();
    while (reinterpret_cast<std::uintptr_t>(data_) % 64 != (aligned ? 0U : 16U)) ++data_;
    std::minstd_rand random(1);
    for (Index i = 0; i < count; ++i)
      data_[i] = i < 4093 ? static_cast<T>(static_cast<float>(random() % 2000 + 1) / 1000 - 1.0005F) : data_[i - 4093];
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  T* data() const { return data_; }

 private:
  std::vector<T> memory_;
  T* data_;
};

template <class T>
ropekit::View<T> view_of(const Workload& work, bool tokens_first, T* data) {
  return tokens_first ? ropekit::tokens_first(data, work.seq, work.heads, work.head_dim)
                      : ropekit::heads_first(data, work.heads, work.seq, work.head_dim);
}

inline ropekit::Config config_of(const Workload& work) {
  ropekit::Config config;
  config.head_dim = work.head_dim;
  config.rotary_dim = work.rotary_dim;
  config.base = base;
  config.max_position = max_position;
  config.kind = work.interleaved ? ropekit::RopeKind::Interleaved : ropekit::RopeKind::SplitHalf;
  if (work.multi_axis) {
    config.axes.count = 4;
    for (Index j = 0, pairs = work.rotary_dim / 2; j < pairs; ++j)
      config.axes.of_pair.push_back(j < pairs / 4 ? 0 : (j < pairs * 5 / 8 ? 1 : 2));
  }
  return config;
}

inline std::vector<std::int32_t> positions_of(Index count, bool scattered) {
  std::minstd_rand random(2);
  std::vector<std::int32_t> positions;
  for (Index t = 0; t < count; ++t)
    positions.push_back(
        static_cast<std::int32_t>((scattered ? static_cast<Index>(random()) : 3000 + t) % max_position));
  return positions;
}

void register_grid();
void register_features();

}  // namespace bench
