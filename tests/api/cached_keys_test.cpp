// Shifting, converting and undoing a rotation.
#include "support/steps.hpp"

using namespace test;

namespace {

using Rope = RotaryEmbedding<float>;
// Two rotations against a third.
constexpr long double three_rotations = 3 * 4e-7L;

View<float> one(std::vector<float>& head) { return heads_first(head, 1, 1, static_cast<Index>(head.size())); }

template <class Positions>
std::vector<float> at(const Rope& rope, std::vector<float> head, const Positions& positions) {
  rope.apply(one(head), positions);
  return head;
}

template <class T>
double loss(const std::vector<T>& got, const std::vector<T>& start) {
  long double error = 0, size = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    error += std::pow(widen(got[i]) - widen(start[i]), 2);
    size += std::pow(widen(start[i]), 2);
  }
  return static_cast<double>(std::sqrt(error / size));
}

}  // namespace

TEST_CASE("a shift equals a rotation at the new position") {
  for_each_trial(20, [](Random& random, const Trial& trial) {
    const Rope rope(trial.config);
    const auto targets = random.positions(static_cast<Index>(trial.positions.size()), 0, trial.config.max_position - 1);
    std::vector<int> deltas;
    for (std::size_t i = 0; i < targets.size(); ++i)
      deltas.push_back(static_cast<int>(targets[i] - trial.positions[i]));
    Tensor<float> keys(random, trial.shape), fresh = keys, moved(random, trial.shape), converted = keys;
    rope.apply(keys.view(), trial.positions);
    rope.apply(fresh.view(), targets);
    rope.shift(keys.const_view(), into(moved.view()), deltas);
    rope.shift(keys.view(), deltas);
    CHECK(same_bits(packed(keys, trial.shape), packed(moved, trial.shape)));
    CHECK(distance(trial.config, packed(keys, trial.shape), packed(fresh, trial.shape), three_rotations) <= 1);

    Config other = trial.config;
    other.base = 777;
    other.gain = 0.6;
    const Rope before(other);
    before.apply(converted.view(), trial.positions);
    rope.apply(converted.view(), converted_from(before, trial.positions, targets));
    CHECK(distance(trial.config, packed(converted, trial.shape), packed(fresh, trial.shape), 4 * 4e-7L) <= 1);
  });
}

TEST_CASE("shifts hold under every variant, and never apply the gain again") {
  Config config = config_of(128, RopeKind::SplitHalf, 10000, GENERATE(from_range(supported_paths())));
  const auto key = Random(1).values<float>(128);
  SECTION("YaRN") {
    config.scaling = YarnScaling{4, 2048};
    const Rope rope(config);
    auto moved = at(rope, key, starting_at(100));
    rope.shift(one(moved), -40);
    CHECK(distance(config, moved, at(rope, key, starting_at(60)), three_rotations) <= 1);
    CHECK(std::hypot(moved[0], moved[64]) / std::hypot(key[0], key[64]) == Approx(1.1386).margin(1e-4));
  }
  SECTION("Llama 3") {
    config.scaling = Llama3Scaling{8, 8192};
    const Rope rope(config);
    CHECK(distance(config, at(rope, at(rope, key, starting_at(9000)), shifted_by(-8900)),
                   at(rope, key, starting_at(100)), three_rotations) <= 1);
  }
  SECTION("M-RoPE") {
    config.axes.count = 3;
    for (int j = 0; j < 64; ++j) config.axes.of_pair.push_back(static_cast<std::uint8_t>(j % 3));
    const Rope rope(config);
    const int from[] = {10, 12, 15}, to[] = {6, 8, 11}, deltas[] = {-4, 3, -15}, apart[] = {6, 15, 0};
    const auto cached = at(rope, key, per_axis(from, 3, 1));
    CHECK(distance(config, at(rope, cached, shifted_by(-4)), at(rope, key, per_axis(to, 3, 1)), three_rotations) <= 1);
    CHECK(distance(config, at(rope, cached, shifted_by(per_axis(deltas, 3, 1))), at(rope, key, per_axis(apart, 3, 1)),
                   three_rotations) <= 1);
  }
  SECTION("a LongRoPE switch") {
    config.scaling = LongRopeScaling{std::vector<double>(64, 1.1), std::vector<double>(64, 9), 4096, 32};
    config.sequence_length = 4096;
    const Rope short_rope(config);
    config.sequence_length = 4097;
    const Rope long_rope(config);
    const auto converted = at(long_rope, at(short_rope, key, starting_at(10)),
                              converted_from(short_rope, starting_at(10), starting_at(10)));
    CHECK(distance(config, converted, at(long_rope, key, starting_at(10)), 4 * 4e-7L) <= 1);
    CHECK_THROWS_WITH(at(long_rope, key, converted_from(short_rope, starting_at(4096), starting_at(0))),
                      mentions("sequence_length"));
    const Rope interleaved(config_of(128, RopeKind::Interleaved));
    CHECK_THROWS_WITH(at(long_rope, key, converted_from(interleaved, starting_at(0), starting_at(0))),
                      mentions("must agree"));
  }
}

TEST_CASE("the inverse removes the gain, and the transpose is the adjoint") {
  Config config = config_of(512, GENERATE(from_range(both_kinds)), 1001, GENERATE(from_range(supported_paths())));
  config.rotary_dim = 64;
  config.rotary_offset = 448;
  config.gain = GENERATE(1.0, 1.4);
  const Rope rope(config);
  Random random(2);
  const auto x = random.values<float>(512), y = random.values<float>(512), forward = at(rope, x, starting_at(1000));
  auto restored = forward, backward = y;
  rope.apply(one(restored), starting_at(1000), Direction::Inverse);
  CHECK(distance(config, restored, x, 2 * 4e-7L) <= 1);
  CHECK(std::equal(x.begin(), x.begin() + 448, restored.begin()));

  rope.apply(one(backward), starting_at(1000), Direction::Transpose);
  double gap = 0;
  for (std::size_t i = 0; i < 512; ++i) gap += double{forward[i]} * y[i] - double{x[i]} * backward[i];
  CHECK(std::abs(gap) < 2e-5);
}

// With -s, this prints the figures of docs/accuracy.md.
TEMPLATE_TEST_CASE("one long shift loses a rounding; a thousand stored ones drift", "", float16, bfloat16, q8_0,
                   float8_e4m3) {
  const Rope rope(config_of(128, RopeKind::SplitHalf));
  const auto start = encoded<TestType>(Random(3).values<float>(Index{8} * 128));
  auto once = start;
  rope.apply(heads_first(once, 8, 1, 128), starting_at(1000));
  auto often = once;
  rope.shift(heads_first(once, 8, 1, 128), -1000);
  for (int i = 0; i < 1000; ++i) rope.shift(heads_first(often, 8, 1, 128), -1);
  const double one_loss = loss(decoded(once), decoded(start)), many_losses = loss(decoded(often), decoded(start));
  CAPTURE(one_loss, many_losses);
  // The relative error of a single rounding of these values, which is all that each of the two steps may add.
  const Floats exact = Random(4).values<float>(Index{8} * 128);
  CHECK(one_loss < 2 * loss(decoded(encoded<TestType>(exact)), exact));
  if (sizeof(TestType) == 2) CHECK(one_loss < (std::is_same_v<TestType, float16> ? 3e-4 : 3e-3));
  CHECK(many_losses > (sizeof(TestType) == 2 ? 50 : 10) * one_loss);
}
