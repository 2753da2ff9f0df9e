// A call's size picks its route to the kernel: one head, one token, a few, or a plan. All must agree.
#include <numeric>
#include <optional>

#include "support/steps.hpp"

using namespace test;

namespace {

// The spans that have loops of their own, and two that have none.
struct CommonTrial : Trial {
  CommonTrial(Random& random, Path path) : Trial(random, path) {
    constexpr Index spans[] = {64, 128, 256, 112, 160}, tokens[] = {1, 2, 8, 9, 40};
    config.rotary_dim = spans[random.between(0, 4)];
    config.head_dim = *config.rotary_dim + (random.between(0, 2) == 0 ? 16 : 0);
    config.rotary_offset = random.flip() ? 0 : config.head_dim - *config.rotary_dim;
    config.max_position = 1100;
    shape = {random.between(0, 3) == 0 ? 2 : 1, random.between(1, 5), tokens[random.between(0, 4)], config.head_dim};
    positions = random.positions(shape.tokens(), 0, config.max_position - 1);
    if (random.flip()) std::iota(positions.begin(), positions.end(), 1020);  // Across a change of coarse row.
  }
};

// Whether `prepare` with these arguments, run on every head, gives the bits of `apply`.
template <class Rope, class... Arguments>
bool prepared_agrees(Random& random, const Shape& shape, const Rope& rope, const Arguments&... arguments) {
  Tensor<float> whole(random, shape), by_head = whole;
  rope.apply(whole.view(), arguments...);
  for_each_head(shape, rope.prepare(by_head.view(), arguments...));
  return same_bits(by_head.memory, whole.memory);
}

}  // namespace

TEST_CASE("the commonest spans are exact for one token, a few and many") {
  for_each_trial<CommonTrial>(60, [](Random& random, const CommonTrial& trial) {
    Tensor<float> source(random, trial.shape), in_place = source, copied(random, trial.shape);
    const RotaryEmbedding<float> rope(trial.config);
    rope.apply(in_place.view(), trial.positions);
    rope.apply(source.view(), into(copied.view()), trial.positions);
    long double worst = 0;
    for_each_head(trial.shape, [&](Index b, Index h, Index t) {
      const auto position = static_cast<long double>(trial.position(b, t));
      const Exact exact = rotated(trial.config, widen(source.head(b, h, t), trial.shape.head_dim), {position});
      worst = std::max(worst, error_share(trial.config, in_place.head(b, h, t), exact, bound<float>(position)));
    });
    CHECK(worst <= 1);
    CHECK(same_bits(packed(copied, trial.shape), packed(in_place, trial.shape)));
  });
}

TEST_CASE("float16 equals float and one rounding at the commonest spans") {
  for_each_trial<CommonTrial>(30, [](Random& random, const CommonTrial& trial) {
    Tensor<float16> narrow(random, trial.shape);
    Tensor<float> wide(random, trial.shape);
    for_each_head(trial.shape, [&](Index b, Index h, Index t) {
      for (Index i = 0; i < trial.shape.head_dim; ++i)
        wide.head(b, h, t)[i] = static_cast<float>(narrow.head(b, h, t)[i]);
    });
    const RotaryEmbedding<float> rope(trial.config);
    rope.apply(narrow.view(), trial.positions);
    rope.apply(wide.view(), trial.positions);
    CHECK(same_bits(packed(narrow, trial.shape), encoded<float16>(packed(wide, trial.shape))));
  });
}

TEMPLATE_TEST_CASE("a few wide heads have the bits that they have among many", "", float, bfloat16, double) {
  constexpr Index all_heads = 11, seq = 7;
  const Index width = GENERATE(64, 128, 192, 256, 328, 512);
  const auto positions = GENERATE(std::vector<int>{1020, 1021, 1022, 1023, 1024, 1025, 1026},
                                  std::vector<int>{900, 3, 2047, 2048, 77, 1500, 9});
  const auto input = Random(5).values<TestType>(seq * all_heads * width);
  const auto source = tokens_first(input, seq, all_heads, width);
  for (const Path path : supported_paths()) {
    for (const RopeKind kind : both_kinds) {
      CAPTURE(width, name(path), kind);
      const RotaryEmbedding<TestType> rope(config_of(width, kind, 2100, path));
      std::vector<TestType> together(input.size()), apart = together;
      rope.apply(source, into(heads_first(together, all_heads, seq, width)), positions, Scale{0.7});
      for (const auto& [first, count] : {std::pair{0, 1}, {1, 2}, {3, 8}}) {
        rope.apply(source.slice_heads(first, count),
                   into(heads_first(apart, all_heads, seq, width).slice_heads(first, count)), positions, Scale{0.7});
      }
      CHECK(same_bits(together, apart));
    }
  }
}

