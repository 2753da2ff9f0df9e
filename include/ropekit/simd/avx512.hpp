// The AVX-512 layer, without and with the bf16 instructions. portable.hpp describes the members.
#pragma once

#include "avx2.hpp"

#ifdef ROPEKIT_X86
ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Zero-masking forms with a full mask stand in for plain intrinsics inside which GCC 12 warns. They compile alike.
struct Avx512 {
  struct Floats {
    using Raw = __m512;
  };
  struct Doubles {
    using Raw = __m512d;
  };
  struct Integers {
    using Raw = __m512i;
  };
  using F32 = Vector<Floats>;
  using F64 = Vector<Doubles>;
  using I32 = Vector<Integers>;

  static constexpr Path path = Path::Avx512;
  static bool runs_here() { return host_features().avx512; }
  static constexpr Tuning tuning{sizeof(F32), {1024, 2048}, {512, 8192}};
  static constexpr Index registers = 32;
  using Narrower = Avx2;
  template <class T>
  using Storing = Avx512;

  template <class Job, class... Arguments>
  ROPEKIT_AVX512 ROPEKIT_FLATTEN static void enter(Arguments... arguments) {
    Job::template run<Avx512>(arguments...);
  }

  ROPEKIT_AVX512 static F32 load(As<float>, const Byte* from) {
    __m512 raw = _mm512_loadu_ps(from);
    ROPEKIT_KEEP_IN_REGISTER(raw);
    return raw;
  }
  ROPEKIT_AVX512 static F64 load(As<double>, const Byte* from) { return _mm512_castps_pd(load(As<float>{}, from).v); }
  ROPEKIT_AVX512 static F32 load(As<float16>, const Byte* from) {
    return _mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
  }
  ROPEKIT_AVX512 static F32 load(As<bfloat16>, const Byte* from) {
    __m512i to_upper_halves = shift_left<16>(_mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)).v;
    ROPEKIT_KEEP_IN_REGISTER(to_upper_halves);  // Or Clang turns one permutation into two instructions.
    const __m512i raw =
        _mm512_inserti32x8(_mm512_setzero_si512(), _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)), 0);
    return from_bits(_mm512_maskz_permutexvar_epi16(opaque(0xaaaaaaaa), to_upper_halves, raw));
  }
  ROPEKIT_AVX512 static I32 load(As<std::int8_t>, const Byte* from) {
    return _mm512_maskz_cvtepi8_epi32(0xffff, _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }

  ROPEKIT_AVX512 static void store(As<float>, Byte* to, const F32& a) {
    _mm512_storeu_ps(to, a.v);
    keep_store_order();
  }
  ROPEKIT_AVX512 static void store(As<double>, Byte* to, const F64& a) {
    store(As<float>{}, to, F32(_mm512_castpd_ps(a.v)));
  }
  ROPEKIT_AVX512 static void store(As<float>, Byte* to, const F64& a) {
    _mm256_storeu_ps(reinterpret_cast<float*>(to), _mm512_maskz_cvtpd_ps(0xff, a.v));
  }
  ROPEKIT_AVX512 static void store(As<float16>, Byte* to, const F32& a) {
    __m256i raw = _mm512_maskz_cvtps_ph(0xffff, a.v, _MM_FROUND_TO_NEAREST_INT);
    ROPEKIT_KEEP_IN_REGISTER(raw);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), raw);
  }
  ROPEKIT_AVX512 static void store(As<bfloat16>, Byte* to, const F32& a) { store_low_half(to, narrow(a, a)); }
  ROPEKIT_AVX512 static void store_two(As<bfloat16>, Byte* to, const F32& a, const F32& b) {
    _mm512_storeu_si512(to, narrow(a, b).v);
  }
  ROPEKIT_AVX512 static void store_zipped(As<bfloat16>, Byte* to, const F32& first, const F32& second) {
    const __m512i a = bits(first).v, b = bits(second).v;
    const I32 upper = _mm512_mask_blend_epi16(0xaaaaaaaa, shift_right<16>(a).v, b);
    _mm512_storeu_si512(to, round_halves(upper, _mm512_mask_blend_epi16(0xaaaaaaaa, a, shift_left<16>(b).v)).v);
  }
  ROPEKIT_AVX512 static void store(As<std::int8_t>, Byte* to, const I32& a) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_maskz_cvtepi32_epi8(0xffff, a.v));
  }

  ROPEKIT_AVX512 static F32 fill(float value) { return _mm512_set1_ps(value); }
  ROPEKIT_AVX512 static F64 fill(double value) { return _mm512_set1_pd(value); }
  ROPEKIT_AVX512 static I32 fill(std::int32_t value) { return _mm512_set1_epi32(value); }
  ROPEKIT_AVX512 static F32 fill(As<float16>, const Byte* from) {
    return _mm512_maskz_cvtph_ps(0xffff, _mm256_set1_epi16(read<short>(from)));
  }

  ROPEKIT_AVX512 static F32 add(const F32& a, const F32& b) { return _mm512_add_ps(a.v, b.v); }
  ROPEKIT_AVX512 static F64 add(const F64& a, const F64& b) { return _mm512_add_pd(a.v, b.v); }
  ROPEKIT_AVX512 static F32 mul(const F32& a, const F32& b) { return _mm512_mul_ps(a.v, b.v); }
  ROPEKIT_AVX512 static F64 mul(const F64& a, const F64& b) { return _mm512_mul_pd(a.v, b.v); }
  ROPEKIT_AVX512 static F32 div(const F32& a, const F32& b) { return _mm512_div_ps(a.v, b.v); }
  ROPEKIT_AVX512 static F64 div(const F64& a, const F64& b) { return _mm512_div_pd(a.v, b.v); }
  ROPEKIT_AVX512 static F32 root(const F32& a) { return _mm512_maskz_sqrt_ps(0xffff, a.v); }
  ROPEKIT_AVX512 static F64 root(const F64& a) { return _mm512_maskz_sqrt_pd(0xff, a.v); }
  ROPEKIT_AVX512 static F32 mul_add(const F32& a, const F32& b, const F32& c) { return _mm512_fmadd_ps(a.v, b.v, c.v); }
  ROPEKIT_AVX512 static F64 mul_add(const F64& a, const F64& b, const F64& c) { return _mm512_fmadd_pd(a.v, b.v, c.v); }
  ROPEKIT_AVX512 static F32 mul_sub(const F32& a, const F32& b, const F32& c) {
    return _mm512_fnmadd_ps(a.v, b.v, c.v);
  }
  ROPEKIT_AVX512 static F64 mul_sub(const F64& a, const F64& b, const F64& c) {
    return _mm512_fnmadd_pd(a.v, b.v, c.v);
  }
  ROPEKIT_AVX512 static F64 lesser(const F64& a, const F64& b) { return _mm512_maskz_min_pd(0xff, a.v, b.v); }
  ROPEKIT_AVX512 static I32 lesser(const I32& a, const I32& b) { return _mm512_maskz_min_epi32(0xffff, a.v, b.v); }
  ROPEKIT_AVX512 static F64 greater(const F64& a, const F64& b) { return _mm512_maskz_max_pd(0xff, a.v, b.v); }
  ROPEKIT_AVX512 static I32 greater(const I32& a, const I32& b) { return _mm512_maskz_max_epi32(0xffff, a.v, b.v); }
  ROPEKIT_AVX512 static F64 round(const F64& a) {
    return _mm512_maskz_roundscale_pd(0xff, a.v, _MM_FROUND_TO_NEAREST_INT);
  }
  ROPEKIT_AVX512 static F64 power_of_two(const F64& a) { return _mm512_maskz_scalef_pd(0xff, fill(1.0).v, a.v); }

  ROPEKIT_AVX512 static I32 bits(const F32& a) { return _mm512_castps_si512(a.v); }
  ROPEKIT_AVX512 static F32 from_bits(const I32& a) { return _mm512_castsi512_ps(a.v); }
  ROPEKIT_AVX512 static F32 to_float(const I32& a) { return _mm512_maskz_cvtepi32_ps(0xffff, a.v); }
  // Setting the lowest bit moves a tie away from zero, and takes no other value across one.
  ROPEKIT_AVX512 static I32 round_away(const F32& a) {
    const F32 nudged = from_bits(bit_or(bits(a), fill(1)));
    return _mm512_maskz_cvt_roundps_epi32(__mmask16{0xffff}, nudged.v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  }
  ROPEKIT_AVX512 static I32 add(const I32& a, const I32& b) { return _mm512_add_epi32(a.v, b.v); }
  ROPEKIT_AVX512 static I32 bit_and(const I32& a, const I32& b) { return _mm512_and_si512(a.v, b.v); }
  ROPEKIT_AVX512 static I32 bit_or(const I32& a, const I32& b) { return _mm512_or_si512(a.v, b.v); }
  template <int Bits>
  ROPEKIT_AVX512 static I32 shift_left(const I32& a) {
    return _mm512_maskz_slli_epi32(0xffff, a.v, Bits);
  }
  template <int Bits>
  ROPEKIT_AVX512 static I32 shift_right(const I32& a) {
    return _mm512_maskz_srai_epi32(0xffff, a.v, Bits);
  }
  ROPEKIT_AVX512 static I32 if_less(const I32& a, const I32& b, const I32& then, const I32& otherwise) {
    return _mm512_mask_blend_epi32(_mm512_cmplt_epi32_mask(a.v, b.v), otherwise.v, then.v);
  }

  // Shuffles within each 16 bytes are twice as quick as those across them. They leave the eighths of a vector in the
  // order 0 4 1 5 2 6 3 7.
  ROPEKIT_AVX512 static Two<F32> unzip(const F32& a, const F32& b) {
    return {_mm512_maskz_shuffle_ps(0xffff, a.v, b.v, 0x88), _mm512_maskz_shuffle_ps(0xffff, a.v, b.v, 0xdd)};
  }
  ROPEKIT_AVX512 static Two<F32> zip(const F32& a, const F32& b) {
    return {_mm512_maskz_unpacklo_ps(0xffff, a.v, b.v), _mm512_maskz_unpackhi_ps(0xffff, a.v, b.v)};
  }
  ROPEKIT_AVX512 static Two<F64> unzip(const F64& a, const F64& b) {
    return {_mm512_maskz_unpacklo_pd(0xff, a.v, b.v), _mm512_maskz_unpackhi_pd(0xff, a.v, b.v)};
  }
  ROPEKIT_AVX512 static Two<F64> zip(const F64& a, const F64& b) { return unzip(a, b); }
  ROPEKIT_AVX512 static Two<F32> unzip_groups(const F32& a, const F32& b) {
    return {_mm512_maskz_shuffle_f32x4(0xffff, a.v, b.v, 0x88), _mm512_maskz_shuffle_f32x4(0xffff, a.v, b.v, 0xdd)};
  }
  ROPEKIT_AVX512 static Two<F64> unzip_groups(const F64& a, const F64& b) {
    return {_mm512_maskz_shuffle_f64x2(0xff, a.v, b.v, 0x88), _mm512_maskz_shuffle_f64x2(0xff, a.v, b.v, 0xdd)};
  }
  ROPEKIT_AVX512 static F32 swap_pairs(const F32& a) { return _mm512_maskz_permute_ps(0xffff, a.v, 0xb1); }
  ROPEKIT_AVX512 static Two<F32> zip_natural(const F32& a, const F32& b) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    return {_mm512_permutex2var_ps(a.v, low, b.v), _mm512_permutex2var_ps(a.v, high, b.v)};
  }
  template <bool ToNatural>
  ROPEKIT_AVX512 static F64 reorder(const F64& a) {
    return _mm512_maskz_permutexvar_pd(
        0xff, ToNatural ? _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7) : _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), a.v);
  }
  template <bool ToNatural>
  ROPEKIT_AVX512 static F32 reorder(const F32& a) {
    return _mm512_castpd_ps(reorder<ToNatural>(F64(_mm512_castps_pd(a.v))).v);
  }

 protected:
  ROPEKIT_AVX512 static void store_low_half(Byte* to, const I32& a) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_extracti32x8_epi32(a.v, 0));
  }

 private:
  // These two do as Avx2's, which have the explanation.
  ROPEKIT_AVX512 static I32 narrow(const F32& a, const F32& b) {
    const __m512i apart =
        _mm512_set4_epi64(0x0f0e0b0a07060302, 0x0d0c090805040100, 0x0f0e0b0a07060302, 0x0d0c090805040100);
    Two<F64> halves = unzip(F64(_mm512_castsi512_pd(_mm512_shuffle_epi8(bits(a).v, apart))),
                            F64(_mm512_castsi512_pd(_mm512_shuffle_epi8(bits(b).v, apart))));
    return bits(reorder<true>(
        from_bits(round_halves(_mm512_castpd_si512(halves.second.v), _mm512_castpd_si512(halves.first.v)))));
  }
  ROPEKIT_AVX512 static I32 round_halves(const I32& upper, const I32& lower) {
    const __m512i even = _mm512_maskz_andnot_epi32(0xffff, upper.v, _mm512_set1_epi16(1));
    const __m512i up = _mm512_srli_epi16(_mm512_subs_epu16(lower.v, even), 15);
    return _mm512_max_epi16(_mm512_adds_epu16(upper.v, up), upper.v);
  }
};

