// All that depends on the compiler.
#pragma once

#if defined(__GNUC__) || defined(__clang__)
#define ROPEKIT_GNU
#define ROPEKIT_INLINE __attribute__((always_inline)) inline
#define ROPEKIT_LAMBDA __attribute__((always_inline))
#define ROPEKIT_NOINLINE __attribute__((noinline))
// Only for what a successful call can avoid: GCC optimises for size all that must follow it, in the user's code too.
#define ROPEKIT_COLD __attribute__((cold, noinline))
#define ROPEKIT_FLATTEN __attribute__((flatten, noinline))
#define ROPEKIT_TARGET(features) __attribute__((target(features)))
#define ROPEKIT_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), 1)
#define ROPEKIT_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), 0)
#else  // MSVC compiles any intrinsic in any function.
#define ROPEKIT_INLINE __forceinline
#define ROPEKIT_LAMBDA [[msvc::forceinline]]
#define ROPEKIT_NOINLINE __declspec(noinline)
#define ROPEKIT_COLD __declspec(noinline)
#define ROPEKIT_FLATTEN
#define ROPEKIT_TARGET(features)
#define ROPEKIT_LIKELY(condition) (condition)
#define ROPEKIT_UNLIKELY(condition) (condition)
#endif

#if defined(ROPEKIT_GNU) && !defined(__CUDACC__)  // nvcc rejects the pragma.
#define ROPEKIT_UNROLL _Pragma("GCC unroll 16")
#else
#define ROPEKIT_UNROLL
#endif

// nvcc's device pass parses host code too, but not the host's intrinsics.
#if (defined(__x86_64__) || defined(_M_X64)) && !defined(_M_ARM64EC) && !defined(__CUDA_ARCH__)
#define ROPEKIT_X86
#elif (defined(__AARCH64EL__) || defined(_M_ARM64)) && !defined(__CUDA_ARCH__)
#define ROPEKIT_NEON
#endif
