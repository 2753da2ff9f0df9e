// The code of docs/caches.md.
#include "scene.hpp"

using namespace test;

namespace {

struct CacheScene : Scene {
  const Index blocks = 4, block_size = 5, evicted = 37, elements = blocks * block_size * kv_heads * head_dim;
  const Extents sizes{blocks, kv_heads, block_size, head_dim};
  std::vector<Index> slots;

  // The slots are scattered over the blocks, and the second token has none.
  CacheScene() {
    for (Index i = 0; i < batch * seq; ++i) slots.push_back(i == 1 ? -1 : (3 + 7 * i) % (blocks * block_size));
  }

  // A cache of zeros after `tokens` went to their slots.
  Heads paged(const Heads& tokens) const {
    return [this, tokens](Index block, Index h, Index row) {
      const Index i = std::find(slots.begin(), slots.end(), block * block_size + row) - slots.begin();
      return i < batch * seq ? tokens(i / seq, h, i % seq) : Exact(static_cast<std::size_t>(head_dim));
    };
  }
  Heads written_keys() const { return paged(turned(model, old_k, listed)); }
  Heads shifted(const Heads& keys) const { return turned(model, snapshot(sizes, keys), all_at(-evicted)); }

  // Reads a cache of `[blocks, block_size, kv_heads, head_dim]` through the value of its i-th element.
  Heads reading(const std::function<long double(Index)>& element) const {
    return [this, element](Index block, Index h, Index row) {
      Exact head;
      for (Index i = 0; i < head_dim; ++i)
        head.push_back(element(((block * block_size + row) * kv_heads + h) * head_dim + i));
      return head;
    };
  }

  // One rounding may move an element by `share` of its head's largest.
  void check_quantised(const Heads& got, const Heads& wanted, long double share) const {
    for_each_index(sizes, [&](Index b, Index h, Index t) {
      const Exact result = got(b, h, t), exact = wanted(b, h, t);
      long double largest = 0;
      for (const long double value : exact) largest = std::max(largest, std::abs(value));
      for (Index i = 0; i < head_dim; ++i) REQUIRE(std::abs(at(result, i) - at(exact, i)) <= share * largest);
    });
  }
};

template <class Block>
float element_of(const Block* blocks, Index i) {
  const Block& block = blocks[i / 32];
  return static_cast<float>(block.scale) * static_cast<float>(block.values[i % 32]);
}

// Stand-ins for ggml's type and functions: 32 values on a scale of -7 to 7, not packed two to a byte.
struct block_q4_0 {
  float scale;
  std::int8_t values[32];
};
void dequantize_row_q4_0(const block_q4_0* from, float* to, Index count) {
  for (Index i = 0; i < count; ++i) to[i] = element_of(from, i);
}
void quantize_row_q4_0_ref(const float* from, block_q4_0* to, Index count) {
  for (; count > 0; count -= 32, from += 32, ++to) {
    to->scale = 0;
    for (int i = 0; i < 32; ++i) to->scale = std::max(to->scale, std::abs(from[i]) / 7);
    for (int i = 0; i < 32; ++i)
      to->values[i] = static_cast<std::int8_t>(to->scale == 0 ? 0 : std::lround(from[i] / to->scale));
  }
}

template <class T>
void hadamard(T* values, Index count) {
  for (Index bit = 1; bit < count; bit *= 2) {
    for (Index i = 0; i < count; ++i) {
      if ((i & bit) != 0) continue;
      const T a = values[i], b = values[i + bit];
      values[i] = (a + b) / std::sqrt(T{2});
      values[i + bit] = (a - b) / std::sqrt(T{2});
    }
  }
}
Heads transformed(const Heads& heads) {
  return [=](Index b, Index h, Index t) {
    Exact head = heads(b, h, t);
    hadamard(head.data(), static_cast<Index>(head.size()));
    return head;
  };
}

}  // namespace

TEST_CASE_METHOD(CacheScene, "caches: a paged write") {
  std::vector<bfloat16> stored(static_cast<std::size_t>(elements));
  void* memory = stored.data();
  const std::vector<float> k_weight = random.values<float>(head_dim);
#include "blocks/paged.inc"
  check_heads(model, q_view, turned(model, old_q, listed));
  check_heads(model, k_view, old_k, 0);
  check_heads(model, tokens_first(stored, blocks, block_size, kv_heads, head_dim),
              paged(turned(model, normed(old_k, k_weight, 1e-6L), listed)), norm_bound);
}

