// The rotation itself: its values, its error bound and its bits.
#include <numeric>

#include "support/tensor.hpp"

using namespace test;

namespace {

template <class T>
std::vector<T> turned(const Config& config, std::vector<T> head, Index position) {
  RotaryEmbedding<T>(config).apply(heads_first(head, 1, 1, config.head_dim), starting_at(position));
  return head;
}

}  // namespace

TEST_CASE("the worked examples") {
  const Path path = GENERATE(from_range(supported_paths()));
  check_values(turned<float>(config_of(4, RopeKind::SplitHalf, 2, path), {1, 2, 3, 4}, 1),
               {-1.9841106, 1.9599007, 2.462378, 4.0197997}, 1e-6);
  check_values(turned<float>(config_of(4, RopeKind::Interleaved, 2, path), {1, 2, 3, 4}, 1),
               {-1.1426397, 1.9220756, 2.9598507, 4.0297995}, 1e-6);

  Config partial = config_of(8, RopeKind::SplitHalf, 2, path), proportional = partial;
  partial.rotary_dim = 4;
  proportional.scaling = ProportionalScaling{0.5};
  check_values(turned<float>(partial, {1, 2, 3, 4, 5, 6, 7, 8}, 1), {-1.9841, 1.9599, 2.4624, 4.0198, 5, 6, 7, 8},
               1e-4);
  check_values(turned<float>(proportional, {1, 2, 3, 4, 5, 6, 7, 8}, 1), {-3.6671, 1.3910, 3, 4, 3.5430, 6.1697, 7, 8},
               1e-4);
}

TEST_CASE("a pairing as a template argument is the same as one from the config") {
  Random random(1);
  const auto input = random.values<float>(24);
  auto split = input, adjacent = input;
  RotaryEmbedding<float, RopeKind::SplitHalf>(config_of(24, RopeKind::Unset))
      .apply(heads_first(split, 1, 1, 24), starting_at(9));
  RotaryEmbedding<float, RopeKind::Interleaved>(config_of(24, RopeKind::Interleaved))
      .apply(heads_first(adjacent, 1, 1, 24), starting_at(9));
  CHECK(same_bits(split, turned(config_of(24, RopeKind::SplitHalf), input, 9)));
  CHECK(same_bits(adjacent, turned(config_of(24, RopeKind::Interleaved), input, 9)));
}

TEST_CASE("positions and angles are never narrowed") {
  const Config config = config_of(2, RopeKind::SplitHalf, 1 << 25, GENERATE(from_range(supported_paths())));
  const std::vector<bfloat16> unit{bfloat16(1), bfloat16(0)};
  check_values(turned(config, unit, 256), {-0.040, -0.999}, 3e-3);
  check_values(turned(config, unit, 257), {0.819, -0.573}, 3e-3);
  check_values(turned<float>(config, {1, 0}, 16777217), {0.994384, 0.105833}, 1e-6);

  std::vector<float> head(128);
  head[1] = 1;
  CHECK(turned(config_of(128, RopeKind::SplitHalf, 1 << 20, *config.path), head, 1048575)[1] ==
        Approx(0.121168).margin(1e-6));
}

TEMPLATE_TEST_CASE("results lie within the bound up to position 2^27", "", float, double, float16, bfloat16) {
  Random random(2);
  for (const RopeKind kind : both_kinds) {
    for (const Path path : supported_paths()) {
      Config config = config_of(6, kind, (1 << 27) + 1, path);
      config.base = kind == RopeKind::SplitHalf ? 7.3 : 500000;  // The small base keeps every angle large.
      config.gain = kind == RopeKind::SplitHalf ? 1.3689 : 1;
      const RotaryEmbedding<TestType> rope(config);
      std::vector<Index> positions{0, 1, 1023, 1024, 1025, 1 << 27};
      for (int i = 0; i < 1500; ++i) positions.push_back(random.between(0, Index{1} << random.between(1, 27)));
      const auto seq = static_cast<Index>(positions.size());
      const auto input = random.values<TestType>(seq * 6);
      auto output = input;
      rope.apply(heads_first(output, 1, seq, 6), positions);
      long double worst = 0;
      for (std::size_t t = 0; t < positions.size(); ++t) {
        const auto at = static_cast<long double>(positions[t]);
        worst = std::max(worst, error_share(config, &output[t * 6], rotated(config, widen(&input[t * 6], 6), {at}),
                                            bound<TestType>(at)));
      }
      INFO(name(path));
      CHECK(worst <= 1);
    }
  }
}

