#include <numbers>
#include <rope.hpp>

#include "support/catch.hpp"

using namespace ropekit;

namespace {

// Two pairs, at 1 and 0.1 radians a position, after one element that is left alone.
Config small(RopeKind kind) {
  Config config;
  config.head_dim = 6;
  config.rotary_dim = 4;
  config.rotary_offset = 1;
  config.base = 100;
  config.max_position = 64;
  config.kind = kind;
  return config;
}

}  // namespace

TEST_CASE("wavelengths and angles follow the scaled frequencies") {
  Config config = small(RopeKind::Unset);
  config.reversed = true;
  CHECK(*inspect::wavelengths(config)[1] == Approx(20 * std::numbers::pi));
  CHECK(inspect::angles(config, starting_at(5, 3)).at(2, 1) == Approx(-0.7));
  CHECK_THROWS_WITH(inspect::angles(config, starting_at(5)), mentions("starting_at(first, count)"));

  config.axes = {2, {0, 1}};
  const int ids[] = {3, 40};
  CHECK(inspect::angles(config, per_axis(ids, 2, 1)).at(0, 0) == Approx(-3));
  CHECK(inspect::angles(config, per_axis(ids, 2, 1)).at(0, 1) == Approx(-4));

  config.scaling = ProportionalScaling{0.5};
  CHECK(!inspect::wavelengths(config)[1]);
}

TEST_CASE("labels name each pair's elements") {
  using Labels = std::vector<std::string>;
  CHECK(inspect::element_labels(small(RopeKind::Interleaved)) == Labels{"-", "x0", "y0", "x1", "y1", "-"});
  CHECK(inspect::element_labels(small(RopeKind::SplitHalf)) == Labels{"-", "x0", "x1", "y0", "y1", "-"});
  CHECK(inspect::pair_elements(small(RopeKind::SplitHalf), 1).y == 4);
  CHECK_THROWS_WITH(inspect::pair_elements(small(RopeKind::SplitHalf), 2), mentions("pair is 2"));
  CHECK_THROWS_WITH(inspect::element_labels(small(RopeKind::Unset)), mentions("pairing is unset"));
}

TEST_CASE("a rotated row of ones keeps its length, and its scores depend on distance alone") {
  const Config config = small(GENERATE(RopeKind::Interleaved, RopeKind::SplitHalf));
  std::vector<double> data(8 * 6, 1);
  const auto view = heads_first(data, 1, 8, 6);
  RotaryEmbedding<double>(config).apply(view, starting_at(0));

  const inspect::Point point = inspect::pair_at(view, config, 1, 5);
  CHECK(point.x == Approx(std::cos(0.5) - std::sin(0.5)));
  CHECK(point.y == Approx(std::cos(0.5) + std::sin(0.5)));
  for (const double norm : inspect::row_norms(view)) CHECK(norm == Approx(std::sqrt(6)));
  const double three_apart = 2 + 2 * std::cos(3) + 2 * std::cos(0.3);
  for (Index token = 0; token < 5; ++token) {
    CHECK(inspect::scores(view, view).at(token + 3, token) == Approx(three_apart));
    CHECK(inspect::row_similarity(view).at(token, token + 3) == Approx(three_apart / 6));
  }
}

TEST_CASE("scores pair grouped heads, in any type and alignment") {
  const float q[] = {1, 0, 0, 1, 2, 0, 0, 2};
  const bfloat16 keys[] = {bfloat16(3), bfloat16(4), bfloat16(5), bfloat16(6)};
  alignas(2) unsigned char bytes[sizeof keys + 1];
  std::memcpy(bytes + 1, keys, sizeof keys);
  const auto k = heads_first(reinterpret_cast<const bfloat16*>(bytes + 1), 2, 1, 2);
  const double expected[] = {3, 4, 10, 12};
  for (Index head = 0; head < 4; ++head)
    CHECK(inspect::scores(heads_first(q, 4, 1, 2), k, head).at(0, 0) == expected[head]);
  CHECK_THROWS_WITH(inspect::scores(heads_first(q, 3, 1, 2), k), mentions("must divide"));
}

TEST_CASE("zero rows and bad indices") {
  const float data[] = {0, 0, 3, 4};
  const auto view = heads_first(data, 1, 2, 2);
  CHECK(inspect::row_similarity(view).values == std::vector<double>{0, 0, 0, 1});
  CHECK_THROWS_WITH(inspect::row_norms(view, 1), mentions("head is 1"));
  CHECK_THROWS_WITH(inspect::row_norms(view, 0, -1), mentions("batch is -1"));
  CHECK_THROWS_WITH(inspect::row_norms(View<const float>{nullptr, 1, 1, 1, 2}), mentions("null data"));
  CHECK_THROWS_WITH(inspect::pair_at(view, small(RopeKind::SplitHalf), 0, 0), mentions("head_dim 2"));
  CHECK_THROWS_WITH(inspect::row_similarity(view).at(2, 0), mentions("outside 2 x 2"));
}
