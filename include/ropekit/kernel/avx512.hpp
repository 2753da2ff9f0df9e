// The AVX-512 layer, without and with the bf16 instructions. portable.hpp describes the members.
#pragma once

#include "avx2.hpp"

#ifdef ROPEKIT_X86
ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Zero-masking forms with a full mask stand in for plain intrinsics inside which GCC 12 warns. They compile alike.
struct Avx512 {
  struct F32 {
    __m512 v;
  };
  struct F64 {
    __m512d v;
  };

  template <class Job>
  ROPEKIT_AVX512 ROPEKIT_FLATTEN static void enter(const Job& job) {
    job.template run<Avx512>();
  }

  template <class T, class V, class... Count>
  ROPEKIT_AVX512 static void load(V& r, const Byte* from, Count... count) {
    std::conditional_t<sizeof(T) == 2, Narrow, Wide> raw;
    load_bytes(raw, from, count * static_cast<int>(sizeof(T))...);
    if constexpr (std::is_same_v<T, double>) {
      r.v = _mm512_castsi512_pd(raw.v);
    } else if constexpr (std::is_same_v<T, float>) {
      r.v = _mm512_castsi512_ps(raw.v);
    } else if constexpr (std::is_same_v<T, float16>) {
      r.v = _mm512_maskz_cvtph_ps(0xffff, raw.v);
    } else {
      __m512i to_upper_halves =
          _mm512_maskz_slli_epi32(0xffff, _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), 16);
      ROPEKIT_KEEP_IN_REGISTER(to_upper_halves)  // Or Clang turns one permutation into two instructions.
      r.v = _mm512_castsi512_ps(
          _mm512_maskz_permutexvar_epi16(0xaaaaaaaa, to_upper_halves, _mm512_castsi256_si512(raw.v)));
    }
    if constexpr (sizeof(T) > 2) ROPEKIT_KEEP_IN_REGISTER(r.v)
  }

  template <class T, class V, class... Count>
  ROPEKIT_AVX512 static void store(Byte* to, const V& a, Count... count) {
    std::conditional_t<sizeof(T) == (std::is_same_v<V, F64> ? 8 : 4), Wide, Narrow> raw;
    if constexpr (std::is_same_v<T, double>) {
      raw.v = _mm512_castpd_si512(a.v);
    } else if constexpr (std::is_same_v<V, F64>) {
      raw.v = _mm256_castps_si256(_mm512_maskz_cvtpd_ps(0xff, a.v));
    } else if constexpr (std::is_same_v<T, float>) {
      raw.v = _mm512_castps_si512(a.v);
    } else {
      raw.v = _mm512_maskz_cvtps_ph(0xffff, a.v, _MM_FROUND_TO_NEAREST_INT);
      ROPEKIT_KEEP_IN_REGISTER(raw.v)
    }
    store_bytes(to, raw, count * static_cast<int>(sizeof(T))...);
  }

  // Rounds as the AVX2 layer does.
  template <class... Where>
  ROPEKIT_AVX512 static void store_bf16(const F32& a, const F32& b, Where... where) {
    const __m512i apart =
        _mm512_set4_epi64(0x0f0e0b0a07060302, 0x0d0c090805040100, 0x0f0e0b0a07060302, 0x0d0c090805040100);
    const __m512i x = _mm512_shuffle_epi8(_mm512_castps_si512(a.v), apart),
                  y = _mm512_shuffle_epi8(_mm512_castps_si512(b.v), apart);
    const __m512i low = _mm512_permutex2var_epi64(x, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), y);
    const __m512i high = _mm512_permutex2var_epi64(x, _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15), y);
    const __m512i up =
        _mm512_srli_epi16(_mm512_subs_epu16(low, _mm512_maskz_andnot_epi32(0xffff, high, _mm512_set1_epi16(1))), 15);
    store_halves(Wide{_mm512_max_epi16(_mm512_adds_epu16(high, up), high)}, where...);
  }

  static constexpr bool unzips_bf16 = false;

  ROPEKIT_AVX512 static void negate(F32& r, const F32& a) {
    r.v = _mm512_xor_ps(a.v, _mm512_castsi512_ps(_mm512_set1_epi32(INT32_MIN)));
  }
  ROPEKIT_AVX512 static void negate(F64& r, const F64& a) {
    r.v = _mm512_xor_pd(a.v, _mm512_castsi512_pd(_mm512_set1_epi64(INT64_MIN)));
  }
  ROPEKIT_AVX512 static void fill(F32& r, float value) { r.v = _mm512_set1_ps(value); }
  ROPEKIT_AVX512 static void fill(F64& r, double value) { r.v = _mm512_set1_pd(value); }
  ROPEKIT_AVX512 static void mul(F32& r, const F32& a, const F32& b) { r.v = _mm512_mul_ps(a.v, b.v); }
  ROPEKIT_AVX512 static void mul(F64& r, const F64& a, const F64& b) { r.v = _mm512_mul_pd(a.v, b.v); }
  ROPEKIT_AVX512 static void mul_add(F32& r, const F32& a, const F32& b, const F32& c) {
    r.v = _mm512_fmadd_ps(a.v, b.v, c.v);
  }
  ROPEKIT_AVX512 static void mul_add(F64& r, const F64& a, const F64& b, const F64& c) {
    r.v = _mm512_fmadd_pd(a.v, b.v, c.v);
  }
  ROPEKIT_AVX512 static void mul_sub(F32& r, const F32& a, const F32& b, const F32& c) {
    r.v = _mm512_fnmadd_ps(a.v, b.v, c.v);
  }
  ROPEKIT_AVX512 static void mul_sub(F64& r, const F64& a, const F64& b, const F64& c) {
    r.v = _mm512_fnmadd_pd(a.v, b.v, c.v);
  }
  ROPEKIT_AVX512 static void root_of_ratio(F32& r, const F32& a, const F32& b) {
    r.v = _mm512_maskz_sqrt_ps(0xffff, _mm512_div_ps(a.v, b.v));
  }
  ROPEKIT_AVX512 static void root_of_ratio(F64& r, const F64& a, const F64& b) {
    r.v = _mm512_maskz_sqrt_pd(0xff, _mm512_div_pd(a.v, b.v));
  }
  ROPEKIT_AVX512 static void round(F64& r, const F64& a) {
    r.v = _mm512_maskz_roundscale_pd(0xff, a.v, _MM_FROUND_TO_NEAREST_INT);
  }
  ROPEKIT_AVX512 static float sum(const F32& a) {
    return Avx2::sum(Avx2::F32{_mm256_add_ps(_mm512_extractf32x8_ps(a.v, 0), _mm512_extractf32x8_ps(a.v, 1))});
  }
  ROPEKIT_AVX512 static double sum(const F64& a) {
    return Avx2::sum(Avx2::F64{
        _mm256_add_pd(_mm512_maskz_extractf64x4_pd(0xff, a.v, 0), _mm512_maskz_extractf64x4_pd(0xff, a.v, 1))});
  }

  ROPEKIT_AVX512 static void swap_pairs(F32& r, const F32& a) { r.v = _mm512_maskz_shuffle_ps(0xffff, a.v, a.v, 0xb1); }
  ROPEKIT_AVX512 static void swap_pairs(F64& r, const F64& a) { r.v = _mm512_maskz_shuffle_pd(0xff, a.v, a.v, 0x55); }
  ROPEKIT_AVX512 static void zip(F32& first, F32& second, const F32& a, const F32& b) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    first.v = _mm512_permutex2var_ps(a.v, low, b.v);
    second.v = _mm512_permutex2var_ps(a.v, _mm512_add_epi32(low, _mm512_set1_epi32(8)), b.v);
  }
  ROPEKIT_AVX512 static void zip(F64& first, F64& second, const F64& a, const F64& b) {
    first.v = _mm512_permutex2var_pd(a.v, _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), b.v);
    second.v = _mm512_permutex2var_pd(a.v, _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15), b.v);
  }
  ROPEKIT_AVX512 static void evens(F32& r, const F32& a, const F32& b) {
    r.v =
        _mm512_permutex2var_ps(a.v, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), b.v);
  }

 protected:
  struct Narrow {
    __m256i v;
  };
  struct Wide {
    __m512i v;
  };

  // One bit for every two bytes.
  static __mmask32 mask(int bytes) { return static_cast<__mmask32>((std::uint64_t{1} << (bytes >> 1)) - 1); }

  ROPEKIT_AVX512 static void load_bytes(Narrow& r, const Byte* from) {
    r.v = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  }
  ROPEKIT_AVX512 static void load_bytes(Wide& r, const Byte* from) { r.v = _mm512_loadu_si512(from); }
  ROPEKIT_AVX512 static void load_bytes(Narrow& r, const Byte* from, int bytes) {
    r.v = _mm256_maskz_loadu_epi16(static_cast<__mmask16>(mask(bytes)), from);
  }
  ROPEKIT_AVX512 static void load_bytes(Wide& r, const Byte* from, int bytes) {
    r.v = _mm512_maskz_loadu_epi16(mask(bytes), from);
  }
  ROPEKIT_AVX512 static void store_bytes(Byte* to, const Narrow& a) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), a.v);
  }
  ROPEKIT_AVX512 static void store_bytes(Byte* to, const Wide& a) { _mm512_storeu_si512(to, a.v); }
  ROPEKIT_AVX512 static void store_bytes(Byte* to, const Narrow& a, int bytes) {
    _mm256_mask_storeu_epi16(to, static_cast<__mmask16>(mask(bytes)), a.v);
  }
  ROPEKIT_AVX512 static void store_bytes(Byte* to, const Wide& a, int bytes) {
    _mm512_mask_storeu_epi16(to, mask(bytes), a.v);
  }
  ROPEKIT_AVX512 static void store_halves(const Wide& both, Byte* to) { store_bytes(to, both); }
  template <class... Count>
  ROPEKIT_AVX512 static void store_halves(const Wide& both, Byte* first, Byte* second, Count... counts) {
    store_bytes(first, Narrow{_mm512_extracti32x8_epi32(both.v, 0)}, 2 * counts.first...);
    store_bytes(second, Narrow{_mm512_extracti32x8_epi32(both.v, 1)}, 2 * counts.second...);
  }
};

// Entered only by jobs that store bf16. The instruction flushes subnormals to zero.
struct Avx512Bf16 : Avx512 {
  template <class Job>
  ROPEKIT_AVX512_BF16 ROPEKIT_FLATTEN static void enter(const Job& job) {
    job.template run<Avx512Bf16>();
  }

  template <class... Where>
  ROPEKIT_AVX512_BF16 static void store_bf16(const F32& a, const F32& b, Where... where) {
    const __m512bh rounded = _mm512_cvtne2ps_pbh(b.v, a.v);
    Wide both;
    std::memcpy(&both, &rounded, sizeof both);
    store_halves(both, where...);
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
#endif