// The instruction flushes subnormal results to zero.
struct Avx512Bf16 : Avx512 {
  static constexpr Path path = Path::Avx512Bf16;
  static bool runs_here() { return host_features().avx512_bf16; }
  template <class T>
  using Storing = std::conditional_t<std::is_same_v<T, bfloat16>, Avx512Bf16, Avx512>;

  template <class Job, class... Arguments>
  ROPEKIT_AVX512_BF16 ROPEKIT_FLATTEN static void enter(Arguments... arguments) {
    Job::template run<Avx512Bf16>(arguments...);
  }

  // Not a using-declaration: GCC would take the two forms for bf16 as versions of one function.
  template <class T, class V>
  ROPEKIT_AVX512_BF16 static void store(As<T> type, Byte* to, const V& a) {
    Avx512::store(type, to, a);
  }
  ROPEKIT_AVX512_BF16 static void store(As<bfloat16>, Byte* to, const F32& a) { store_low_half(to, narrow(a, a)); }
  ROPEKIT_AVX512_BF16 static void store_two(As<bfloat16>, Byte* to, const F32& a, const F32& b) {
    _mm512_storeu_si512(to, narrow(a, b).v);
  }
  ROPEKIT_AVX512_BF16 static void store_zipped(As<bfloat16>, Byte* to, const F32& first, const F32& second) {
    const __m512i zipped =
        _mm512_setr_epi32(0x100000, 0x110001, 0x120002, 0x130003, 0x140004, 0x150005, 0x160006, 0x170007, 0x180008,
                          0x190009, 0x1a000a, 0x1b000b, 0x1c000c, 0x1d000d, 0x1e000e, 0x1f000f);
    _mm512_storeu_si512(to, _mm512_permutexvar_epi16(zipped, narrow(first, second).v));
  }

 private:
  ROPEKIT_AVX512_BF16 static I32 narrow(const F32& a, const F32& b) {
    const __m512bh halves = _mm512_cvtne2ps_pbh(b.v, a.v);
    __m512i raw;
    std::memcpy(&raw, &halves, sizeof raw);
    return raw;
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
#endif
