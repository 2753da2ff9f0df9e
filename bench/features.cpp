// Each further operation beside the plain in-place call and beside its separate steps.
#include <atomic>
#include <cmath>
#include <thread>

#include "race.hpp"

namespace bench {
namespace {

using namespace ropekit;
constexpr RopeKind split = RopeKind::SplitHalf;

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

template <class T>
void race_operations(benchmark::State& state, const Workload& work, bool by_token) {
  const Index seq = work.seq, count = work.elements();
  Workload image = work;
  image.multi_axis = true;
  Config three_axes = config_of(image), other = config_of(work);
  three_axes.axes.count = 3;
  other.base = 20000;
  const RotaryEmbedding<T, split> rope(config_of(work)), mrope(three_axes), before(other);
  const ComputedRope<T, split> computed(config_of(work), {rope.frequencies().per_pair.data(), 64});
  const Buffer<T> x(count), y(count);
  const Buffer<float16> cache(count);
  const Buffer<float> rows(max_position * 128), pairs(max_position * 128), step_rows(seq * 128);
  rope.write_rows(cos_then_sin(rows.data(), max_position, 64), starting_at(0));
  rope.write_rows(cos_sin_pairs(pairs.data(), max_position, 64), starting_at(0));
  const TableRope<float, split> table(config_of(work), cos_then_sin(rows.data(), max_position, 64));
  const TableRope<float, split> ggml_table(config_of(work), cos_sin_pairs(pairs.data(), max_position, 64));
  const TableRope<float, split> step_table(config_of(work), cos_then_sin(step_rows.data(), seq, 64));

  const auto view = view_of(work, by_token, x.data()), out = view_of(work, by_token, y.data());
  const auto paged = ropekit::tokens_first(cache.data(), seq, 1, work.heads, 128);
  const std::vector<float> weight(128, 1);
  const auto& positions = work.positions;
  std::vector<std::int32_t> grid, deltas, slot_of;
  for (int axis = 0; axis < 3; ++axis) {
    for (int t = 0; t < seq; ++t) grid.push_back(3000 + (axis == 1 ? 1 + t / 16 : (axis == 2 ? t % 16 : 0)));
  }
  for (int t = 0; t < seq; ++t) {
    deltas.push_back(-3000 - t);
    slot_of.push_back(static_cast<int>(seq) - 1 - t);
  }

  Race race;
  race.add("apply", [&] { rope.apply(view, positions); });
  race.add("mrope", [&] { mrope.apply(view, per_axis(grid.data(), 3, seq)); });
  race.add("shift", [&] { rope.shift(view, deltas); });
  race.add("shift/steps", [&] {
    rope.apply(view, positions, Direction::Inverse);
    rope.apply(view, starting_at(0));
  });
  race.add("caller_table", [&] { table.apply(view, positions); });
  race.add("caller_table_pairs", [&] { ggml_table.apply(view, positions); });
  race.add("norm", [&] { rope.apply(view, positions, RmsNorm{weight}); });
  race.add("norm/steps", [&] {
    native::plain_norm(work, weight.data(), x.data());
    rope.apply(view, positions);
  });
  race.add("scale", [&] { rope.apply(view, positions, Scale{-1}); });
  race.add("scale/steps", [&] {
    rope.apply(view, positions);
    native::memory_floor(work, x.data());
  });
  race.add("out_of_place", [&] { rope.apply(view, ropekit::into(out), positions); });
  race.add("out_of_place/steps", [&] {
    std::copy_n(x.data(), count, y.data());
    rope.apply(out, positions);
  });
  race.add("cache_write", [&] { rope.apply(view, paged, positions, to_slots(slot_of)); });
  race.add("cache_write/steps", [&] {
    rope.apply(view, positions);
    native::plain_cache_write(work, by_token, x.data(), slot_of.data(), cache.data());
  });
  race.add("convert", [&] { rope.apply(view, converted_from(before, positions, positions)); });
  race.add("convert/steps", [&] {
    before.apply(view, positions, Direction::Inverse);
    rope.apply(view, positions);
  });
  race.add("computed", [&] { computed.apply(view, positions); });
  race.add("computed/steps", [&] {
    for (Index t = 0; t < seq; ++t) {
      for (std::size_t j = 0; j < 64; ++j) {
        const double angle = positions[static_cast<std::size_t>(t)] * rope.frequencies().per_pair[j];
        (step_rows.data() + t * 128)[j] = static_cast<float>(std::cos(angle));
        (step_rows.data() + t * 128)[64 + j] = static_cast<float>(std::sin(angle));
      }
    }
    step_table.apply(view, starting_at(0));
  });
  const auto prepared = rope.prepare(view, positions);
  const auto each_head = [&](const auto& rotate) {
    for (Index t = 0; t < seq; ++t) {
      for (Index head = 0; head < work.heads; ++head) rotate(0, head, t);
    }
  };
  race.add("one_head", [&] { each_head(prepared); });
  race.add("one_head/steps", [&] {
    each_head([&](Index, Index head, Index t) {
      rope.apply(heads_first(view.data + head * view.head_stride + t * view.seq_stride, 1, 1, work.head_dim),
                 position_list(positions.data() + t, 1));
    });
  });
  race.run(state);
}

void race_threads(benchmark::State& state, const Workload& work, bool by_token) {
  const RotaryEmbedding<float, split> rope(config_of(work));
  const Buffer<float> x(work.elements());
  const auto view = view_of(work, by_token, x.data());
  Worker worker([&] { rope.apply(view, work.positions, Part{1, 2}); });
  Race race;
  race.add("one", [&] { rope.apply(view, work.positions); });
  race.add("two", [&] { worker.run_beside([&] { rope.apply(view, work.positions, Part{0, 2}); }); });
  race.run(state);
}

void race_table_building(benchmark::State& state) {
  Config config = config_of({Type::F32, false, 1, 1, 128, 128, {}});
  config.max_position = 1 << 20;
  std::vector<float> flat(std::size_t{128} << 20), frequency;
  for (const double value : frequencies(config).per_pair) frequency.push_back(static_cast<float>(value));
  Race race;
  race.add("ropekit", [&] { benchmark::DoNotOptimize(RotaryEmbedding<float, split>(config).table_bytes()); });
  race.add("libm", [&] {
    for (std::size_t i = 0; i < flat.size() / 2; ++i) {
      const float angle = static_cast<float>(i >> 6) * frequency[i % 64];
      flat[2 * i] = std::cos(angle);
      flat[2 * i + 1] = std::sin(angle);
    }
  });
  race.run(state);
}

// 4,096 rows of width 128, and a 4,096 x 4,096 bf16 projection, each beside a copy of as many bytes.
void race_setup(benchmark::State& state) {
  constexpr Index rows = 4096;
  const Config config = config_of({Type::F32, false, 1, 1, 128, 128, {}});
  const RotaryEmbedding<float, split> rope(config);
  const Buffer<float> cos(rows * 128), sin(rows * 128);
  const Buffer<bfloat16> weights(rows * rows), copy(rows * rows);
  Race race;
  race.add("rows/cos_then_sin", [&] { rope.write_rows(cos_then_sin(cos.data(), rows, 64), starting_at(0)); });
  race.add("rows/cos_sin_pairs", [&] { rope.write_rows(cos_sin_pairs(cos.data(), rows, 64), starting_at(0)); });
  race.add("rows/full", [&] { rope.write_rows(full_rows(cos.data(), sin.data(), rows, 128), starting_at(0)); });
  race.add("rows/copy", [&] { std::copy_n(cos.data(), rows * 128, sin.data()); });
  race.add("weights/convert_pairing",
           [&] { convert_pairing(weights.data(), 32, rows, config, RopeKind::Interleaved); });
  race.add("weights/copy", [&] { std::copy_n(weights.data(), rows * rows, copy.data()); });
  race.run(state);
}

// Both sizes lie beyond the cache.
void race_growth(benchmark::State& state) {
  Config config = config_of({Type::F32, false, 1, 1, 128, 128, {}});
  config.max_position = 81920;
  const RotaryEmbedding<float, split> rope(config);
  const Buffer<float> x(Index{32} * 81920 * 128);
  Race race;
  for (const Index seq : {8192, 81920}) {
    race.add(std::to_string(seq), [&, seq] { rope.apply(heads_first(x.data(), 32, seq, 128), starting_at(0)); });
  }
  race.run(state);
}

}  // namespace

void register_features() {
  for (const Index seq : {1, 32, 512}) {
    for (const bool by_token : {true, false}) {
      if (seq == 1 && !by_token) continue;
      const Workload f32{Type::F32, false, 32, seq, 128, 128, positions_of(seq, false)};
      Workload bf16 = f32;
      bf16.type = Type::BF16;
      const std::string name = "/32x" + std::to_string(seq) + "x128/" + (by_token ? "tokens" : "heads");
      register_race("operations" + name + "/f32",
                    [=](benchmark::State& state) { race_operations<float>(state, f32, by_token); });
      register_race("operations" + name + "/bf16",
                    [=](benchmark::State& state) { race_operations<bfloat16>(state, bf16, by_token); });
      if (seq == 512)
        register_race("threads" + name, [=](benchmark::State& state) { race_threads(state, f32, by_token); });
    }
  }
  register_race("table_building", race_table_building);
  register_race("setup", race_setup);
  register_race("growth", race_growth);
}

}  // namespace bench
