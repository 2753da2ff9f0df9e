// TableRope over rows with a value for every element.
#include "support/steps.hpp"

using namespace test;

TEMPLATE_TEST_CASE("full rows give x * cos + (x P) * sin, or its transpose, whatever their values", "", float, double,
                   float16, bfloat16) {
  using Real = detail::RealOf<TestType>;
  for_each_trial(16, [](Random& random, Trial& trial) {
    Config& config = trial.config;
    if (random.between(0, 3) == 0) config.rotary_dim = std::min(*config.rotary_dim, 2 * random.between(1, 7));
    const Shape& shape = trial.shape;
    const bool span_alone = random.flip(), transpose = random.flip();
    const Index rows = 5, width = span_alone ? *config.rotary_dim : config.head_dim;
    const std::size_t skipped = span_alone ? static_cast<std::size_t>(config.rotary_offset) : 0;
    for (std::size_t i = 0; i < trial.positions.size(); ++i)
      trial.positions[i] = (static_cast<Index>(i) + width) % 6 - 1;
    Guarded cos_room, sin_room;
    const TestType *cos = cos_room.place(random.values<TestType>(rows * width), random.flip()),
                   *sin = sin_room.place(random.values<TestType>(rows * width), random.flip());
    const auto input = random.values<Real>(shape.elements());
    const GuardedTensor<Real> x(random, shape, input);

    const long before = allocations();
    TableRope<TestType>(config, full_rows(cos, sin, rows, width))
        .apply(x.view, trial.positions, transpose ? Direction::Transpose : Direction::Forward, SkipNegative{});
    const long made = allocations() - before;
    CHECK(made == 0);

    Exact exact = widen(input.data(), shape.elements()), allowed(exact.size());
    for (Index head = 0; head < shape.tokens() * shape.heads; ++head) {
      const Index row = trial.position(0, head / shape.heads);
      for (Index j = 0; j < *config.rotary_dim / 2 && row >= 0; ++j) {
        const auto [a, b] = elements_of(config, j);
        const auto first = static_cast<std::size_t>(head * shape.head_dim);
        const TestType *c = cos + row * width, *s = sin + row * width;
        const long double u = exact[first + a], v = exact[first + b];
        const long double sin_a = widen(s[a - skipped]), sin_b = widen(s[b - skipped]);
        exact[first + a] = u * widen(c[a - skipped]) + v * (transpose ? sin_b : -sin_a);
        exact[first + b] = v * widen(c[b - skipped]) + u * (transpose ? -sin_a : sin_b);
        // Each product, of a factor up to 2, is rounded, and so is their sum.
        allowed[first + a] = allowed[first + b] =
            2 * (std::abs(u) + std::abs(v)) * std::numeric_limits<Real>::epsilon();
      }
    }
    const auto got = x.values();
    Index wrong = 0;
    for (std::size_t i = 0; i < got.size(); ++i) wrong += std::abs(got[i] - exact[i]) <= allowed[i] ? 0 : 1;
    CAPTURE(span_alone, transpose);
    CHECK(wrong == 0);
  });
}

TEST_CASE("full rows turn bfloat16 heads as they turn floats") {
  for_each_trial(12, [](Random& random, const Trial& trial) {
    const Index rows = trial.shape.tokens(), width = trial.shape.head_dim;
    const Floats cos = random.values<float>(rows * width), sin = random.values<float>(rows * width);
    const TableRope<float> rope(trial.config, full_rows(cos.data(), sin.data(), rows, width));
    auto narrow = random.values<bfloat16>(trial.shape.elements());
    Floats wide = decoded(narrow);
    rope.apply(view_of(narrow, trial.shape), RowPerToken{});
    rope.apply(view_of(wide, trial.shape), RowPerToken{});
    CHECK(same_bits(narrow, encoded<bfloat16>(wide)));
  });
}

TEST_CASE("full rows that a rope wrote give its own bits, up to the widest head") {
  const Index width = GENERATE(Index{2}, Index{128}, Index{530}, max_head_dim);
  const Config config = config_of(width, GENERATE(from_range(both_kinds)), 9, GENERATE(from_range(supported_paths())));
  const RotaryEmbedding<float> rope(config);
  Floats got = Random(1).values<float>(3 * width), wanted = got, cos = got, sin = got;
  const auto rows = full_rows(cos.data(), sin.data(), 3, width);
  rope.write_rows(rows, starting_at(6));
  TableRope<float>(config, rows).apply(tokens_first(got, 3, 1, 1, width), RowPerToken{});
  rope.apply(tokens_first(wanted, 3, 1, width), starting_at(6));
  CHECK(same_bits(got, wanted));
}

TEST_CASE("rows of the wrong width are refused with the right spelling") {
  Config config = config_of(16, RopeKind::SplitHalf);
  config.rotary_dim = 12;
  Floats table(64);
  float *cos = table.data(), *sin = cos + 32;
  CHECK_THROWS_WITH(TableRope<float>(config, separate_rows(cos, sin, 2, 16)), mentions("full_rows"));
  CHECK_THROWS_WITH(TableRope<float>(config, separate_rows(cos, sin, 2, 12)), mentions("full_rows"));
  CHECK_THROWS_WITH(TableRope<float>(config, separate_rows(cos, sin, 2, 8)), mentions("rotary_dim / 2 is 6"));
  CHECK_THROWS_WITH(TableRope<float>(config, full_rows(cos, sin, 2, 6)), mentions("head_dim 6"));
  const TableRope<float> rope(config, full_rows(cos, sin, 2, 16));
  CHECK_THROWS_WITH(rope.apply(tokens_first(cos + 16, 1, 1, 16), RowPerToken{}), mentions("the table's cos"));
  CHECK_THROWS_WITH(rope.apply(tokens_first(sin + 11, 1, 1, 16), RowPerToken{}), mentions("the table's sin"));
}
