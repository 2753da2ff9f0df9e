#include "steps.hpp"

#include <numeric>

namespace test {

// tests/kernel/ggml holds this to ggml's own quantiser.
template <>
std::vector<q8_0> encoded<q8_0>(const Floats& values) {
  std::vector<q8_0> blocks(values.size() / 32);
  const float* next = values.data();
  for (q8_0& block : blocks) {
    float largest = 0;
    for (int i = 0; i < 32; ++i) largest = std::max(largest, std::abs(next[i]));
    const float scale = largest / 127, inverse = scale == 0 ? 0 : 1 / scale;
    block.scale = float16(scale);
    for (std::int8_t& value : block.values) value = static_cast<std::int8_t>(std::round(*next++ * inverse));
  }
  return blocks;
}

Floats decoded(const std::vector<q8_0>& blocks) {
  Floats out;
  for (const q8_0& block : blocks) {
    const auto scale = static_cast<float>(block.scale);
    for (const std::int8_t value : block.values) out.push_back(scale * static_cast<float>(value));
  }
  return out;
}

CacheTrial::CacheTrial(Random& random, Path path)
    : Trial(random, path), scale{random.flip() ? 1 : 0.375}, parts(random.flip() ? 1 : random.between(2, 7)) {
  shape.head_dim = config.head_dim = (config.head_dim + 31) / 32 * 32 + (random.flip() ? 0 : 32);
  if (random.between(0, 3) == 0) config.rotary_dim = config.head_dim;
  config.rotary_offset = random.between(0, config.head_dim - *config.rotary_dim);
  // Tables are most of a test's time, so few are long enough to have a second coarse row.
  const auto count = static_cast<Index>(positions.size());
  config.max_position = count + (random.between(0, 4) == 0 ? 1024 : 41);
  positions = random.positions(count, 0, config.max_position - 1);
  if (random.flip()) std::iota(positions.begin(), positions.end(), config.max_position - count - count / 2 % 41);
  if (random.flip()) positions[positions.size() / 2] = -1;
  weights = random.values<float>(shape.head_dim);
  weights_across = random.values<float>(shape.heads * shape.head_dim);

  const Index block = random.between(1, 8);
  pages = {shape.tokens() / block + 2, shape.heads, block, shape.head_dim};
  slots.resize(static_cast<std::size_t>(pages.tokens()));
  std::iota(slots.begin(), slots.end(), 0);
  for (int cut = 0; cut < 3; ++cut) {
    std::rotate(slots.begin() + cut / 2, slots.begin() + random.between(1, pages.tokens() - 1), slots.end());
  }
  slots.resize(static_cast<std::size_t>(shape.tokens()));
  if (random.flip()) slots[slots.size() / 3] = -1;
}

namespace {

template <class... Norm>
Floats turn(const CacheTrial& trial, Floats values, const Norm&... norm) {
  RotaryEmbedding<float>(trial.config)
      .apply(view_of(values, trial.shape), trial.positions, SkipNegative{}, trial.scale, norm...);
  return values;
}

}  // namespace

Floats CacheTrial::turned(Floats values) const { return turn(*this, std::move(values)); }
Floats CacheTrial::turned(Floats values, const RmsNorm& norm) const { return turn(*this, std::move(values), norm); }
Floats CacheTrial::turned(Floats values, const RmsNormAcrossHeads& norm) const {
  return turn(*this, std::move(values), norm);
}

}  // namespace test
