// Each fused or split call equals its separate steps.
#include "support/tensor.hpp"

using namespace test;

namespace {

// Copies to float, rotates in place, then converts: the steps that an out-of-place call fuses.
template <class Destination, class Source, class... Options>
std::vector<Destination> in_steps(const Trial& trial, Tensor<Source>& source, const Options&... options) {
  using Real = detail::RealOf<Source>;
  const Shape& shape = trial.shape;
  std::vector<Real> wide;
  for (const Source value : packed(source, shape)) wide.push_back(static_cast<Real>(value));
  RotaryEmbedding<Real>(trial.config)
      .apply(heads_first(wide, shape.batch, shape.heads, shape.seq, shape.head_dim), trial.positions, options...);
  std::vector<Destination> out;
  out.reserve(wide.size());
  for (const Real value : wide) out.push_back(static_cast<Destination>(value));
  return out;
}

template <class Source, class Destination>
void check_out_of_place() {
  for_each_trial(20, [](Random& random, Trial& trial) {
    if (random.flip()) trial.positions.back() = -1;
    Tensor<Source> source(random, trial.shape);
    Tensor<Destination> destination(random, trial.shape), expected = destination;
    const auto heads = in_steps<Destination>(trial, source, SkipNegative{});
    const Destination* next = heads.data();
    for_each_head(trial.shape, [&](Index b, Index h, Index t) {
      std::copy_n(std::exchange(next, next + trial.shape.head_dim), trial.shape.head_dim, expected.head(b, h, t));
    });
    RotaryEmbedding<Source>(trial.config)
        .apply(source.const_view(), into(destination.view()), trial.positions, SkipNegative{});
    CHECK(same_bits(destination.memory, expected.memory));
  });
}

template <class T, class Weight, class Norm>
void check_norm(long double weight_offset) {
  for_each_trial(12, [&](Random& random, const Trial& trial) {
    const Index width = trial.config.head_dim;
    const auto weight = random.values<Weight>(width);
    Tensor<T> input(random, trial.shape), output = input, on_best = input;
    RotaryEmbedding<T>(trial.config).apply(output.view(), trial.positions, Scale{0.3}, Norm{weight, 0.25F});
    long double worst = 0;
    for_each_head(trial.shape, [&](Index b, Index h, Index t) {
      if ((h + t) % 3 != 0) return;
      Exact head = widen(input.head(b, h, t), width);
      long double squares = 0;
      for (const long double x : head) squares += x * x;
      const long double rms = std::sqrt(squares / static_cast<long double>(width) + 0.25L);
      for (std::size_t i = 0; i < head.size(); ++i) head[i] *= 0.3L / rms * (weight_offset + widen(weight[i]));
      const auto at = static_cast<long double>(trial.position(b, t));
      worst = std::max(worst, error_share(trial.config, output.head(b, h, t), rotated(trial.config, head, {at}),
                                          2.5L * bound<T>(at)));
    });
    CHECK(worst <= 1);

    if (trial.config.path == Path::Portable) return;
    Config best = trial.config;
    best.path.reset();
    RotaryEmbedding<T>(best).apply(on_best.view(), trial.positions, Scale{0.3}, Norm{weight, 0.25F});
    CHECK(same_bits(on_best.memory, output.memory));
  });
}

}  // namespace

TEST_CASE("out of place equals a copy, a rotation and a conversion") {
  check_out_of_place<float, float>();
  check_out_of_place<double, double>();
  check_out_of_place<float, float16>();
  check_out_of_place<float, bfloat16>();
  check_out_of_place<float16, float>();
  check_out_of_place<bfloat16, float>();
}

TEST_CASE("bfloat16 equals float and one rounding, at every width") {
  const Path path = GENERATE(from_range(supported_paths()));
  const RopeKind kind = GENERATE(RopeKind::SplitHalf, RopeKind::Interleaved);
  Random random(4);
  for (Index width = 2; width <= 300; width += 2) {
    INFO(name(path) << ", width " << width);
    const RotaryEmbedding<float> rope(config_of(width, kind, 40, path));
    const auto view = [&](auto& values) { return tokens_first(values, 2, 2, width); };
    const auto weight = random.values<float>(width);
    const auto input = random.values<bfloat16>(4 * width);
    std::vector<float> wide(input.begin(), input.end()), wide_normed = wide;
    rope.apply(view(wide), starting_at(7));
    rope.apply(view(wide_normed), starting_at(7), RmsNorm{weight});

    auto in_place = input, copied = input, normed = input;
    rope.apply(view(in_place), starting_at(7));
    rope.apply(view(input), into(view(copied)), starting_at(7));
    rope.apply(view(normed), starting_at(7), RmsNorm{weight});
    CHECK(same_bits(in_place, std::vector<bfloat16>(wide.begin(), wide.end())));
    CHECK(same_bits(copied, in_place));
    CHECK(same_bits(normed, std::vector<bfloat16>(wide_normed.begin(), wide_normed.end())));
  }
}

