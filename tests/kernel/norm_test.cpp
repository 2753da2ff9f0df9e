// Norms across heads, without weights, and of extreme values, against long double.
#include <numeric>

#include "support/steps.hpp"

using namespace test;

namespace {

// Norms each `width` values. `weights` repeat, and may be empty.
template <class T>
Exact normed(const std::vector<T>& values, Index width, const Floats& weights, long double epsilon) {
  Exact out = widen(values.data(), static_cast<Index>(values.size()));
  for (auto group = out.begin(); group != out.end(); group += width) {
    // Dividing by the largest value first serves where long double is only a double.
    long double largest = std::sqrt(epsilon), sum = 0;
    std::for_each(group, group + width, [&](long double x) { largest = std::max(largest, std::abs(x)); });
    std::for_each(group, group + width, [&](long double x) { sum += (x / largest) * (x / largest); });
    const long double rms = std::sqrt(sum / static_cast<long double>(width) + epsilon / largest / largest);
    std::for_each(group, group + width, [&](long double& x) { x = x / largest / rms; });
  }
  for (std::size_t i = 0; i < out.size() && !weights.empty(); ++i) out[i] *= weights[i % weights.size()];
  return out;
}

// The rotation's bound, and as much again for the norm.
template <class T>
long double error_of(const Trial& trial, const std::vector<T>& got, const Exact& before_rotation) {
  long double worst = 0;
  const Index width = trial.shape.head_dim;
  for (Index head = 0; head < trial.shape.tokens() * trial.shape.heads; ++head) {
    const auto position = static_cast<long double>(trial.position(0, head / trial.shape.heads));
    const auto first = before_rotation.begin() + head * width;
    const Exact exact = rotated(trial.config, {first, first + width}, {position});
    worst = std::max(worst, error_share(trial.config, got.data() + head * width, exact, 2 * bound<T>(position)));
  }
  return worst;
}

template <class Norm, class T>
long double norm_error(Random& random, const Trial& trial, const std::vector<T>& input, const Floats& weights,
                       double epsilon, int parts) {
  const Shape& shape = trial.shape;
  const RotaryEmbedding<T> rope(trial.config);
  const GuardedTensor<T> x(random, shape, input);
  Guarded room(weights.size() * sizeof(float));
  const Norm norm{weights.empty() ? no_weights : Weights{room.place(weights, random.flip()), weights.size()}, epsilon};
  const long before = allocations();
  for (int part = 0; part < parts; ++part) rope.apply(x.view, trial.positions, norm, Part{part, parts});
  const long made = allocations() - before;
  CHECK(made == 0);
  const Index width = shape.head_dim * (std::is_same_v<Norm, RmsNorm> ? 1 : shape.heads);
  return error_of(trial, x.values(), normed(input, width, weights, epsilon));
}

}  // namespace

TEMPLATE_TEST_CASE("a norm across heads is right in place, in any number of parts", "", float, bfloat16, double) {
  for_each_trial(10, [](Random& random, const Trial& trial) {
    const Floats weights =
        random.values<float>(random.between(0, 3) == 0 ? 0 : trial.shape.heads * trial.shape.head_dim);
    CHECK(norm_error<RmsNormAcrossHeads>(random, trial, random.values<TestType>(trial.shape.elements()), weights, 0.01,
                                         static_cast<int>(random.between(1, 9))) <= 1);
  });
}

TEST_CASE("a norm across heads takes any total width") {
  const auto [heads, width] =
      GENERATE(table<Index, Index>({{1, 2}, {300, 2}, {65, 14}, {40, 128}, {3, 514}, {3, 4096}}));
  Random random(1);
  Trial trial(random, GENERATE(from_range(supported_paths())));
  trial.config = config_of(width, RopeKind::SplitHalf, 8, *trial.config.path);
  trial.shape = {1, heads, 2, width};
  trial.positions = {7, 3};
  CHECK(norm_error<RmsNormAcrossHeads>(random, trial, random.values<float>(trial.shape.elements()),
                                       random.values<float>(heads * width), 1e-6, 3) <= 1);
}