TEST_CASE_METHOD(CacheScene, "caches: one block shifted in place") {
  std::vector<float> stored = random.values<float>(elements);
  const auto cache = tokens_first(stored, blocks, block_size, kv_heads, head_dim);
  const Index block = 2;
  const Heads wanted =
      turned(model, snapshot(cache), [&](Index b, Index /*token*/) { return b == block ? -evicted : 0; });
#include "blocks/shift_block.inc"
  check_heads(model, cache, wanted);
}

TEST_CASE_METHOD(CacheScene, "caches: a shift from a saved copy") {
  std::vector<float> stored(k.size());
  const View<float> saved_keys = k_view, keys = tokens_first(stored, batch, seq, kv_heads, head_dim);
#include "blocks/shift_saved.inc"
  check_heads(model, keys, turned(model, old_k, all_at(-evicted)));
  check_heads(model, saved_keys, old_k, 0);
}

TEST_CASE_METHOD(CacheScene, "caches: keys converted to other frequencies") {
  config.base = 90;
  config.gain = 1.25;
  const RotaryEmbedding<float> short_rope(model), long_rope(config);
  const View<float> keys = k_view;
  const Heads unrotated = turned(model, old_k, [](Index /*batch*/, Index t) { return -t; });
#include "blocks/convert.inc"
  check_heads(model, keys, turned(config, unrotated, counting_from(0)), 2 * plain_bound);
}

TEST_CASE_METHOD(CacheScene, "caches: q8_0") {
  std::vector<q8_0> stored(static_cast<std::size_t>(elements / 32));
  void* memory = stored.data();
  const Heads got = reading([&](Index i) { return element_of(stored.data(), i); });
  const long double share = 0.5L / 127 + 0x1p-11L;  // Half a step, and the rounding of the f16 scale.
#include "blocks/q8_write.inc"
  check_quantised(got, written_keys(), share);
  const Heads wanted = shifted(got);
#include "blocks/q8_shift.inc"
  check_quantised(got, wanted, share);
}

TEST_CASE_METHOD(CacheScene, "caches: fp8") {
  std::vector<float8_e4m3> stored(static_cast<std::size_t>(elements));
  void* memory = stored.data();
  const double k_scale = 0.02;
  const Heads got = reading([&](Index i) { return widen(at(stored, i)) * k_scale; });
#include "blocks/fp8_write.inc"
  check_quantised(got, written_keys(), 0x1p-4L);
  const Heads wanted = shifted(got);
#include "blocks/fp8_shift.inc"
  check_quantised(got, wanted, 0x1p-4L);
}

TEST_CASE_METHOD(CacheScene, "caches: q4_0, with and without a Hadamard transform") {
  std::vector<block_q4_0> stored(static_cast<std::size_t>(elements / 32));
  block_q4_0* cache = stored.data();
  const Heads got = reading([&](Index i) { return element_of(cache, i); });
  const long double share = 0.5L / 7 + 1e-5L;  // Half a step, and the arithmetic in float.
#include "blocks/q4_functions.inc"
  check_quantised(got, written_keys(), share);
  Heads wanted = shifted(got);
#include "blocks/q4_shift.inc"
  check_quantised(got, wanted, share);
  wanted = transformed(shifted(transformed(got)));
#include "blocks/hadamard.inc"
  check_quantised(got, wanted, share);
}

TEST_CASE_METHOD(CacheScene, "caches: blocks of [head_dim, block_size]") {
  std::vector<float> stored(static_cast<std::size_t>(elements)), transposed;
  float* cache = stored.data();
#include "blocks/transposed.inc"
  for (Index i = 0; i < elements; ++i) {
    const Index tile = head_dim * block_size, row = i % tile / head_dim;
    transposed.push_back(cache[i - i % tile + i % head_dim * block_size + row]);
  }
  check_heads(model, heads_first(transposed, blocks, kv_heads, block_size, head_dim), written_keys());
}
