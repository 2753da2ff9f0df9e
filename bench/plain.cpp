#include "plain.hpp"

#include <bit>
#include <cstddef>
#include <cstring>

namespace bench {
namespace {

// A 64-bit counter would keep the loops from being vectorised where addresses have 32 bits.
using Size = std::ptrdiff_t;

Size to_size(Index value) { return static_cast<Size>(value); }

struct Bf16 {
  std::uint16_t bits;

  explicit Bf16(float value) {
    const auto word = std::bit_cast<std::uint32_t>(value);
    bits = static_cast<std::uint16_t>((word + 0x7fff + (word >> 16 & 1)) >> 16);
  }
  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

// E4M3 without its NaN. Subnormals are counted in steps of 2^-9.
struct Fp8 {
  std::uint8_t bits;

  explicit Fp8(float value) {
    const auto word = std::bit_cast<std::int32_t>(value);
    const int size = (word & 0x7fffffff) < 0x43e00000 ? word & 0x7fffffff : 0x43e00000;
    const int normal = (size - (120 << 23) + 0x7ffff + (size >> 20 & 1)) >> 20;
    const int subnormal = std::bit_cast<int>(std::bit_cast<float>(size) + 0x1p14F) & 0xf;
    const int is_small = -static_cast<int>(size < 121 << 23);
    bits = static_cast<std::uint8_t>((word >> 24 & 0x80) | (subnormal & is_small) | (normal & ~is_small));
  }
  explicit operator float() const {
    const int size = bits & 0x7f, is_small = -static_cast<int>(size < 8);
    const int subnormal = std::bit_cast<int>(static_cast<float>(size) * 0x1p-9F), normal = (size << 20) + (120 << 23);
    return std::bit_cast<float>((subnormal & is_small) | (normal & ~is_small) | (bits < 0x80 ? 0 : INT32_MIN));
  }
};

// Without conversion instructions there is no plain f16 loop to speak of, and `has_f16` keeps it out of the races.
#if defined(__F16C__) && defined(__FLT16_MAX__)
__extension__ using F16 = _Float16;
constexpr bool has_f16 = true;
#elif defined(__aarch64__) || (defined(__F16C__) && defined(__clang__))
using F16 = __fp16;
constexpr bool has_f16 = true;
#else
using F16 = Bf16;
constexpr bool has_f16 = false;
#endif

// The halves come as separate pointers, which spares the compiler a test for overlap in every head.
template <class T, class Real, bool InPlace>
void rotate_halves(const T* __restrict from, T* __restrict low, T* __restrict high, const Real* __restrict row,
                   Size pairs) {
  for (Size j = 0; j < pairs; ++j) {
    const auto a = static_cast<Real>(InPlace ? low[j] : from[j]),
               b = static_cast<Real>(InPlace ? high[j] : from[pairs + j]);
    low[j] = static_cast<T>(a * row[j] - b * row[pairs + j]);
    high[j] = static_cast<T>(b * row[j] + a * row[pairs + j]);
  }
}

template <class T, class Real, bool InPlace>
void rotate_neighbours(const T* __restrict from, T* __restrict to, const Real* __restrict row, Size pairs) {
  for (Size j = 0; j < pairs; ++j) {
    const auto a = static_cast<Real>((InPlace ? to : from)[2 * j]),
               b = static_cast<Real>((InPlace ? to : from)[2 * j + 1]);
    to[2 * j] = static_cast<T>(a * row[j] - b * row[pairs + j]);
    to[2 * j + 1] = static_cast<T>(b * row[j] + a * row[pairs + j]);
  }
}

template <class T, class Real, bool Interleaved, bool InPlace>
void rotate_head(const T* from, T* to, const Real* row, Size pairs, Size width) {
  if constexpr (Interleaved) {
    rotate_neighbours<T, Real, InPlace>(from, to, row, pairs);
  } else {
    rotate_halves<T, Real, InPlace>(from, to, to + pairs, row, pairs);
  }
  if (!InPlace && width > 2 * pairs)
    std::memcpy(to + 2 * pairs, from + 2 * pairs, static_cast<std::size_t>(width - 2 * pairs) * sizeof(T));
}

// In memory order, with a function for each layout so that neither takes registers from the other.
template <class T, class Real, bool Interleaved, bool InPlace, bool TokensFirst>
[[gnu::noinline]] void rotate_all(const Rotation& rotation) {
  const Tensor x = rotation.from;
  const Size pairs = to_size(rotation.rotary_dim / 2), width = to_size(x.head_dim);
  const Size outer_stride = to_size(TokensFirst ? x.seq_stride : x.head_stride);
  const Size outer = to_size(TokensFirst ? x.seq : x.heads), inner = to_size(TokensFirst ? x.heads : x.seq);
  const auto* table = static_cast<const Real*>(rotation.table);
  const std::int32_t* positions = rotation.positions;
  auto* to = static_cast<T*>(rotation.to);
  for (Size i = 0; i < outer; ++i) {
    const Real* row = TokensFirst ? table + positions[i] * 2 * pairs : nullptr;
    for (Size j = 0, at = i * outer_stride; j < inner; ++j, at += width) {
      rotate_head<T, Real, Interleaved, InPlace>(InPlace ? nullptr : static_cast<const T*>(x.data) + at, to + at,
                                                 TokensFirst ? row : table + positions[j] * 2 * pairs, pairs, width);
    }
  }
}

// Turns the three run-time choices into template arguments, one at a time.
template <class T, class Real, bool... Chosen>
void rotate_as(const Rotation& rotation) {
  if constexpr (sizeof...(Chosen) == 3) {
    rotate_all<T, Real, Chosen...>(rotation);
  } else {
    const bool choices[] = {rotation.interleaved, rotation.to == rotation.from.data,
                            rotation.from.seq_stride != rotation.from.head_dim};
    choices[sizeof...(Chosen)] ? rotate_as<T, Real, Chosen..., true>(rotation)
                               : rotate_as<T, Real, Chosen..., false>(rotation);
  }
}

void rotate(const Rotation& rotation) {
  const Type type = rotation.from.type;
  if (type == Type::F32) return rotate_as<float, float>(rotation);
  if (type == Type::BF16) return rotate_as<Bf16, float>(rotation);
  if (type == Type::F16) return rotate_as<F16, float>(rotation);
  rotate_as<double, double>(rotation);
}

void turn_by_full_row(float* __restrict x, const float* __restrict cos, const float* __restrict sin, Index pairs) {
  for (Index j = 0; j < pairs; ++j) {
    const float a = x[j], b = x[j + pairs];
    x[j] = a * cos[j] - b * sin[j];
    x[j + pairs] = b * cos[j + pairs] + a * sin[j + pairs];
  }
}

void rotate_by_full_rows(const Tensor& x, const float* cos, const float* sin, const std::int32_t* positions) {
  for (Index t = 0; t < x.seq; ++t) {
    for (Index head = 0, row = positions[t] * x.head_dim; head < x.heads; ++head) {
      turn_by_full_row(static_cast<float*>(x.data) + t * x.seq_stride + head * x.head_stride, cos + row, sin + row,
                       x.head_dim / 2);
    }
  }
}

void touch(const Tensor& x, Index rotary_dim) {
  const Index size = x.type == Type::F64 ? 8 : (x.type == Type::F32 ? 4 : 2), heads = x.heads * x.seq;
  const bool whole = rotary_dim == x.head_dim;
  const Index runs = whole ? 1 : heads, words = (whole ? heads : 1) * rotary_dim * size / 4;
  for (Index run = 0; run < runs; ++run) {
    std::uint32_t* word = static_cast<std::uint32_t*>(x.data) + run * x.head_dim * size / 4;
    for (Index i = 0; i < words; ++i) word[i] ^= 0x80000000;
  }
}

void norm(const float* __restrict from, float* __restrict to, const float* __restrict weight, Index rows, Index width) {
  for (Index row = 0; row < rows; ++row, from += width, to += width) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < width; ++i) sum += from[i] * from[i];
    const float scale = 1 / __builtin_sqrtf(sum / static_cast<float>(width) + 1e-6F);
    for (Index i = 0; i < width; ++i) to[i] = from[i] * scale * weight[i];
  }
}

template <class From, class To>
void convert(const void* __restrict from, void* __restrict to, Index count) {
  for (Index i = 0; i < count; ++i)
    static_cast<To*>(to)[i] = static_cast<To>(static_cast<float>(static_cast<const From*>(from)[i]));
}

void narrow(const float* from, Type type, void* to, Index count) {
  if (type == Type::Fp8) return convert<float, Fp8>(from, to, count);
  if (type == Type::F16) return convert<float, F16>(from, to, count);
  convert<float, Bf16>(from, to, count);
}

void widen(Type type, const void* from, float* to, Index count) {
  if (type == Type::Fp8) return convert<Fp8, float>(from, to, count);
  if (type == Type::F16) return convert<F16, float>(from, to, count);
  convert<Bf16, float>(from, to, count);
}

#ifdef __clang__
constexpr const char* compiler = "clang";
#else
constexpr const char* compiler = "gcc";
#endif
constexpr Plain plain{Build::BENCH_BUILD, compiler, has_f16, rotate, rotate_by_full_rows, touch, norm, narrow, widen};
[[maybe_unused]] const bool enrolled = enroll(&plain);

}  // namespace
}  // namespace bench
