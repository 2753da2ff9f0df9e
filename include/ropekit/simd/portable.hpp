// The layer for every other processor, on the compiler's own 16-byte vector types. Without those it has one lane.
// It is also the contract for the other layers, which have the same members.
#pragma once

#include <cmath>

#include "small_float.hpp"

#if !defined(ROPEKIT_NO_VECTOR_TYPES) && defined(__has_builtin) && !defined(__CUDACC__)
#if __has_builtin(__builtin_shufflevector) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define ROPEKIT_VECTOR_TYPES
#if defined(__SSE2__) && !defined(__clang__)
#define ROPEKIT_GCC_SSE2  // Unless its instructions are named, GCC changes the width of integers a lane at a time.
#endif
#endif
#endif

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct Portable {
#ifdef ROPEKIT_VECTOR_TYPES
  static constexpr int lanes = 4, double_lanes = 2;
  template <class T, int Count = lanes>
  struct Of {
    typedef T Raw __attribute__((vector_size(Count * sizeof(T))));  // NOLINT(modernize-use-using)
  };
  template <class To, class From>
  static To convert(const From& from) {
    return __builtin_convertvector(from, To);
  }
#else
  static constexpr int lanes = 1, double_lanes = 1;
  template <class T, int Count = lanes>
  struct Of {
    using Raw = T;
  };
  template <class To, class From>
  static To convert(const From& from) {
    return static_cast<To>(from);
  }
#endif
  template <class T, int Count = lanes>
  using Raw = typename Of<T, Count>::Raw;
  using F32 = Vector<Of<float>>;
  using F64 = Vector<Of<double, double_lanes>>;
  using I32 = Vector<Of<std::int32_t>>;

  static constexpr Path path = Path::Portable;
  static bool runs_here() { return true; }
#ifdef __wasm__  // Each turn of a loop costs more there.
  static constexpr Tuning tuning{sizeof(F32), {4096, 2048}, {2048, 2048}, 8};
#else
  static constexpr Tuning tuning{sizeof(F32), {4096, 2048}, {2048, 2048}, 4, true, false, true};
#endif
  // How many vectors fit in registers.
  static constexpr Index registers = 16;
  // The layer that takes a span shorter than this one's vectors, or itself.
  using Narrower = Portable;
  // The layer that runs a job which stores T.
  template <class T>
  using Storing = Portable;

  // Runs a job, with all that it calls inlined and compiled for this layer's instruction set.
  template <class Job, class... Arguments>
  ROPEKIT_FLATTEN static void enter(Arguments... arguments) {
    Job::template run<Portable>(arguments...);
  }

  // One vector from or to memory of any alignment. Stores round to nearest even, and keep an integer's low bits.
  static F32 load(As<float>, const Byte* from) { return read<Raw<float>>(from); }
  static F64 load(As<double>, const Byte* from) { return read<Raw<double, double_lanes>>(from); }
  static F32 load(As<float16>, const Byte* from) {
    return widen_small<Portable, Binary16>(load_integers<std::int16_t>(from));
  }
  static F32 load(As<bfloat16>, const Byte* from) {
    return from_bits(shift_left<16>(load_integers<std::uint16_t>(from)));
  }
  static I32 load(As<std::int8_t>, const Byte* from) {
#ifdef ROPEKIT_GCC_SSE2
    const auto bytes = bit_cast<Raw<char, 16>>(Raw<std::int32_t>{read<std::int32_t>(from)});
    const auto twice = bit_cast<Halves>(__builtin_ia32_punpcklbw128(bytes, bytes));
    return bit_cast<Raw<std::int32_t>>(__builtin_ia32_punpcklwd128(twice, twice)) >> 24;
#else
    return load_integers<std::int8_t>(from);
#endif
  }
  static void store(As<float>, Byte* to, const F32& a) { write(to, a.v); }
  static void store(As<double>, Byte* to, const F64& a) { write(to, a.v); }
  static void store(As<float>, Byte* to, const F64& a) { write(to, convert<Raw<float, double_lanes>>(a.v)); }
  static void store(As<float16>, Byte* to, const F32& a) {
    write(to, convert<Raw<std::uint16_t>>(narrow_small<Portable, Binary16>(a).v));
  }
  static void store(As<bfloat16>, Byte* to, const F32& a) {
    write(to, convert<Raw<std::int16_t>>(shift_right<16>(round_upper_half(a)).v));
  }
  static void store(As<std::int8_t>, Byte* to, const I32& a) {
#ifdef ROPEKIT_GCC_SSE2
    const Halves halves = __builtin_ia32_packssdw128(a.v & 0xff, a.v & 0xff);
    write(to, bit_cast<Raw<std::int32_t>>(__builtin_ia32_packuswb128(halves, halves))[0]);
#else
    write(to, convert<Raw<std::int8_t>>(a.v));
#endif
  }
  // first0 second0 first1 second1 ... Any NaN that is stored as bf16 must be quiet, as every result of arithmetic is.
  static void store_zipped(As<bfloat16>, Byte* to, const F32& first, const F32& second) {
    write(to, words(round_upper_half(first)) >> 16 | (words(round_upper_half(second)) & 0xffff0000));
  }
  // A layer may add `load_two(As<T>, from)` and `store_two(As<T>, to, first, second)` where two vectors that lie side
  // by side go faster together, and `load_unzipped` and `store_zipped` for any type where that beats shuffling.
  // One with wide vectors and 32 registers gains from `swap_pairs(a)`, which gives a1 a0 a3 a2 ..., together with
  // `zip_natural(a, b)`, which is `zip` for lanes in their natural order.

#ifdef ROPEKIT_VECTOR_TYPES
  static Two<F32> load_two(As<float16>, const Byte* from) {
    Two<I32> words = load_upper_halves(from);
    return {widen_small<Portable, Binary16>(shift_right<16>(words.first)),
            widen_small<Portable, Binary16>(shift_right<16>(words.second))};
  }
  static Two<F32> load_two(As<bfloat16>, const Byte* from) {
    Two<I32> words = load_upper_halves(from);
    return {from_bits(words.first), from_bits(words.second)};
  }
  static void store_two(As<float16>, Byte* to, const F32& a, const F32& b) {
    store_upper_halves(to, shift_left<16>(narrow_small<Portable, Binary16>(a)),
                       shift_left<16>(narrow_small<Portable, Binary16>(b)));
  }
  static void store_two(As<bfloat16>, Byte* to, const F32& a, const F32& b) {
    store_upper_halves(to, round_upper_half(a), round_upper_half(b));
  }
#endif

  // Subtracting zero copies the value to every lane, and keeps the sign of -0.
  static F32 fill(float value) { return value - Raw<float>{}; }
  static F64 fill(double value) { return value - Raw<double, double_lanes>{}; }
  static I32 fill(std::int32_t value) { return value - Raw<std::int32_t>{}; }
  static F32 fill(As<float16>, const Byte* from) { return fill(static_cast<float>(read<float16>(from))); }

  // Arithmetic on F32 and F64. Never `add` a product: compilers would fuse the two on some layers only.
  template <class V>
  static V add(const V& a, const V& b) {
    return a.v + b.v;
  }
  template <class V>
  static V mul(const V& a, const V& b) {
    return a.v * b.v;
  }
  template <class V>
  static V div(const V& a, const V& b) {
    return a.v / b.v;
  }
  // c + a * b and c - a * b. Every other layer rounds once.
  template <class V>
  static V mul_add(const V& a, const V& b, const V& c) {
    return c.v + a.v * b.v;
  }
  template <class V>
  static V mul_sub(const V& a, const V& b, const V& c) {
    return c.v - a.v * b.v;
  }
  // The square root, correctly rounded.
  template <class V>
  static V root(const V& a) {
#ifdef ROPEKIT_VECTOR_TYPES
    auto roots = a.v;
    for (std::size_t i = 0; i < sizeof roots / sizeof roots[0]; ++i) roots[i] = std::sqrt(roots[i]);
    return roots;
#else
    return std::sqrt(a.v);
#endif
  }
  // On F64 and I32.
  template <class V>
  static V lesser(const V& a, const V& b) {
    return a.v < b.v ? a.v : b.v;
  }
  template <class V>
  static V greater(const V& a, const V& b) {
    return a.v > b.v ? a.v : b.v;
  }
  // To a nearest whole number, whatever the rounding mode.
  static F64 round(const F64& a) {
    return each_lane(a, [](double x) {
      return std::abs(x) < 0x1p52 ? static_cast<double>(static_cast<Index>(x + std::copysign(0.5, x))) : x;
    });
  }
  // Of a whole number from -1022 to 1023.
  static F64 power_of_two(const F64& a) {
    return each_lane(a, [](double x) { return bit_cast<double>((static_cast<Index>(x) + 1023) << 52); });
  }

  static I32 bits(const F32& a) { return bit_cast<Raw<std::int32_t>>(a.v); }
  static F32 from_bits(const I32& a) { return bit_cast<Raw<float>>(a.v); }
  static F32 to_float(const I32& a) { return convert<Raw<float>>(a.v); }
  // To the nearest whole number, with ties away from zero, whatever the rounding mode. For sizes below 2^21; of a quiet
  // NaN the low byte is 0.
  static I32 round_away(const F32& a) {
    // From twice the value, cut towards zero: add one unless it is negative, and halve downwards.
    const I32 twice = convert<Raw<std::int32_t>>(from_bits(add(bits(a), fill(1 << 23))).v);
    return shift_right<1>(add(add(twice, fill(1)), shift_right<31>(twice)));
  }
  // A layer may have `quantise(to, from, multiplier)` instead, which does so for 32 floats times a multiplier that is 0
  // or positive, and stores them as int8.
  static I32 add(const I32& a, const I32& b) { return convert<Raw<std::int32_t>>(words(a) + words(b)); }
  static I32 bit_and(const I32& a, const I32& b) { return a.v & b.v; }
  static I32 bit_or(const I32& a, const I32& b) { return a.v | b.v; }
  template <int Bits>
  static I32 shift_left(const I32& a) {
    return convert<Raw<std::int32_t>>(words(a) << Bits);
  }
  // Copies the sign in.
  template <int Bits>
  static I32 shift_right(const I32& a) {
    return a.v >> Bits;
  }
  static I32 if_less(const I32& a, const I32& b, const I32& then, const I32& otherwise) {
    return a.v < b.v ? then.v : otherwise.v;
  }

  // `unzip` parts two vectors into their even and their odd elements, and `zip` undoes that. Each stays within a group
  // of 16 bytes, which is quick; `reorder` goes from the lane order that this leaves to the natural one, or the other
  // way. A layer with wider vectors adds `unzip_groups`, which parts their even and their odd groups, in order.
  template <bool ToNatural, class V>
  static V reorder(const V& a) {
    return a;
  }
#ifdef ROPEKIT_VECTOR_TYPES
  static Two<F32> unzip(const F32& a, const F32& b) {
    return {__builtin_shufflevector(a.v, b.v, 0, 2, 4, 6), __builtin_shufflevector(a.v, b.v, 1, 3, 5, 7)};
  }
  static Two<F32> zip(const F32& a, const F32& b) {
    return {__builtin_shufflevector(a.v, b.v, 0, 4, 1, 5), __builtin_shufflevector(a.v, b.v, 2, 6, 3, 7)};
  }
  static Two<F64> unzip(const F64& a, const F64& b) {
    return {__builtin_shufflevector(a.v, b.v, 0, 2), __builtin_shufflevector(a.v, b.v, 1, 3)};
  }
#else
  template <class V>
  static Two<V> unzip(const V& a, const V& b) {
    return {a, b};
  }
#endif
  template <class V>
  static Two<V> zip(const V& a, const V& b) {
    return unzip(a, b);
  }

 private:
  static Raw<std::uint32_t> words(const I32& a) { return convert<Raw<std::uint32_t>>(a.v); }

  template <class Integer>
  static I32 load_integers(const Byte* from) {
    return convert<Raw<std::int32_t>>(read<Raw<Integer>>(from));
  }

#ifdef ROPEKIT_VECTOR_TYPES
  using Halves = Raw<std::int16_t, 8>;

  static Two<I32> load_upper_halves(const Byte* from) {
    const Halves zero{}, raw = read<Halves>(from);
    return {bit_cast<Raw<std::int32_t>>(__builtin_shufflevector(zero, raw, 0, 8, 1, 9, 2, 10, 3, 11)),
            bit_cast<Raw<std::int32_t>>(__builtin_shufflevector(zero, raw, 4, 12, 5, 13, 6, 14, 7, 15))};
  }
  static void store_upper_halves(Byte* to, const I32& a, const I32& b) {
#ifdef ROPEKIT_GCC_SSE2
    write(to, __builtin_ia32_packssdw128(a.v >> 16, b.v >> 16));
#else
    write(to, __builtin_shufflevector(bit_cast<Halves>(a.v), bit_cast<Halves>(b.v), 1, 3, 5, 7, 9, 11, 13, 15));
#endif
  }
#endif

  // A NaN is left alone, since a carry could turn it into zero.
  static I32 round_upper_half(const F32& a) {
    const auto word = words(bits(a)), step = 0x7fff + (word >> 16 & 1);
    return convert<Raw<std::int32_t>>(word +
                                      (a.v == a.v ? step : Raw<std::uint32_t>{}));  // NOLINT(misc-redundant-expression)
  }

  template <class Function>
  static F64 each_lane(const F64& a, Function function) {
#ifdef ROPEKIT_VECTOR_TYPES
    return Raw<double, 2>{function(a.v[0]), function(a.v[1])};
#else
    return function(a.v);
#endif
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