TEST_CASE("the same view twice means in place, and padding stays as it is") {
  for_each_trial(10, [](Random& random, Trial& trial) {
    const RotaryEmbedding<float> rope(trial.config);
    Tensor<float> input(random, trial.shape), once = input, twice = input;
    rope.apply(once.view(), trial.positions, Scale{2});
    trial.positions[0] = -3;
    rope.apply(twice.const_view(), into(twice.view()), trial.positions, SkipNegative{}, Scale{2});
    for_each_head(trial.shape, [&](Index b, Index h, Index t) {
      if (trial.position(b, t) < 0) std::copy_n(input.head(b, h, t), trial.shape.head_dim, once.head(b, h, t));
    });
    CHECK(same_bits(once.memory, twice.memory));
  });
}

TEST_CASE("Scale covers the whole head") {
  for_each_trial(10, [](Random& random, const Trial& trial) {
    Tensor<float> input(random, trial.shape);
    auto expected = in_steps<float>(trial, input);
    for (float& value : expected) value *= -0.125F;
    CHECK(same_bits(in_steps<float>(trial, input, Scale{-0.125}), expected));
  });
}

TEST_CASE("a fused norm equals a norm and then a rotation") {
  check_norm<float, float, RmsNorm>(0);
  check_norm<float, float, GemmaRmsNorm>(1);
  check_norm<float, float16, RmsNorm>(0);
  check_norm<bfloat16, bfloat16, GemmaRmsNorm>(1);
  check_norm<double, float, GemmaRmsNorm>(1);
}

TEST_CASE("a cache write changes its slots and no others") {
  const RotaryEmbedding<float> rope(config_of(8, RopeKind::SplitHalf, 9, GENERATE(from_range(supported_paths()))));
  Random random(1);
  auto keys = random.values<float>(24);
  auto cache = random.values<float16>(64), expected = cache;
  rope.apply(tokens_first(keys, 3, 1, 8), into(tokens_first(cache, 2, 4, 1, 8)), starting_at(6),
             to_slots(std::vector<int>{5, -1, 2}));
  rope.apply(tokens_first(keys, 3, 1, 8), starting_at(6));
  for (std::size_t i = 0; i < 8; ++i) {
    expected[40 + i] = float16(keys[i]);
    expected[16 + i] = float16(keys[16 + i]);
  }
  CHECK(same_bits(cache, expected));
}

TEST_CASE("one call norms and scales Q, and norms K into a paged cache, in any number of parts") {
  for_each_trial(25, [](Random& random, const Trial& trial) {
    const Shape& shape = trial.shape;
    const Shape k_shape{shape.batch, random.between(1, 3), shape.seq, shape.head_dim};
    const Index block = random.between(1, 5), blocks = shape.tokens() / block + 2;
    std::vector<Index> slot_of;
    for (Index i = 0; i < shape.tokens(); ++i)
      slot_of.push_back(random.between(0, 5) == 0 ? -1 : blocks * block - 1 - i);
    const auto q_weight = random.values<float>(shape.head_dim);
    const auto k_weight = random.values<bfloat16>(shape.head_dim);
    const RmsNorm q_norm{q_weight}, k_norm{k_weight};
    Tensor<float> q(random, shape), k(random, k_shape), expected_q = q, expected_k = k;
    Tensor<float16> cache(random, {blocks, k_shape.heads, block, shape.head_dim}), expected_cache = cache;

    const RotaryEmbedding<float> rope(trial.config);
    const Index parts = random.between(1, 7);
    for (Index part = 0; part < parts; ++part) {
      rope.apply_qk(fused(q.view(), q_norm, Scale{0.7}), fused(k.view(), into(cache.view()), k_norm, to_slots(slot_of)),
                    trial.positions, Part{part, parts});
    }
    CHECK(same_bits(k.memory, expected_k.memory));

    rope.apply(expected_q.view(), trial.positions, q_norm, Scale{0.7});
    rope.apply(expected_k.view(), trial.positions, k_norm);
    for_each_head(k_shape, [&](Index b, Index h, Index t) {
      const Index slot = slot_of[static_cast<std::size_t>(b * shape.seq + t)];
      for (Index i = 0; slot >= 0 && i < shape.head_dim; ++i)
        expected_cache.head(slot / block, h, slot % block)[i] = float16(expected_k.head(b, h, t)[i]);
    });
    CHECK(same_bits(q.memory, expected_q.memory));
    CHECK(same_bits(cache.memory, expected_cache.memory));
  });
}

TEST_CASE("parts are balanced for any shape") {
  const RotaryEmbedding<float> rope(config_of(2, RopeKind::SplitHalf));
  for (const Shape shape :
       {Shape{1, 32, 1, 2}, Shape{1, 1, 33, 2}, Shape{7, 1, 1, 2}, Shape{2, 3, 5, 2}, Shape{1, 2, 1, 2}}) {
    const Index total = shape.tokens() * shape.heads;
    for (Index part = 0; part < 4; ++part) {
      std::vector<float> x(static_cast<std::size_t>(2 * total), 1);
      rope.apply(heads_first(x, shape.batch, shape.heads, shape.seq, 2), starting_at(1), Part{part, 4});
      const Index done = total - std::count(x.begin(), x.end(), 1.0F) / 2;
      CHECK((done == total / 4 || done == (total + 3) / 4));
    }
  }
}
