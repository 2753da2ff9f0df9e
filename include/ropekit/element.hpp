// The element types besides float and double, and the scalar conversions between them.
#pragma once

#include "host/bits.hpp"
#include "host/traits.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// A float with fewer exponent bits than `float`. Codes from `Special` up are infinities or NaNs, a value too large
// becomes the code `Overflow`, and `NaN` is the NaN that is written. Sizes here are bits without the sign.
template <int ExponentBits, int MantissaBits, int Special, int Overflow, int NaN>
struct SmallFloat {
  static constexpr int mantissa = MantissaBits, bias = (1 << (ExponentBits - 1)) - 1, dropped = 23 - mantissa;
  static constexpr int sign = ExponentBits + mantissa, special = Special, nan = NaN;
  static constexpr int rebias = (127 - bias) << 23, least_normal = rebias + (1 << 23);
  static constexpr int largest = rebias + (Overflow << dropped);
  static constexpr float subnormal_step = 1.0F / (1 << (bias + mantissa - 1));

  // To nearest even. Integer arithmetic alone, so that rounding and flush-to-zero modes change nothing.
  static int narrow(float value) {
    const auto word = bit_cast<std::int32_t>(value);
    const int size = word & 0x7fffffff, clamped = size < largest ? size : largest;
    const bool normal = size >= least_normal;
    const int kept = normal ? clamped - rebias : (size & 0x7fffff) | 0x800000;
    const int shift = dropped + (normal ? 0 : (least_normal >> 23) - (size >> 23));
    const int code = shift > 24 ? 0 : (kept + (1 << (shift - 1)) - 1 + (kept >> shift & 1)) >> shift;
    return (word < 0 ? 1 << sign : 0) | (size > 0x7f800000 ? nan : code);
  }

  static float widen(int code) {
    const int size = code & ((1 << sign) - 1);
    const int word = size < 1 << mantissa ? bit_cast<int>(static_cast<float>(size) * subnormal_step)
                                          : ((size << dropped) + rebias) | (size < special ? 0 : 0x7f800000);
    return bit_cast<float>(size == code ? word : word | INT32_MIN);
  }
};

using Binary16 = SmallFloat<5, 10, 0x7c00, 0x7c00, 0x7e00>;
using E4m3 = SmallFloat<4, 3, 0x7f, 0x7e, 0x7f>;

}  // namespace detail

/// IEEE binary16. Conversion from float rounds to nearest even.
struct float16 {
  std::uint16_t bits;

  float16() = default;
  explicit float16(float value) : bits(static_cast<std::uint16_t>(detail::Binary16::narrow(value))) {}
  explicit operator float() const { return detail::Binary16::widen(bits); }
};

/// The upper half of a float. Conversion from float rounds to nearest even.
struct bfloat16 {
  std::uint16_t bits;

  bfloat16() = default;
  explicit bfloat16(float value) {
    const auto word = detail::bit_cast<std::uint32_t>(value);
    const bool nan = (word & 0x7fffffff) > 0x7f800000;
    bits = static_cast<std::uint16_t>((nan ? word | 0x400000 : word + 0x7fff + (word >> 16 & 1)) >> 16);
  }
  explicit operator float() const { return detail::bit_cast<float>(std::uint32_t{bits} << 16); }
};

/// The Open Compute Project's E4M3 (Micikevicius et al., arXiv:2209.05433), which is torch's `float8_e4m3fn`.
/// Conversion from float rounds to nearest even and saturates at 448, infinities too. A NaN stays one.
struct float8_e4m3 {
  std::uint8_t bits;

  float8_e4m3() = default;
  explicit float8_e4m3(float value) : bits(static_cast<std::uint8_t>(detail::E4m3::narrow(value))) {}
  explicit operator float() const { return detail::E4m3::widen(bits); }
};

/// ggml's block of 32 elements, each `scale * values[i]`. Sizes and strides of a view still count elements, and must
/// be whole blocks. A block of zeros gets scale 0. One that holds a NaN or an infinity reads back as all NaN.
struct q8_0 {
  float16 scale;
  std::int8_t values[32];
};

namespace detail {

template <class T>
inline constexpr bool is_element =
    is_one_of<const T, const float, const double, const float16, const bfloat16, const float8_e4m3, const q8_0>;

// The type that arithmetic on T is done in.
template <class T>
using RealOf = std::conditional_t<std::is_same_v<const T, const double>, double, float>;

// How many elements one T holds.
template <class T>
inline constexpr Index block_of = std::is_same_v<const T, const q8_0> ? 32 : 1;

template <class T>
ROPEKIT_INLINE Index bytes_in(Index elements) {
  return wrapping_product(elements / block_of<T>, size_of<T>);
}

// Compilers spell their half types in many ways, but of the two formats only binary16 can hold 257.
template <class Half>
using Holds257 = std::enable_if_t<static_cast<int>(static_cast<Half>(257.0F)) == 257>;

// Whether a buffer of `Stored` can hold `Format`: it is that type, or says nothing about its format.
template <class Format, class Stored>
constexpr bool may_hold() {
  if constexpr (std::is_void_v<Stored> || is_element<Stored>) {
    return is_one_of<Stored, void, Format>;
  } else if constexpr (std::is_class_v<Stored> || std::is_integral_v<Stored> || std::is_enum_v<Stored>) {
    return std::is_trivially_copyable_v<Stored> &&
           (sizeof(Stored) == sizeof(Format) || (block_of<Format> > 1 && sizeof(Stored) == 1));
  } else {
    return sizeof(Stored) == 2 &&
           std::is_same_v<Format, std::conditional_t<compiles<Holds257, Stored>, float16, bfloat16>>;
  }
}

}  // namespace detail

/// Names the format of a buffer of `void`, of integers or of an engine's own struct: `as<bfloat16>(pointer)`. Pass the
/// result to ropekit, which touches memory as bytes; dereferencing it yourself would break the aliasing rules.
template <class Format, class Stored>
auto* as(Stored* data) {
  constexpr bool named = detail::is_one_of<Format, float16, bfloat16, float8_e4m3, q8_0>;
  static_assert(named, "as<>() names float16, bfloat16, float8_e4m3 or q8_0");
  static_assert(!named || detail::may_hold<Format, std::remove_const_t<Stored>>(),
                "as<>() converts nothing: this buffer's type has another size, or is another format");
  return reinterpret_cast<std::conditional_t<std::is_const_v<Stored>, const Format, Format>*>(data);
}

ROPEKIT_NAMESPACE_END
