// The AVX2, FMA and F16C layer. portable.hpp describes the members.
#pragma once

#include "prefix.hpp"
#include "x86.hpp"

#ifdef ROPEKIT_X86
ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct Avx2 {
  struct F32 {
    __m256 v;
  };
  struct F64 {
    __m256d v;
  };

  template <class Job>
  ROPEKIT_AVX2 ROPEKIT_FLATTEN static void enter(const Job& job) {
    job.template run<Avx2>();
  }

  template <class T, class V, class... Count>
  ROPEKIT_AVX2 static void load(V& r, const Byte* from, Count... count) {
    std::conditional_t<sizeof(T) == 2, Narrow, Wide> raw;
    load_bytes(raw, from, count * static_cast<int>(sizeof(T))...);
    if constexpr (std::is_same_v<T, double>) {
      r.v = _mm256_castsi256_pd(raw.v);
    } else if constexpr (std::is_same_v<T, float>) {
      r.v = _mm256_castsi256_ps(raw.v);
    } else if constexpr (std::is_same_v<T, float16>) {
      r.v = _mm256_cvtph_ps(raw.v);
    } else {
      const __m256i to_upper_halves = _mm256_setr_epi32(0x01008080, 0x03028080, 0x05048080, 0x07068080, 0x09088080,
                                                        0x0b0a8080, 0x0d0c8080, 0x0f0e8080);
      r.v = _mm256_castsi256_ps(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(raw.v), to_upper_halves));
    }
    if constexpr (sizeof(T) > 2) ROPEKIT_KEEP_IN_REGISTER(r.v)
  }

  template <class T, class V, class... Count>
  ROPEKIT_AVX2 static void store(Byte* to, const V& a, Count... count) {
    std::conditional_t<sizeof(T) == (std::is_same_v<V, F64> ? 8 : 4), Wide, Narrow> raw;
    if constexpr (std::is_same_v<T, double>) {
      raw.v = _mm256_castpd_si256(a.v);
    } else if constexpr (std::is_same_v<V, F64>) {
      raw.v = _mm_castps_si128(_mm256_cvtpd_ps(a.v));
    } else if constexpr (std::is_same_v<T, float>) {
      raw.v = _mm256_castps_si256(a.v);
    } else {
      raw.v = _mm256_cvtps_ph(a.v, _MM_FROUND_TO_NEAREST_INT);
      ROPEKIT_KEEP_IN_REGISTER(raw.v)
    }
    store_bytes(to, raw, count * static_cast<int>(sizeof(T))...);
  }

  // Rounds sixteen values at once, as 16-bit halves.
  template <class... Where>
  ROPEKIT_AVX2 static void store_bf16(const F32& a, const F32& b, Where... where) {
    const __m256i apart =
        _mm256_setr_epi64x(0x0d0c090805040100, 0x0f0e0b0a07060302, 0x0d0c090805040100, 0x0f0e0b0a07060302);
    const __m256i x = _mm256_shuffle_epi8(_mm256_castps_si256(a.v), apart),
                  y = _mm256_shuffle_epi8(_mm256_castps_si256(b.v), apart);
    Wide both{_mm256_unpackhi_epi64(x, y)};
    round_halves(both, Wide{_mm256_unpacklo_epi64(x, y)});
    store_halves(Wide{_mm256_permute4x64_epi64(both.v, 0xd8)}, where...);
  }

  static constexpr bool unzips_bf16 = true;
  ROPEKIT_AVX2 static void load_unzipped(F32& even, F32& odd, const Byte* from) {
    Wide raw;
    load_bytes(raw, from);
    ROPEKIT_KEEP_IN_REGISTER(raw.v)
    even.v = _mm256_castsi256_ps(_mm256_slli_epi32(raw.v, 16));
    odd.v = _mm256_castsi256_ps(_mm256_and_si256(raw.v, _mm256_set1_epi32(-0x10000)));
  }
  ROPEKIT_AVX2 static void store_zipped(Byte* to, const F32& even, const F32& odd) {
    const __m256i x = _mm256_castps_si256(even.v), y = _mm256_castps_si256(odd.v);
    Wide both{_mm256_blend_epi16(_mm256_srli_epi32(x, 16), y, 0xaa)};
    round_halves(both, Wide{_mm256_blend_epi16(x, _mm256_slli_epi32(y, 16), 0xaa)});
    store_bytes(to, both);
  }
  ROPEKIT_AVX2 static void unzip(F32& first, F32& second) {
    const F32 a = first, b = second;
    evens(first, a, b);
    second.v = _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(_mm256_shuffle_ps(a.v, b.v, 0xdd)), 0xd8));
  }

  ROPEKIT_AVX2 static void negate(F32& r, const F32& a) {
    r.v = _mm256_xor_ps(a.v, _mm256_castsi256_ps(_mm256_set1_epi32(INT32_MIN)));
  }
  ROPEKIT_AVX2 static void negate(F64& r, const F64& a) {
    r.v = _mm256_xor_pd(a.v, _mm256_castsi256_pd(_mm256_set1_epi64x(INT64_MIN)));
  }
  ROPEKIT_AVX2 static void fill(F32& r, float value) { r.v = _mm256_set1_ps(value); }
  ROPEKIT_AVX2 static void fill(F64& r, double value) { r.v = _mm256_set1_pd(value); }
  ROPEKIT_AVX2 static void mul(F32& r, const F32& a, const F32& b) { r.v = _mm256_mul_ps(a.v, b.v); }
  ROPEKIT_AVX2 static void mul(F64& r, const F64& a, const F64& b) { r.v = _mm256_mul_pd(a.v, b.v); }
  ROPEKIT_AVX2 static void mul_add(F32& r, const F32& a, const F32& b, const F32& c) {
    r.v = _mm256_fmadd_ps(a.v, b.v, c.v);
  }
  ROPEKIT_AVX2 static void mul_add(F64& r, const F64& a, const F64& b, const F64& c) {
    r.v = _mm256_fmadd_pd(a.v, b.v, c.v);
  }
  ROPEKIT_AVX2 static void mul_sub(F32& r, const F32& a, const F32& b, const F32& c) {
    r.v = _mm256_fnmadd_ps(a.v, b.v, c.v);
  }
  ROPEKIT_AVX2 static void mul_sub(F64& r, const F64& a, const F64& b, const F64& c) {
    r.v = _mm256_fnmadd_pd(a.v, b.v, c.v);
  }
  ROPEKIT_AVX2 static void root_of_ratio(F32& r, const F32& a, const F32& b) {
    r.v = _mm256_sqrt_ps(_mm256_div_ps(a.v, b.v));
  }
  ROPEKIT_AVX2 static void root_of_ratio(F64& r, const F64& a, const F64& b) {
    r.v = _mm256_sqrt_pd(_mm256_div_pd(a.v, b.v));
  }
  ROPEKIT_AVX2 static void round(F64& r, const F64& a) { r.v = _mm256_round_pd(a.v, _MM_FROUND_TO_NEAREST_INT); }
  ROPEKIT_AVX2 static float sum(const F32& a) {
    const __m128 four = _mm_add_ps(_mm256_castps256_ps128(a.v), _mm256_extractf128_ps(a.v, 1));
    const __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
  }
  ROPEKIT_AVX2 static double sum(const F64& a) {
    const __m128d two = _mm_add_pd(_mm256_castpd256_pd128(a.v), _mm256_extractf128_pd(a.v, 1));
    return _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)));
  }

  ROPEKIT_AVX2 static void swap_pairs(F32& r, const F32& a) { r.v = _mm256_permute_ps(a.v, 0xb1); }
  ROPEKIT_AVX2 static void swap_pairs(F64& r, const F64& a) { r.v = _mm256_permute_pd(a.v, 0x5); }
  ROPEKIT_AVX2 static void zip(F32& first, F32& second, const F32& a, const F32& b) {
    const __m256 low = _mm256_unpacklo_ps(a.v, b.v), high = _mm256_unpackhi_ps(a.v, b.v);
    first.v = _mm256_permute2f128_ps(low, high, 0x20);
    second.v = _mm256_permute2f128_ps(low, high, 0x31);
  }
  ROPEKIT_AVX2 static void zip(F64& first, F64& second, const F64& a, const F64& b) {
    const __m256d low = _mm256_unpacklo_pd(a.v, b.v), high = _mm256_unpackhi_pd(a.v, b.v);
    first.v = _mm256_permute2f128_pd(low, high, 0x20);
    second.v = _mm256_permute2f128_pd(low, high, 0x31);
  }
  ROPEKIT_AVX2 static void evens(F32& r, const F32& a, const F32& b) {
    r.v = _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(_mm256_shuffle_ps(a.v, b.v, 0x88)), 0xd8));
  }

 private:
  struct Narrow {
    __m128i v;
  };
  struct Wide {
    __m256i v;
  };

  // Rounds the upper halves of sixteen floats by their lower halves.
  ROPEKIT_AVX2 static void round_halves(Wide& high, const Wide& low) {
    // Taking one from the low half of an even value sends its tie down.
    const __m256i even = _mm256_andnot_si256(high.v, _mm256_set1_epi16(1));
    const __m256i up = _mm256_srli_epi16(_mm256_subs_epu16(low.v, even), 15);
    // Saturation and the maximum keep the NaNs 0xffff and 0x7fff from wrapping.
    high.v = _mm256_max_epi16(_mm256_adds_epu16(high.v, up), high.v);
  }

  // Tails avoid VMASKMOV: it has no 16-bit form, and its store is very slow on Zen 1 to 3.
  ROPEKIT_AVX2 static void load_bytes(Narrow& r, const Byte* from) {
    r.v = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  }
  ROPEKIT_AVX2 static void load_bytes(Wide& r, const Byte* from) {
    r.v = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  }
  ROPEKIT_AVX2 static void load_bytes(Narrow& r, const Byte* from, int bytes) {
    r.v = _mm_set_epi64x(static_cast<long long>(read_word(from, bytes, 1)),
                         static_cast<long long>(read_word(from, bytes, 0)));
  }
  ROPEKIT_AVX2 static void load_bytes(Wide& r, const Byte* from, int bytes) {
    Narrow low, rest;
    const int whole = bytes >= 16 ? 16 : 0;
    load_bytes(rest, from + whole, bytes - whole);
    if (whole != 0) load_bytes(low, from);
    r.v = whole != 0 ? _mm256_set_m128i(rest.v, low.v) : _mm256_set_m128i(_mm_setzero_si128(), rest.v);
  }
  ROPEKIT_AVX2 static void store_bytes(Byte* to, const Narrow& a) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), a.v);
  }
  ROPEKIT_AVX2 static void store_bytes(Byte* to, const Wide& a) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), a.v);