TEMPLATE_TEST_CASE("a span shorter than a vector has the bits of a long one's first pairs", "", float, double, float16,
                   bfloat16) {
  constexpr Index width = 64, heads = 20, seq = 3;
  const Index span = GENERATE(2, 4, 6, 8, 10, 12, 14, 16, 30);
  const auto input = Random(2).values<TestType>(seq * heads * width);
  for (const Path path : supported_paths()) {
    if (path == Path::Portable) continue;
    CAPTURE(span, name(path));
    Config config = config_of(width, RopeKind::Interleaved, 5000, path);
    auto per_pair = frequencies(config).per_pair;
    auto wanted = input, found = input;
    const RotaryEmbedding<TestType> whole(config);
    whole.apply(tokens_first(wanted, seq, heads, width), starting_at(4000));
    for (std::size_t i = 0; i < input.size(); ++i) {
      if (static_cast<Index>(i) % width >= span) wanted[i] = input[i];
    }
    per_pair.resize(static_cast<std::size_t>(span / 2));
    config.rotary_dim = span;
    config.scaling = CustomFrequencies{per_pair};
    const RotaryEmbedding<TestType> part(config);
    part.apply(tokens_first(found, seq, heads, width), starting_at(4000));
    CHECK(same_bits(found, wanted));
  }
}

TEST_CASE("a prepared call rotates one head at a time") {
  for_each_trial(10, [](Random& random, const Trial& trial) {
    const RotaryEmbedding<float> rope(trial.config);
    Tensor<float> whole(random, trial.shape), by_head = whole;
    rope.apply(whole.view(), trial.positions);
    for_each_head(trial.shape, rope.prepare(by_head.view(), trial.positions));
    CHECK(same_bits(by_head.memory, whole.memory));
    CHECK_THROWS_AS(rope.prepare(by_head.view(), starting_at(-1)), Error);
  });
}

TEST_CASE("a prepared call of a common span keeps its direction, scale, padding, destination and table") {
  for_each_trial<CommonTrial>(30, [](Random& random, const CommonTrial& trial) {
    const Shape& shape = trial.shape;
    const RotaryEmbedding<float> rope(trial.config);
    const auto signed_positions = random.positions(shape.tokens(), -40, 40);
    CHECK(prepared_agrees(random, shape, rope, trial.positions, Direction::Inverse));
    CHECK(prepared_agrees(random, shape, rope, trial.positions, Direction::Transpose, Scale{-1}));
    CHECK(prepared_agrees(random, shape, rope, signed_positions, SkipNegative{}, Scale{-1}));
    CHECK(prepared_agrees(random, shape, rope, shifted_by(signed_positions)));

    Tensor<float> source(random, shape);
    Tensor<float16> whole(random, shape), by_head = whole;
    rope.apply(source.view(), into(whole.view()), trial.positions);
    for_each_head(shape, rope.prepare(source.view(), into(by_head.view()), trial.positions));
    CHECK(same_bits(by_head.memory, whole.memory));

    // The sines follow each row's cosines, or lie in an array of their own.
    const Index rows = trial.config.max_position, pairs = *trial.config.rotary_dim / 2;
    std::vector<float> values(static_cast<std::size_t>(2 * rows * pairs));
    auto table = cos_then_sin(values.data(), rows, pairs);
    if (random.flip()) {
      table.sin = table.cos + rows * pairs;
      table.row_stride = pairs;
    }
    rope.write_rows(table, starting_at(0));
    Config geometry = trial.config;
    geometry.gain = 1;
    CHECK(prepared_agrees(random, shape, TableRope<float>(geometry, table), trial.positions));
  });
}