TEST_CASE("each of many heads gets its own norm, and one too large for float sums is found among them") {
  const auto [heads, seq, width] = GENERATE(
      table<Index, Index, Index>({{1, 1, 64}, {3, 7, 72}, {17, 2, 128}, {70, 1, 32}, {40, 1, 256}, {35, 2, 192}}));
  Random random(2);
  Trial trial(random, GENERATE(from_range(supported_paths())));
  trial.config = config_of(width, heads % 2 == 0 ? RopeKind::SplitHalf : RopeKind::Interleaved, 8, *trial.config.path);
  trial.shape = {1, heads, seq, width};
  trial.positions.resize(static_cast<std::size_t>(seq));
  std::iota(trial.positions.begin(), trial.positions.end(), 1);
  Floats input = random.values<float>(trial.shape.elements());
  for (std::size_t i = 0; i < input.size(); ++i) {
    const Index head = static_cast<Index>(i) / width;
    input[i] *= head == heads * seq - 2 ? 1e25F : static_cast<float>(1 + head);
  }
  CHECK(norm_error<RmsNorm>(random, trial, input, random.values<float>(width), 1e-6, 1) <= 1);
  CHECK(norm_error<RmsNormAcrossHeads>(random, trial, input, random.values<float>(heads * width), 1e-6, 1) <= 1);
}

TEST_CASE("a norm may have no weights") {
  for_each_trial(6, [](Random& random, const Trial& trial) {
    CHECK(norm_error<RmsNorm>(random, trial, random.values<float>(trial.shape.elements()), {}, 1e-5, 2) <= 1);
  });
}

TEST_CASE("Q and K each get their own norm across heads, with weights of any type") {
  for_each_trial<CacheTrial>(12, [](Random& random, const CacheTrial& trial) {
    const RotaryEmbedding<float> rope(trial.config);
    const auto half_weights = encoded<float16>(trial.weights_across);
    const Floats wide_weights = decoded(half_weights), keys = random.values<float>(trial.shape.elements());
    Floats q = random.values<float>(trial.shape.elements()), cache = random.values<float>(trial.pages.elements());
    const Floats wanted_q = trial.turned(q, RmsNormAcrossHeads{trial.weights_across}),
                 wanted_cache = trial.paged(trial.turned(keys, RmsNormAcrossHeads{wide_weights, 0.5}), cache);
    trial.in_parts([&](Part part) {
      rope.apply_qk(fused(view_of(q, trial.shape), RmsNormAcrossHeads{trial.weights_across}, trial.scale),
                    fused(view_of(keys, trial.shape), into(view_of(cache, trial.pages)),
                          RmsNormAcrossHeads{half_weights, 0.5}, trial.scale, to_slots(trial.slots)),
                    trial.positions, SkipNegative{}, part);
    });
    CHECK(same_bits(q, wanted_q));
    CHECK(same_bits(cache, wanted_cache));
  });
}

TEST_CASE("parts take whole tokens when K alone is normed across heads") {
  for_each_trial<CacheTrial>(8, [](Random& random, const CacheTrial& trial) {
    const RotaryEmbedding<float> rope(trial.config);
    const RmsNormAcrossHeads norm{trial.weights_across};
    Floats q = random.values<float>(trial.shape.elements()), k = q;
    const Floats wanted = trial.turned(k, norm);
    trial.in_parts([&](Part part) {
      rope.apply_qk(view_of(q, trial.shape), fused(view_of(k, trial.shape), norm, trial.scale), trial.positions,
                    SkipNegative{}, part);
    });
    CHECK(same_bits(k, wanted));
  });
}

TEMPLATE_TEST_CASE("norms hold for the largest and the smallest values", "", float, double) {
  // All normal floats, and the doubles whose squares add up within range.
  constexpr double largest = sizeof(TestType) == 4 ? 1.7e38 : 5e149, least = sizeof(TestType) == 4 ? 1.2e-38 : 1e-150;
  const auto size = static_cast<TestType>(GENERATE_COPY(+largest, 2e18, 1e18, 1e-16, 1e-20, 1e-23, +least));
  // Beside any epsilon, the smallest values give results that are subnormal and so less exact.
  const double epsilon = size > 1 ? 1e-6 : 0;
  Random random(1);
  Trial trial(random, GENERATE(from_range(supported_paths())));
  trial.config = config_of(128, RopeKind::SplitHalf, 8, *trial.config.path);
  trial.shape = {1, 2, 1, 128};
  trial.positions = {7};
  auto input = random.values<TestType>(256);
  for (TestType& value : input) value *= size;
  INFO(name(*trial.config.path) << ", size " << size);
  CHECK(norm_error<RmsNorm>(random, trial, input, {}, epsilon, 1) <= 1);
  CHECK(norm_error<RmsNormAcrossHeads>(random, trial, input, {}, epsilon, 1) <= 1);
}
