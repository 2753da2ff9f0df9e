// The element types, and the scalar conversions between them.
#pragma once

#include <type_traits>

#include "platform.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// IEEE binary16. Conversion from float rounds to nearest even. Integer arithmetic alone, so that flush-to-zero
/// modes change nothing.
struct float16 {
  std::uint16_t bits;

  float16() = default;
  explicit float16(float value) {
    const auto word = detail::bit_cast<std::uint32_t>(value);
    const std::uint32_t size = word & 0x7fffffff;
    std::uint32_t half = 0;
    if (size >= 0x47800000) {
      half = size > 0x7f800000 ? 0x7e00 : 0x7c00;
    } else if (size > 0x33000000) {  // Anything up to half the smallest subnormal becomes zero.
      const bool normal = size >= 0x38800000;
      const std::uint32_t kept = normal ? size - 0x38000000 : (size & 0x7fffff) | 0x800000;
      const std::uint32_t dropped = normal ? 13 : 126 - (size >> 23);
      half = (kept + (1U << (dropped - 1)) - 1 + (kept >> dropped & 1)) >> dropped;
    }
    bits = static_cast<std::uint16_t>((word >> 16 & 0x8000) | half);
  }
  explicit operator float() const {
    const std::uint32_t size = bits & 0x7fffU;
    const std::uint32_t word = size < 0x400 ? detail::bit_cast<std::uint32_t>(static_cast<float>(size) * 0x1p-24F)
                                            : (size << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000);
    return detail::bit_cast<float>((bits & 0x8000U) << 16 | word);
  }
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

/// Names the format of an engine's own half type or of a `uint16_t` or `void` buffer: `as<bfloat16>(pointer)`. Pass the
/// result to ropekit, which touches memory as bytes; dereferencing it yourself would break the aliasing rules.
template <class Format, class Stored>
auto* as(Stored* data) {
  static_assert(std::is_same_v<Format, float16> || std::is_same_v<Format, bfloat16>, "name float16 or bfloat16");
  using Value = std::conditional_t<std::is_void_v<Stored>, Format, Stored>;
  static_assert(sizeof(Value) == 2 && std::is_trivially_copyable_v<Value>, "the buffer must hold two-byte values");
  return reinterpret_cast<std::conditional_t<std::is_const_v<Stored>, const Format, Format>*>(data);
}

namespace detail {

using Byte = unsigned char;

template <class T>
inline constexpr Index size_of = static_cast<Index>(sizeof(T));

template <class T, class... Others>
inline constexpr bool is_one_of = (std::is_same_v<T, Others> || ...);

template <class T>
struct Element {
  static_assert(is_one_of<std::remove_const_t<T>, float, double, float16, bfloat16>,
                "ropekit rotates float, double, ropekit::float16 or ropekit::bfloat16. Name the format of your own "
                "half type with ropekit::as<>(), and dequantise integers first");
  using Real = std::conditional_t<sizeof(T) == sizeof(double), double, float>;
};

// The type that arithmetic on T is done in.
template <class T>
using RealOf = typename Element<T>::Real;

template <class T>
auto* bytes_of(T* data) {
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Byte, Byte>*>(data);
}

template <class T>
T read(const Byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void write(Byte* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