TEST_CASE("a prepared token keeps its row, whatever made it") {
  for_each_trial<CommonTrial>(20, [](Random& random, const CommonTrial& trial) {
    const Shape shape{1, 3, 1, trial.config.head_dim};
    const RotaryEmbedding<float> rope(trial.config);
    const auto at = starting_at(trial.positions[0]);
    CHECK(prepared_agrees(random, shape, rope, at));
    CHECK(prepared_agrees(random, shape, rope, at, Direction::Inverse));
    CHECK(prepared_agrees(random, shape, rope, shifted_by(-7)));
    CHECK(prepared_agrees(random, shape, rope, std::vector<int>{-1}, SkipNegative{}));
    CHECK(prepared_agrees(random, shape, ComputedRope<float>(trial.config), at, Scale{3}));

    Config with_axes = trial.config;
    with_axes.axes = axial_axes({8, 8, *trial.config.rotary_dim / 2 - 16});
    const int ids[] = {3, 1000, 41};
    CHECK(prepared_agrees(random, shape, RotaryEmbedding<float>(with_axes), per_axis(ids, 3, 1)));
  });
}

TEMPLATE_TEST_CASE("prepared heads of the other types have the bits of the whole call", "", double, bfloat16) {
  const Index width = GENERATE(64, 128, 256), seq = GENERATE(1, 3);
  for (const Path path : supported_paths()) {
    for (const RopeKind kind : both_kinds) {
      CAPTURE(width, seq, name(path), kind);
      const RotaryEmbedding<TestType> rope(config_of(width, kind, 1100, path));
      auto whole = Random(2).values<TestType>(seq * 2 * width), by_head = whole;
      rope.apply(tokens_first(whole, seq, 2, width), starting_at(1023));
      for_each_head(Shape{1, 2, seq, width}, rope.prepare(tokens_first(by_head, seq, 2, width), starting_at(1023)));
      CHECK(same_bits(by_head, whole));
    }
  }
}

TEST_CASE("a copy of a prepared token outlives the original") {
  const RotaryEmbedding<float> rope(config_of(64, RopeKind::SplitHalf));
  Floats x = Random(9).values<float>(64), wanted = x, other = x;
  rope.apply(tokens_first(wanted, 1, 1, 64), starting_at(5));
  std::optional original(rope.prepare(tokens_first(x, 1, 1, 64), starting_at(5)));
  const auto copy = *original;
  original.emplace(rope.prepare(tokens_first(other, 1, 1, 64), starting_at(6)));
  copy(0, 0, 0);
  CHECK(same_bits(x, wanted));
}

TEST_CASE("a prepared token reads a caller's table as it is when the head is turned") {
  const Config config = config_of(64, RopeKind::SplitHalf);
  const RotaryEmbedding<float> rope(config);
  Floats row(64), x = Random(9).values<float>(64), wanted = x;
  const TableRope<float> from_table(config, cos_then_sin(row.data(), 1, 32));
  const auto prepared = from_table.prepare(tokens_first(x, 1, 1, 64), starting_at(0));
  rope.write_rows(cos_then_sin(row.data(), 1, 32), starting_at(5));
  prepared(0, 0, 0);
  rope.apply(tokens_first(wanted, 1, 1, 64), starting_at(5));
  CHECK(same_bits(x, wanted));
}

TEST_CASE("a prepared call does not take full rows for pairs, however far apart their cos and sin lie") {
  Random random(5);
  const auto values = random.values<float>(1024);
  const TableRope<float> rope(config_of(128, RopeKind::SplitHalf),
                              full_rows(values.data(), values.data() + 64, 3, 128));
  CHECK(prepared_agrees(random, {1, 2, 3, 128}, rope, starting_at(0)));
}

TEST_CASE("a bad position is refused on every route") {
  const RotaryEmbedding<float> rope(config_of(128, RopeKind::SplitHalf, 100));
  const Index seq = GENERATE(1, 2, 8, 9, 16, 90);
  std::vector<Index> positions(static_cast<std::size_t>(seq));
  std::iota(positions.begin(), positions.end(), 101 - seq);
  Floats x = Random(6).values<float>(seq * 4 * 128);
  const Floats before = x;
  CHECK_THROWS_WITH(rope.apply(tokens_first(x, seq, 4, 128), positions), mentions("is 100"));
  CHECK(same_bits(x, before));
}

