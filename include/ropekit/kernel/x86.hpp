// The x86 intrinsics, whatever flags the user compiles with.
#pragma once

#include "../platform.hpp"

#ifdef ROPEKIT_X86
#include <immintrin.h>

// Without /arch, clang-cl's <immintrin.h> leaves these out. Their order matters.
#if defined(_MSC_VER) && defined(__clang__)
#include <avx2intrin.h>
#include <avx512bf16intrin.h>
#include <avx512bwintrin.h>
#include <avx512dqintrin.h>
#include <avx512fintrin.h>
#include <avx512vlbwintrin.h>
#include <avx512vlintrin.h>
#include <avxintrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#include <smmintrin.h>
#endif

#define ROPEKIT_AVX2 ROPEKIT_TARGET("avx2,fma,f16c")
#define ROPEKIT_AVX512 ROPEKIT_TARGET("avx2,fma,f16c,avx512f,avx512dq,avx512bw,avx512vl")
#define ROPEKIT_AVX512_BF16 ROPEKIT_TARGET("avx2,fma,f16c,avx512f,avx512dq,avx512bw,avx512vl,avx512bf16")
#endif