TEMPLATE_TEST_CASE("any shape and strides give the exact rotation, and touch nothing else", "", float, double, float16,
                   bfloat16) {
  for_each_trial(40, [](Random& random, const Trial& trial) {
    const Config& config = trial.config;
    Tensor<TestType> input(random, trial.shape), output = input, expected = input;
    const RotaryEmbedding<TestType> rope(config);
    rope.apply(output.view(), trial.positions);
    long double worst = 0;
    for_each_head(trial.shape, [&](Index b, Index h, Index t) {
      const auto at = static_cast<long double>(trial.position(b, t));
      if (h == 0) {
        worst = std::max(worst, error_share(config, output.head(b, h, t),
                                            rotated(config, widen(input.head(b, h, t), config.head_dim), {at}),
                                            bound<TestType>(at)));
      }
      rope.apply(heads_first(expected.head(b, h, t), 1, 1, config.head_dim), starting_at(trial.position(b, t)));
    });
    CHECK(worst <= 1);
    CHECK(same_bits(output.memory, expected.memory));
  });
}

TEMPLATE_TEST_CASE("bits depend on neither the vector path nor max_position", "", float, double, float16, bfloat16) {
  for_each_trial(20, [](Random& random, const Trial& trial) {
    Config other = trial.config;
    other.max_position = 70001;
    if (other.path != Path::Portable) other.path.reset();
    Tensor<TestType> a(random, trial.shape), b = a;
    RotaryEmbedding<TestType>(trial.config).apply(a.view(), trial.positions);
    RotaryEmbedding<TestType>(other).apply(b.view(), trial.positions);
    CHECK(same_bits(a.memory, b.memory));
  });
}

TEST_CASE("equal pairs give equal bits in the body and the tail, and in both pairings") {
  const Path path = GENERATE(from_range(supported_paths()));
  std::vector<float> first;
  for (const RopeKind kind : both_kinds) {
    Config config = config_of(38, kind, 8, path);
    config.scaling = CustomFrequencies{std::vector<double>(19, 0.37)};
    std::vector<float> head(38, 0.3F);
    for (Index j = 0; j < 19; ++j) head[elements_of(config, j).second] = -1.7F;
    head = turned(config, head, 7);
    if (first.empty() || path == Path::Portable) first = {head[0], head[elements_of(config, 0).second]};
    for (Index j = 0; j < 19; ++j) {
      CHECK(same_bits(first, {head[elements_of(config, j).first], head[elements_of(config, j).second]}));
    }
  }
}

TEST_CASE("position 0 is the identity, norms are kept, and q.k depends only on distance") {
  Random random(3);
  const Config config =
      config_of(64, GENERATE(from_range(both_kinds)), 100000, GENERATE(from_range(supported_paths())));
  const auto q = random.values<float>(64), k = random.values<float>(64);
  const auto dot = [](const std::vector<float>& a, const std::vector<float>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  CHECK(same_bits(turned(config, q, 0), q));
  CHECK(dot(turned(config, q, 77777), turned(config, q, 77777)) == Approx(dot(q, q)).epsilon(1e-6));
  CHECK(dot(turned(config, q, 90017), turned(config, k, 90000)) == Approx(dot(turned(config, q, 17), k)).margin(2e-5));
}

TEST_CASE("tables stay small") {
  CHECK(RotaryEmbedding<float>(config_of(128, RopeKind::SplitHalf, 1 << 20)).table_bytes() <= 2 << 20);
  CHECK(RotaryEmbedding<float>(config_of(128, RopeKind::SplitHalf, 10485760)).table_bytes() <= 6 << 20);
}

TEMPLATE_TEST_CASE("each pair follows its own axis", "", float, double) {
  for_each_trial(15, [](Random& random, Trial& trial) {
    Config& config = trial.config;
    const Index axes = random.between(2, 4), count = static_cast<Index>(trial.positions.size());
    config.axes.count = static_cast<int>(axes);
    for (Index j = 0; j < *config.rotary_dim / 2; ++j)
      config.axes.of_pair.push_back(static_cast<std::uint8_t>(random.between(0, axes - 1)));
    auto ids = random.positions(axes * count, 0, config.max_position - 1);
    for (Index axis = 1; axis < axes; ++axis) ids[static_cast<std::size_t>(axis * count)] = ids[0];  // One text token.

    const RotaryEmbedding<TestType> rope(config);
    Tensor<TestType> input(random, trial.shape), output = input, text = input, plain = input;
    const auto positions = per_axis(ids.data(), axes, count);
    rope.apply(output.view(), positions);
    long double worst = 0;
    auto chunked = input;
    for_each_head(trial.shape, [&](Index b, Index h, Index t) {
      const Index token = (b * trial.shape.seq + t) % count;
      rope.apply(heads_first(chunked.head(b, h, t), 1, 1, config.head_dim), positions.slice(token, 1));
      if (h != 0) return;
      Exact at;
      for (int axis = 0; axis < axes; ++axis) at.push_back(static_cast<long double>(positions.at(token, axis)));
      worst = std::max(
          worst, error_share(config, output.head(b, h, t),
                             rotated(config, widen(input.head(b, h, t), config.head_dim), at), bound<TestType>(2500)));
    });
    CHECK(worst <= 1);
    CHECK(same_bits(chunked.memory, output.memory));

    rope.apply(text.view(), trial.positions);
    config.axes = {};
    RotaryEmbedding<TestType>(config).apply(plain.view(), trial.positions);
    CHECK(same_bits(text.memory, plain.memory));
  });
}
