// AVX2's arithmetic on the portable layer's vectors, for spans too short for its own. It is no path, and only rotates.
#pragma once

#include "portable.hpp"
#include "x86.hpp"

#if defined(ROPEKIT_X86) && defined(ROPEKIT_VECTOR_TYPES)
ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct Avx2Half : Portable {
  using Narrower = Avx2Half;

  template <class Job, class... Arguments>
  ROPEKIT_AVX2 ROPEKIT_FLATTEN static void enter(Arguments... arguments) {
    Job::template run<Avx2Half>(arguments...);
  }

  using Portable::load, Portable::store;
  ROPEKIT_AVX2 static F32 load(As<float16>, const Byte* from) {
    return _mm_cvtph_ps(_mm_cvtsi64_si128(read<long long>(from)));
  }
  ROPEKIT_AVX2 static void store(As<float16>, Byte* to, const F32& a) {
    write(to, _mm_cvtsi128_si64(_mm_cvtps_ph(a.v, _MM_FROUND_TO_NEAREST_INT)));
  }
  // The portable layer's would convert f16 without those instructions.
  static void load_two() = delete;
  static void store_two() = delete;

  ROPEKIT_AVX2 static F32 mul_add(const F32& a, const F32& b, const F32& c) { return _mm_fmadd_ps(a.v, b.v, c.v); }
  ROPEKIT_AVX2 static F64 mul_add(const F64& a, const F64& b, const F64& c) { return _mm_fmadd_pd(a.v, b.v, c.v); }
  ROPEKIT_AVX2 static F32 mul_sub(const F32& a, const F32& b, const F32& c) { return _mm_fnmadd_ps(a.v, b.v, c.v); }
  ROPEKIT_AVX2 static F64 mul_sub(const F64& a, const F64& b, const F64& c) { return _mm_fnmadd_pd(a.v, b.v, c.v); }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
#endif
