// The loop that an engine author would write, and the least that any in-place rotation must do.
#include <cmath>
#include <cstring>

#include "workload.hpp"

namespace bench::BENCH_BUILD {
namespace {

struct Bf16 {
  std::uint16_t bits;

  explicit Bf16(float value) {
    std::uint32_t word;
    std::memcpy(&word, &value, sizeof word);
    bits = static_cast<std::uint16_t>((word + 0x7fff + (word >> 16 & 1)) >> 16);
  }
  explicit operator float() const {
    const std::uint32_t word = std::uint32_t{bits} << 16;
    float value;
    std::memcpy(&value, &word, sizeof value);
    return value;
  }
};

#if defined(__x86_64__) && defined(__FLT16_MAX__)
__extension__ using F16 = _Float16;
#else
using F16 = __fp16;
#endif

template <class T, class Real, bool Interleaved>
void rotate_head(T* __restrict x, const Real* __restrict cos, const Real* __restrict sin, Index pairs) {
  for (Index j = 0; j < pairs; ++j) {
    const Index first = Interleaved ? 2 * j : j, second = Interleaved ? 2 * j + 1 : j + pairs;
    const auto a = static_cast<Real>(x[first]), b = static_cast<Real>(x[second]);
    x[first] = static_cast<T>(a * cos[j] - b * sin[j]);
    x[second] = static_cast<T>(b * cos[j] + a * sin[j]);
  }
}

template <class T, class Real, bool Interleaved>
void rotate(const Workload& work, bool tokens_first, const PlainTable& table, T* x) {
  const Index pairs = work.rotary_dim / 2, width = work.head_dim;
  const Index outer = tokens_first ? work.seq : work.heads, inner = tokens_first ? work.heads : work.seq;
  const std::int32_t* positions = work.positions.data();
  const auto *cos = static_cast<const Real*>(table.cos), *sin = static_cast<const Real*>(table.sin);
  for (Index i = 0; i < outer; ++i) {
    for (Index j = 0; j < inner; ++j, x += width) {
      const Index row = positions[tokens_first ? i : j] * pairs;
      rotate_head<T, Real, Interleaved>(x, cos + row, sin + row, pairs);
    }
  }
}

template <class T, class Real>
void rotate(const Workload& work, bool tokens_first, const PlainTable& table, void* data) {
  (work.interleaved ? rotate<T, Real, true> : rotate<T, Real, false>)(work, tokens_first, table, static_cast<T*>(data));
}

template <class T>
void norm(const Workload& work, const float* __restrict weight, T* __restrict x) {
  const Index width = work.head_dim;
  for (Index head = 0; head < work.heads * work.seq; ++head, x += width) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < width; ++i) sum += static_cast<float>(x[i]) * static_cast<float>(x[i]);
    const float scale = 1 / std::sqrt(sum / static_cast<float>(width) + 1e-6F);
    for (Index i = 0; i < width; ++i) x[i] = static_cast<T>(static_cast<float>(x[i]) * scale * weight[i]);
  }
}

// Only copies half of each f32 or all of each bf16, so it costs less than any real conversion.
template <class T>
void cache_write(const Workload& work, bool tokens_first, const T* x, const std::int32_t* slots, std::uint16_t* cache) {
  for (Index t = 0; t < work.seq; ++t) {
    for (Index head = 0; head < work.heads; ++head) {
      const T* __restrict from = x + (tokens_first ? t * work.heads + head : head * work.seq + t) * work.head_dim;
      std::uint16_t* __restrict to = cache + (slots[t] * work.heads + head) * work.head_dim;
      for (Index i = 0; i < work.head_dim; ++i) to[i] = static_cast<std::uint16_t>(from[i] >> (8 * sizeof(T) - 16));
    }
  }
}

}  // namespace

void plain_norm(const Workload& work, const float* weight, void* data) {
  work.type == Type::F32 ? norm(work, weight, static_cast<float*>(data)) : norm(work, weight, static_cast<Bf16*>(data));
}

void plain_cache_write(const Workload& work, bool tokens_first, const void* data, const std::int32_t* slots,
                       void* cache) {
  auto* to = static_cast<std::uint16_t*>(cache);
  work.type == Type::F32 ? cache_write(work, tokens_first, static_cast<const std::uint32_t*>(data), slots, to)
                         : cache_write(work, tokens_first, static_cast<const std::uint16_t*>(data), slots, to);
}

void plain_loop(const Workload& work, bool tokens_first, const PlainTable& table, void* data) {
  switch (work.type) {
    case Type::F32: return rotate<float, float>(work, tokens_first, table, data);
    case Type::F64: return rotate<double, double>(work, tokens_first, table, data);
    case Type::BF16: return rotate<Bf16, float>(work, tokens_first, table, data);
    case Type::F16: return rotate<F16, float>(work, tokens_first, table, data);
  }
}

// Flips the sign of one value in each word of every rotated span.
void memory_floor(const Workload& work, void* data) {
  const bool whole = work.rotary_dim == work.head_dim;
  const Index runs = whole ? 1 : work.heads * work.seq, stride = work.head_dim * size_of(work.type) / 4;
  const Index words = (whole ? work.elements() : work.rotary_dim) * size_of(work.type) / 4;
  for (Index run = 0; run < runs; ++run) {
    std::uint32_t* x = static_cast<std::uint32_t*>(data) + run * stride;
    for (Index i = 0; i < words; ++i) x[i] ^= 0x80000000;
  }
}

}  // namespace bench::BENCH_BUILD
