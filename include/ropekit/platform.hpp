// The version, and all that depends on the compiler.
#pragma once

#include <cstdint>
#include <cstring>

#define ROPEKIT_VERSION_MAJOR 0
#define ROPEKIT_VERSION_MINOR 1
#define ROPEKIT_VERSION_PATCH 0

// The version is part of every symbol, so two vendored copies can share a program.
#define ROPEKIT_JOIN(major, minor, patch) v##major##_##minor##_##patch
#define ROPEKIT_ABI(major, minor, patch) ROPEKIT_JOIN(major, minor, patch)
#define ROPEKIT_NAMESPACE_BEGIN \
  namespace ropekit {           \
  inline namespace ROPEKIT_ABI(ROPEKIT_VERSION_MAJOR, ROPEKIT_VERSION_MINOR, ROPEKIT_VERSION_PATCH) {
#define ROPEKIT_NAMESPACE_END \
  }                           \
  }

#if defined(__GNUC__) || defined(__clang__)
#define ROPEKIT_INLINE __attribute__((always_inline)) inline
#define ROPEKIT_NOINLINE __attribute__((noinline))
#define ROPEKIT_COLD __attribute__((cold, noinline))
#define ROPEKIT_FLATTEN __attribute__((flatten, noinline))
#define ROPEKIT_TARGET(features) __attribute__((target(features)))
#else  // MSVC compiles any intrinsic in any function.
#define ROPEKIT_INLINE __forceinline
#define ROPEKIT_NOINLINE __declspec(noinline)
#define ROPEKIT_COLD __declspec(noinline)
#define ROPEKIT_FLATTEN
#define ROPEKIT_TARGET(features)
#endif

// nvcc's device pass parses host code too, but not the host's intrinsics.
#if (defined(__x86_64__) || defined(_M_X64)) && !defined(_M_ARM64EC) && !defined(__CUDA_ARCH__)
#define ROPEKIT_X86
#elif (defined(__AARCH64EL__) || defined(_M_ARM64)) && !defined(__CUDA_ARCH__)
#define ROPEKIT_NEON
#endif

ROPEKIT_NAMESPACE_BEGIN

/// Every size, stride and position.
using Index = std::int64_t;

namespace detail {

template <class To, class From>
To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// -ffast-math folds std::isfinite to true, and Clang sees through a bit test unless it is volatile.
inline bool is_finite(const double& value) {
  const volatile auto bits = bit_cast<std::uint64_t>(value);
  return (bits >> 52 & 0x7ff) != 0x7ff;
}

inline bool is_positive(const double& value) { return is_finite(value) && value > 0; }

inline constexpr double two_pi = 6.283185307179586476925;

}  // namespace detail
ROPEKIT_NAMESPACE_END
