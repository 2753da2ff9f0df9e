// A list of positions is cut into stretches that share a lookup. Wherever the cuts fall, each token gets its own row.
#include <numeric>

#include "support/steps.hpp"

using namespace test;

namespace {

using Rope = RotaryEmbedding<float>;

// Stretches of every length that go up by `step`, many of them across a multiple of 1,024 or across 0.
std::vector<Index> stretches(Random& random, Index count, Index step, Index lowest) {
  std::vector<Index> list;
  while (static_cast<Index>(list.size()) < count) {
    const Index length = random.flip() ? random.between(1, 3) : random.between(14, 70);
    const Index first = std::max(lowest, 1024 * random.between(-2, 3) - random.between(0, length));
    for (Index i = 0; i < length; ++i) list.push_back(first + i * step);
    if (random.between(0, 3) == 0) list[list.size() - 1 - static_cast<std::size_t>(length / 2)] = 77;
  }
  list.resize(static_cast<std::size_t>(count));
  return list;
}

}  // namespace

TEST_CASE("lists with stretches, strays and padding equal their tokens one at a time") {
  for_each_trial(20, [](Random& random, Trial& trial) {
    Config config = config_of(2 * random.between(1, 20), trial.config.kind, 4096, *trial.config.path);
    config.axes.count = 2;
    for (Index j = 0; j < config.head_dim / 2; ++j) config.axes.of_pair.push_back(static_cast<std::uint8_t>(j % 2));
    const Rope rope(config);
    const Shape shape{random.between(1, 2), 2, random.between(1, 100), config.head_dim};
    const Index count = random.flip() ? shape.seq : shape.tokens();
    const auto positions = stretches(random, count, 1, -3), amounts = stretches(random, count, 0, -4095);
    auto ids = positions;
    ids.insert(ids.end(), positions.begin(), positions.end());
    for (Index i = count + random.between(0, 20); i < 2 * count; i += random.between(1, 40))
      ids[static_cast<std::size_t>(i)] += 5;

    const auto turn = [&](const View<float>& view, Index first, Index length) {
      rope.apply(view, position_list(positions.data() + first, length), SkipNegative{});
      rope.shift(view, position_list(amounts.data() + first, length));
      rope.apply(view, per_axis(ids.data(), 2, count).slice(first, length), SkipNegative{});
    };
    Floats got = random.values<float>(shape.elements()), wanted = got;
    turn(view_of(got, shape), 0, count);
    for (Index i = 0; i < shape.tokens(); ++i)
      turn(view_of(wanted, shape).slice_batch(i / shape.seq, 1).slice_tokens(i % shape.seq, 1), i % count, 1);
    CHECK(same_bits(got, wanted));
  });
}

TEMPLATE_TEST_CASE("a list that wraps around its type is no stretch", "", std::int16_t, std::uint16_t) {
  const Index top = std::numeric_limits<TestType>::max(), below = GENERATE(0, 1, 15, 16, 39);
  const Config config = config_of(8, RopeKind::SplitHalf, 70000);
  std::vector<TestType> list;
  for (Index i = 0; i < 41; ++i) list.push_back(static_cast<TestType>(top - below + i));
  const std::vector<Index> wide(list.begin(), list.end());
  Floats got = Random(1).values<float>(41 * 8), wanted = got;
  const Rope rope(config);
  rope.apply(tokens_first(got, 41, 1, 8), list, SkipNegative{});
  rope.apply(tokens_first(wanted, 41, 1, 8), position_list(wide.data(), 41), SkipNegative{});
  CHECK(same_bits(got, wanted));
  // Both ends of the unsigned list are in range, and its middle is not.
  CHECK_FALSE(
      Rope(config_of(8, RopeKind::SplitHalf, top)).check(tokens_first(got, 41, 1, 8), list, SkipNegative{}).ok());
}

TEST_CASE("one position out of range is found anywhere in a stretch") {
  const Rope rope(config_of(8, RopeKind::SplitHalf, 64));
  Floats x(40 * 8);
  const auto view = tokens_first(x, 40, 1, 8);
  for (std::size_t at = 0; at < 40; ++at) {
    std::vector<Index> positions(40), amounts(40, 3);
    std::iota(positions.begin(), positions.end(), 24);
    REQUIRE(rope.check(view, positions).ok());
    positions[at] += Index{1} << 32;
    amounts[at] = INT64_MIN;
    const auto names_it = mentions("of token " + std::to_string(at) + " is");
    CHECK_THAT(rope.check(view, positions).message(), names_it);
    CHECK_THAT(rope.check(view, shifted_by(amounts)).message(), names_it);
  }
  std::vector<Index> wrapping(40);
  for (std::size_t i = 0; i < 40; ++i) wrapping[i] = static_cast<Index>(std::uint64_t{INT64_MAX} - 3 + i);
  CHECK_FALSE(rope.check(view, wrapping, SkipNegative{}).ok());
}