#ifdef __GNUC__
    __asm__ volatile("" ::: "memory");  // Keeps stores in rising order, in which Zen merges unaligned ones.
#endif
  }
  ROPEKIT_AVX2 static void store_bytes(Byte* to, const Narrow& a, int bytes) {
    write_word(to, bytes, 0, static_cast<std::uint64_t>(_mm_cvtsi128_si64(a.v)));
    write_word(to, bytes, 1, static_cast<std::uint64_t>(_mm_extract_epi64(a.v, 1)));
  }
  ROPEKIT_AVX2 static void store_bytes(Byte* to, const Wide& a, int bytes) {
    const Narrow low{_mm256_castsi256_si128(a.v)}, high{_mm256_extracti128_si256(a.v, 1)};
    const int whole = bytes >= 16 ? 16 : 0;
    if (whole != 0) store_bytes(to, low);
    store_bytes(to + whole, Narrow{whole != 0 ? high.v : low.v}, bytes - whole);
  }
  ROPEKIT_AVX2 static void store_halves(const Wide& both, Byte* to) { store_bytes(to, both); }
  template <class... Count>
  ROPEKIT_AVX2 static void store_halves(const Wide& both, Byte* first, Byte* second, Count... counts) {
    store_bytes(first, Narrow{_mm256_castsi256_si128(both.v)}, 2 * counts.first...);
    store_bytes(second, Narrow{_mm256_extracti128_si256(both.v, 1)}, 2 * counts.second...);
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
#endif
