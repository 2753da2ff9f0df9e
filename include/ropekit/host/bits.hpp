// Memory as bytes, and arithmetic that the user's floating-point flags cannot change.
#pragma once

#include <cstring>
#include <type_traits>

#include "../version.hpp"
#include "compiler.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

using Byte = unsigned char;

template <class T>
inline constexpr Index size_of = static_cast<Index>(sizeof(T));

template <class T>
ROPEKIT_INLINE auto* bytes_of(T* data) {
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Byte, Byte>*>(data);
}

template <class T>
ROPEKIT_INLINE T read(const Byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
ROPEKIT_INLINE void write(Byte* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

template <class To, class From>
ROPEKIT_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  return read<To>(bytes_of(&from));
}

// For sizes that have not been checked yet: overflow of a signed product would be undefined.
ROPEKIT_INLINE Index wrapping_product(Index a, Index b) {
  return static_cast<Index>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

ROPEKIT_INLINE Index wrapping_difference(Index a, Index b) {
  return static_cast<Index>(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
}

ROPEKIT_INLINE std::uint64_t magnitude(Index value) {
  return value < 0 ? 0 - static_cast<std::uint64_t>(value) : static_cast<std::uint64_t>(value);
}

ROPEKIT_INLINE constexpr Index smaller(Index a, Index b) { return a < b ? a : b; }
ROPEKIT_INLINE constexpr Index larger(Index a, Index b) { return a > b ? a : b; }

// -ffast-math folds std::isfinite to true, and Clang sees through a bit test unless it is volatile.
inline bool is_finite(const double& value) {
  const volatile auto bits = bit_cast<std::uint64_t>(value);
  return (bits >> 52 & 0x7ff) != 0x7ff;
}

// By its bits, which takes no constant from memory and no test for NaN.
template <class Real>
ROPEKIT_INLINE bool is_one(Real value) {
  using Word = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  return bit_cast<Word>(value) == bit_cast<Word>(Real{1});
}

inline bool is_positive(const double& value) { return is_finite(value) && value > 0; }

// Wraps a product that a sum will take. Some compilers fuse the two and some do not, and their bits would differ.
template <class Real>
ROPEKIT_INLINE Real rounded(Real product) {
  const volatile Real stored = product;
  return stored;
}

inline constexpr double two_pi = 6.283185307179586476925;

}  // namespace detail
ROPEKIT_NAMESPACE_END
