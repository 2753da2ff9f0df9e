// Where memory sets the speed: cold caches, copies beyond L2, layouts and a second thread.
#include <atomic>
#include <cstring>
#include <thread>

#include "views.hpp"

namespace bench {
namespace {

template <class T>
void race_cold(Race& race, const Workload& work) {
  const ropekit::RotaryEmbedding<T, split> rope(config_of(work));
  const Buffer x(work.type, work.elements());
  const Tensor tensor = work.tensor(x.data());
  const auto view = view_of<T>(tensor);
  race.add("ropekit", {{tensor}}, [&] { rope.apply(view, work.positions); });
  race.add_plain("plain", work.rotation(tensor, x.data()));
  race.run_cold(tensor);
}

template <class T>
void race_layouts(Race& race, const Workload& work, std::size_t skew) {
  const ropekit::RotaryEmbedding<T, split> rope(config_of(work));
  // Two large blocks from malloc start at the same place in a page, and so meet in the same sets of the cache.
  const Buffer x(work.type, work.elements(), skew), y(work.type, work.elements(), skew == 0 ? half_page : skew);
  for (const bool from_tokens : {true, false}) {
    const std::string source = from_tokens ? "tokens" : "heads";
    const Tensor from = work.tensor(x.data(), from_tokens);
    const auto view = view_of<T>(from);
    race.add(source, {{from}}, [&, view] { rope.apply(view, work.positions); });
    for (const bool to_tokens : {true, false}) {
      const Tensor to = work.tensor(y.data(), to_tokens);
      race.add(source + (to_tokens ? "_to_tokens" : "_to_heads"), {{from, to}},
               [&, view, out = view_of<T>(to)] { rope.apply(view, ropekit::into(out), work.positions); });
    }
  }
  race.add_yardstick("memcpy",
                     [&, bytes = bytes_in(work.type, work.elements())] { std::memcpy(y.data(), x.data(), bytes); });
  race.run();
}

// A second thread that spins, as an engine's pool does between operations.
class Worker {
 public:
  explicit Worker(const std::function<void()>& task)
      : thread_([this, task] {
          for (State state = state_; state != State::Stop; state = state_) {
            if (state != State::Busy) continue;
            task();
            state_ = State::Idle;
          }
        }) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    state_ = State::Stop;
    thread_.join();
  }

  template <class Own>
  void run_beside(const Own& own) {
    state_ = State::Busy;
    own();
    while (state_ != State::Idle) {
    }
  }

 private:
  enum class State { Idle, Busy, Stop };
  std::atomic<State> state_{State::Idle};
  std::thread thread_;
};

void race_threads(Race& race, const Workload& work, bool tokens_first) {
  const ropekit::RotaryEmbedding<float, split> rope(config_of(work));
  const Buffer x(work.type, work.elements());
  const Tensor tensor = work.tensor(x.data(), tokens_first);
  const auto view = view_of(tensor);
  Worker worker([&] { rope.apply(view, work.positions, ropekit::Part{1, 2}); });
  race.add("one", {{tensor}}, [&] { rope.apply(view, work.positions); });
  race.add("two", {{tensor}},
           [&] { worker.run_beside([&] { rope.apply(view, work.positions, ropekit::Part{0, 2}); }); });
  race.run();
}

template <class T>
void add_type(Type type) {
  for (const Workload& work : {Workload{type, 8, 1, 128}, Workload{type, 40, 1, 128}, Workload{type, 8, 8, 128}})
    add_race("cold/" + work.name(), [=](Race& race) { race_cold<T>(race, work); });
  for (const Workload& work : {Workload{type, 8, 64, 128}, Workload{type, 32, 32, 128}})
    add_race("layout/within/" + work.name(), [=](Race& race) { race_layouts<T>(race, work, 0); });
  for (const Workload& work : {Workload{type, 8, 1024, 128}, Workload{type, 32, 512, 128}, Workload{type, 12, 700, 160},
                               Workload{type, 32, 4096, 128}}) {
    add_race("layout/beyond/" + work.name(), [=](Race& race) { race_layouts<T>(race, work, 0); });
  }
  for (const Workload& work : {Workload{type, 16, 512, 64}, Workload{type, 32, 512, 128}, Workload{type, 8, 8192, 128},
                               Workload{type, 28, 3000, 128}}) {
    add_race("layout/malloc/" + work.name(), [=](Race& race) { race_layouts<T>(race, work, 16); });
  }
}

[[maybe_unused]] const bool added = [] {
  add_type<float>(Type::F32);
  add_type<ropekit::bfloat16>(Type::BF16);
  for (const Workload& work :
       {Workload{Type::F16, 64, 512, 64}, Workload{Type::F16, 32, 512, 128}, Workload{Type::F16, 32, 4096, 128}}) {
    add_race("layout/f16/" + work.name(), [=](Race& race) { race_layouts<ropekit::float16>(race, work, 16); });
  }
  const Workload work{Type::F32, 32, 512, 128};
  add_race("threads/tokens/" + work.name(), [=](Race& race) { race_threads(race, work, true); });
  add_race("threads/heads/" + work.name(), [=](Race& race) { race_threads(race, work, false); });
  return true;
}();

}  // namespace
}  // namespace bench