TEST_CASE("Q and K that adjoin keep their own scales") {
  const RotaryEmbedding<float> rope(config_of(64, RopeKind::SplitHalf));
  const Index seq = GENERATE(1, 3, 70);
  Floats together = Random(7).values<float>(seq * 6 * 64), apart = together;
  const auto all = tokens_first(together, seq, 6, 64), other = tokens_first(apart, seq, 6, 64);
  rope.apply_qk(fused(all.slice_heads(0, 4), Scale{2}), fused(all.slice_heads(4, 2), Scale{3}), starting_at(5));
  rope.apply(other.slice_heads(0, 4), starting_at(5), Scale{2});
  rope.apply(other.slice_heads(4, 2), starting_at(5), Scale{3});
  CHECK(same_bits(together, apart));
}

TEMPLATE_TEST_CASE("wide heads have the same bits as each token alone, in whichever cache they fit", "", float,
                   bfloat16) {
  const Index width = GENERATE(128, 192, 256, 320, 576);
  const auto [heads, bytes] = GENERATE(table<Index, Index>(
      {{3, detail::near_bytes}, {12, detail::small_bytes}, {12, detail::close_bytes}, {40, detail::small_bytes}}));
  const Index seq = bytes / (heads * width * Index{sizeof(TestType)}) + 2;
  const auto input = Random(3).values<TestType>(seq * heads * width);
  for (const Path path : supported_paths()) {
    for (const RopeKind kind : both_kinds) {
      CAPTURE(width, heads, seq, name(path), kind);
      const RotaryEmbedding<TestType> rope(config_of(width, kind, seq + 9, path));
      const auto view = [&, count = heads](auto& values) { return tokens_first(values, seq, count, width); };
      auto whole = input, alone = input, copied = input;
      rope.apply(view(whole), starting_at(9), Scale{2});
      rope.apply(view(input), into(view(copied)), starting_at(9), Scale{2});
      for (Index token = 0; token < seq; ++token)
        rope.apply(view(alone).slice_tokens(token, 1), starting_at(9 + token), Scale{2});
      CHECK(same_bits(whole, alone));
      CHECK(same_bits(copied, alone));
    }
  }
}

TEMPLATE_TEST_CASE("a large copy of partly rotated heads has the bits of each token alone", "", float, float16) {
  // The width, and the span's length and offset. Some stretches beside it are shorter than a vector, or end within one.
  const auto [width, span, offset] =
      GENERATE(table<Index, Index, Index>({{256, 64, 0}, {192, 64, 128}, {150, 128, 2}, {88, 32, 38}, {100, 96, 0}}));
  const double scale = GENERATE(1.0, 0.5);
  const Index heads = 3, seq = detail::near_bytes / (heads * width * 4) + 1;
  const auto input = Random(3).values<float>(seq * heads * width);
  const auto source = tokens_first(input, seq, heads, width);
  const auto positions = Random(4).positions(seq, 0, 4999);
  for (const Path path : supported_paths()) {
    for (const RopeKind kind : both_kinds) {
      CAPTURE(width, scale, name(path), kind);
      Config config = config_of(width, kind, 5000, path);
      config.rotary_dim = span;
      config.rotary_offset = offset;
      const RotaryEmbedding<float> rope(config);
      std::vector<TestType> whole(input.size()), alone = whole;
      rope.apply(source, into(heads_first(whole, heads, seq, width)), positions, Scale{scale});
      for (Index token = 0; token < seq; ++token) {
        rope.apply(source.slice_tokens(token, 1), into(heads_first(alone, heads, seq, width).slice_tokens(token, 1)),
                   position_list(positions.data() + token, 1), Scale{scale});
      }
      CHECK(same_bits(whole, alone));
    }
  }
}

