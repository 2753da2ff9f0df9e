// What an engine brings to `loaded_by` and `stored_by`.
#pragma once

#include "steps.hpp"

namespace test {

inline Extents extents_of(const Shape& shape) { return {shape.batch, shape.heads, shape.seq, shape.head_dim}; }

// The number of a head in a packed `[batch, seq, heads]`.
inline Index head_number(const Shape& shape, Index batch, Index head, Index token) {
  return (batch * shape.seq + token) * shape.heads + head;
}

// The orthonormal Walsh-Hadamard transform of each `width` values, which is its own inverse. llama.cpp applies it to
// rotated keys before it quantises them.
inline void hadamard(float* values, Index count, Index width) {
  for (Index gap = 1; gap < width; gap *= 2) {
    for (Index i = 0; i < count; ++i) {
      if ((i & gap) == 0) values[i + gap] = std::exchange(values[i], values[i] + values[i + gap]) - values[i + gap];
    }
  }
  for (Index i = 0; i < count; ++i) values[i] /= std::sqrt(static_cast<float>(width));
}

// A cache of blocks of 32 elements, with or without the transform around them.
struct BlockCodec {
  Index block_bytes;
  void (*encode)(const float* values, void* blocks, std::int64_t count);
  void (*decode)(const void* blocks, float* values, std::int64_t count);
  Index hadamard_width;  // 1 for none.

  void store(float* values, Index count, char* blocks) const {
    hadamard(values, count, hadamard_width);
    encode(values, blocks, count);
  }
  void load(const char* blocks, Index count, float* values) const {
    decode(blocks, values, count);
    hadamard(values, count, hadamard_width);
  }
};

// Norms keys into their slots of such a cache and then shifts it in place, against the same in whole-tensor steps.
inline void check_block_cache(const BlockCodec& codec) {
  for_each_trial<CacheTrial>(10, [&](Random& random, const CacheTrial& trial) {
    const Shape& pages = trial.pages;
    const auto encoded_by_codec = [&](Floats values) {
      std::vector<char> out(values.size() / 32 * static_cast<std::size_t>(codec.block_bytes));
      codec.store(values.data(), static_cast<Index>(values.size()), out.data());
      return out;
    };
    const RotaryEmbedding<float> rope(trial.config);
    const RmsNorm norm{trial.weights};
    const Floats keys = random.values<float>(trial.shape.elements());
    auto cache = encoded_by_codec(random.values<float>(pages.elements()));
    const auto written = trial.paged(encoded_by_codec(trial.turned(keys, norm)), cache);

    const auto at = [&](Index b, Index h, Index t) {
      return cache.data() + head_number(pages, b, h, t) * pages.head_dim / 32 * codec.block_bytes;
    };
    const auto load = loaded_by(extents_of(pages), [&](Index b, Index h, Index t, float* values) {
      codec.load(at(b, h, t), pages.head_dim, values);
    });
    const auto store = stored_by(extents_of(pages), [&](Index b, Index h, Index t, float* values) {
      codec.store(values, pages.head_dim, at(b, h, t));
    });
    trial.in_parts([&](Part part) {
      rope.apply(view_of(keys, trial.shape), into(store), trial.positions, SkipNegative{}, trial.scale, part, norm,
                 to_slots(trial.slots));
    });
    REQUIRE(same_bits(cache, written));

    const auto amounts = random.positions(pages.tokens(), -40, 40);
    Floats wide(static_cast<std::size_t>(pages.elements()));
    codec.load(cache.data(), pages.elements(), wide.data());
    rope.shift(view_of(wide, pages), amounts);
    trial.in_parts([&](Part part) { rope.shift(load, into(store), amounts, part); });
    CHECK(same_bits(cache, encoded_by_codec(wide)));
  });
}

}  // namespace test
