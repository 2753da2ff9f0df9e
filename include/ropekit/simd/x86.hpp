// The x86 intrinsics, whatever flags the user compiles with.
#pragma once

#include "../host/bits.hpp"

#ifdef ROPEKIT_X86
#include <immintrin.h>

// Without /arch, clang-cl's <immintrin.h> leaves these out. Their order matters.
#if defined(_MSC_VER) && defined(__clang__)
// clang-format off
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#include <avx512fintrin.h>
#include <avx512vlintrin.h>
#include <avx512bwintrin.h>
#include <avx512dqintrin.h>
#include <avx512vlbwintrin.h>
#include <avx512bf16intrin.h>
// clang-format on
#endif

// Without it, GCC loads a vector again for each instruction that uses it, and compilers convert to f16 straight into
// memory, which is slower on Zen. A macro, because only a function of the right instruction set may name the register.
#ifdef ROPEKIT_GNU
#define ROPEKIT_KEEP_IN_REGISTER(raw) __asm__("" : "+v"(raw))
#else
#define ROPEKIT_KEEP_IN_REGISTER(raw)
#endif

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Follows a store, so that compilers leave stores in rising order, in which Zen takes them fastest.
ROPEKIT_INLINE void keep_store_order() {
#ifdef ROPEKIT_GNU
  __asm__ volatile("" ::: "memory");
#endif
}

}  // namespace detail
ROPEKIT_NAMESPACE_END

#define ROPEKIT_AVX2 ROPEKIT_TARGET("avx2,fma,f16c")
#define ROPEKIT_AVX512 ROPEKIT_TARGET("avx2,fma,f16c,avx512f,avx512dq,avx512bw,avx512vl")
#define ROPEKIT_AVX512_BF16 ROPEKIT_TARGET("avx2,fma,f16c,avx512f,avx512dq,avx512bw,avx512vl,avx512bf16")
#endif