TEST_CASE("rows that are listed for unrelated positions give the bits of each token alone") {
  for_each_trial(12, [](Random& random, const Trial& trial) {
    const Shape shape{2, 3, 12000 / (3 * trial.config.head_dim) + 40, trial.config.head_dim};
    const Index rows = trial.config.max_position, pairs = *trial.config.rotary_dim / 2;
    // A few are negative, and a stretch counts up.
    auto positions = random.positions(shape.tokens(), -rows / 20, rows - 1);
    std::iota(positions.begin() + 3, positions.begin() + 33, 1);
    const auto agrees = [&](const auto& rotate) {
      Tensor<float> whole(random, shape), alone = whole;
      rotate(whole.view(), positions);
      for (Index token = 0; token < shape.seq; ++token) {
        const auto at = positions.begin() + token;
        rotate(alone.view().slice_tokens(token, 1), std::vector{at[0], at[shape.seq]});
      }
      return same_bits(whole.memory, alone.memory);
    };
    const RotaryEmbedding<float> rope(trial.config);
    CHECK(agrees([&](auto view, const auto& at) { rope.apply(view, at, SkipNegative{}, Direction::Inverse); }));
    CHECK(agrees([&](auto view, const auto& at) { rope.shift(view, at); }));
    const auto weights = random.values<float>(shape.head_dim);
    CHECK(agrees([&](auto view, const auto& at) { rope.apply(view, at, SkipNegative{}, RmsNorm{weights}); }));

    const auto values = random.values<float>(2 * rows * pairs);
    Config geometry = trial.config;
    geometry.gain = 1;
    const TableRope<float> from_table(geometry, cos_then_sin(values.data(), rows, pairs));
    CHECK(agrees([&](auto view, const auto& at) { from_table.apply(view, at, SkipNegative{}); }));
    const auto wide = random.values<float>(4 * rows * pairs);
    const TableRope<float> from_full_rows(geometry,
                                          full_rows(wide.data(), wide.data() + 2 * rows * pairs, rows, 2 * pairs));
    CHECK(agrees([&](auto view, const auto& at) { from_full_rows.apply(view, at, SkipNegative{}); }));
  });
}

TEST_CASE("a large norm goes in pieces, and has the same bits as each token alone") {
  const auto [heads, width] = GENERATE(table<Index, Index>({{5, 128}, {70, 64}, {19, 256}}));
  const bool by_token = GENERATE(true, false);
  const Index seq = detail::near_bytes / (heads * width * 4) + 1;
  const RotaryEmbedding<float> rope(config_of(width, RopeKind::SplitHalf));
  const auto view = [&](Floats& x) {
    return by_token ? tokens_first(x, seq, heads, width) : heads_first(x, heads, seq, width);
  };
  Floats x = Random(4).values<float>(seq * heads * width), out(x.size());
  const Floats weights = Random(5).values<float>(width);
  const auto positions = Random(6).positions(seq, 0, 999);
  rope.apply(view(x), into(view(out)), positions, RmsNorm{weights});
  for (Index token = 0; token < seq; ++token)
    rope.apply(view(x).slice_tokens(token, 1), position_list(positions.data() + token, 1), RmsNorm{weights});
  CHECK(same_bits(out, x));
}

TEST_CASE("a few tokens have the bits of each alone, however their positions run") {
  using List = std::vector<std::int16_t>;
  const List positions = GENERATE(List{4, 5, 6}, List{4, 5, 7}, List{4, 6, 6}, List{9, 9, 9}, List{-9, -9, -9},
                                  List{-1, 0, 1}, List{3, -2, 5}, List{-3, -7, -5}, List{32766, 32767, -32768});
  const Index width = GENERATE(6, 80, 128);
  CAPTURE(positions, width);
  const RotaryEmbedding<float> rope(config_of(width, RopeKind::Interleaved, 40000));
  const auto agrees = [&](const auto& rotate) {
    Floats whole = Random(1).values<float>(6 * width), alone = whole;
    rotate(tokens_first(whole, 3, 2, width), position_list(positions.data(), 3));
    for (Index token = 0; token < 3; ++token)
      rotate(tokens_first(alone, 3, 2, width).slice_tokens(token, 1), position_list(positions.data() + token, 1));
    return same_bits(whole, alone);
  };
  CHECK(agrees([&](auto view, auto at) { rope.apply(view, at, SkipNegative{}); }));
  CHECK(agrees([&](auto view, auto at) { rope.shift(view, at); }));
}

TEST_CASE("one stray position anywhere in a short list is seen") {
  const Index seq = GENERATE(31, 32, 50, 64);
  const RotaryEmbedding<float> rope(config_of(16, RopeKind::SplitHalf));
  for (Index stray = 0; stray < seq; ++stray) {
    CAPTURE(seq, stray);
    std::vector<int> positions(static_cast<std::size_t>(seq));
    std::iota(positions.begin(), positions.end(), 100);
    positions[static_cast<std::size_t>(stray)] = 7;
    Floats whole = Random(1).values<float>(seq * 16), alone = whole;
    rope.apply(tokens_first(whole, seq, 1, 16), positions);
    for (Index token = 0; token < seq; ++token)
      rope.apply(tokens_first(alone, seq, 1, 16).slice_tokens(token, 1), position_list(positions.data() + token, 1));
    CHECK(same_bits(whole, alone));
  }
}
