// The AVX2, FMA and F16C layer. portable.hpp describes the members.
#pragma once

#include "avx2_half.hpp"
#include "cpu.hpp"
#include "layer.hpp"
#include "x86.hpp"

#ifdef ROPEKIT_X86
ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct Avx2 {
  struct Floats {
    using Raw = __m256;
  };
  struct Doubles {
    using Raw = __m256d;
  };
  struct Integers {
    using Raw = __m256i;
  };
  using F32 = Vector<Floats>;
  using F64 = Vector<Doubles>;
  using I32 = Vector<Integers>;

  static constexpr Path path = Path::Avx2;
  static bool runs_here() { return host_features().avx2; }
  static constexpr Tuning tuning{sizeof(F32), {2048, 1024, true}, {2048, 4096}, 4, true, true, true};
  static constexpr Index registers = 16;
#ifdef ROPEKIT_VECTOR_TYPES
  using Narrower = Avx2Half;
#else
  using Narrower = Avx2;
#endif
  template <class T>
  using Storing = Avx2;

  template <class Job, class... Arguments>
  ROPEKIT_AVX2 ROPEKIT_FLATTEN static void enter(Arguments... arguments) {
    Job::template run<Avx2>(arguments...);
  }

  ROPEKIT_AVX2 static F32 load(As<float>, const Byte* from) {
    __m256 raw = _mm256_loadu_ps(reinterpret_cast<const float*>(from));
    ROPEKIT_KEEP_IN_REGISTER(raw);
    return raw;
  }
  ROPEKIT_AVX2 static F64 load(As<double>, const Byte* from) { return _mm256_castps_pd(load(As<float>{}, from).v); }
  ROPEKIT_AVX2 static F32 load(As<float16>, const Byte* from) { return _mm256_cvtph_ps(load_half(from)); }
  ROPEKIT_AVX2 static F32 load(As<bfloat16>, const Byte* from) {
    const __m256i to_upper_halves = _mm256_setr_epi32(0x01008080, 0x03028080, 0x05048080, 0x07068080, 0x09088080,
                                                      0x0b0a8080, 0x0d0c8080, 0x0f0e8080);
    return from_bits(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_half(from)), to_upper_halves));
  }
  ROPEKIT_AVX2 static I32 load(As<std::int8_t>, const Byte* from) {
    return _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(read<long long>(from)));
  }

  ROPEKIT_AVX2 static void store(As<float>, Byte* to, const F32& a) {
    _mm256_storeu_ps(reinterpret_cast<float*>(to), a.v);
    keep_store_order();
  }
  ROPEKIT_AVX2 static void store(As<double>, Byte* to, const F64& a) {
    store(As<float>{}, to, F32(_mm256_castpd_ps(a.v)));
  }
  ROPEKIT_AVX2 static void store(As<float>, Byte* to, const F64& a) {
    store_half(to, _mm_castps_si128(_mm256_cvtpd_ps(a.v)));
  }
  ROPEKIT_AVX2 static void store(As<float16>, Byte* to, const F32& a) {
    __m128i raw = _mm256_cvtps_ph(a.v, _MM_FROUND_TO_NEAREST_INT);
    ROPEKIT_KEEP_IN_REGISTER(raw);
    store_half(to, raw);
  }
  ROPEKIT_AVX2 static void store(As<bfloat16>, Byte* to, const F32& a) {
    store_half(to, _mm256_castsi256_si128(narrow(a, a).v));
  }
  ROPEKIT_AVX2 static void store_two(As<bfloat16>, Byte* to, const F32& a, const F32& b) {
    store(As<float>{}, to, from_bits(narrow(a, b)));
  }
  ROPEKIT_AVX2 static void store_zipped(As<bfloat16>, Byte* to, const F32& first, const F32& second) {
    const __m256i a = bits(first).v, b = bits(second).v;
    const I32 upper = _mm256_blend_epi16(_mm256_srli_epi32(a, 16), b, 0xaa);
    store(As<float>{}, to, from_bits(round_halves(upper, _mm256_blend_epi16(a, _mm256_slli_epi32(b, 16), 0xaa))));
  }
  ROPEKIT_AVX2 static void store(As<std::int8_t>, Byte* to, const I32& a) {
    const __m256i low_bytes = _mm256_shuffle_epi8(a.v, _mm256_set1_epi32(0x0c080400));
    const __m256i joined = _mm256_permutevar8x32_epi32(low_bytes, _mm256_setr_epi32(0, 4, 0, 4, 0, 4, 0, 4));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm256_castsi256_si128(joined));
  }

  ROPEKIT_AVX2 static F32 fill(float value) { return _mm256_set1_ps(value); }
  ROPEKIT_AVX2 static F64 fill(double value) { return _mm256_set1_pd(value); }
  ROPEKIT_AVX2 static I32 fill(std::int32_t value) { return _mm256_set1_epi32(value); }
  ROPEKIT_AVX2 static F32 fill(As<float16>, const Byte* from) {
    return _mm256_cvtph_ps(_mm_set1_epi16(read<short>(from)));
  }

  ROPEKIT_AVX2 static F32 add(const F32& a, const F32& b) { return _mm256_add_ps(a.v, b.v); }
  ROPEKIT_AVX2 static F64 add(const F64& a, const F64& b) { return _mm256_add_pd(a.v, b.v); }
  ROPEKIT_AVX2 static F32 mul(const F32& a, const F32& b) { return _mm256_mul_ps(a.v, b.v); }
  ROPEKIT_AVX2 static F64 mul(const F64& a, const F64& b) { return _mm256_mul_pd(a.v, b.v); }
  ROPEKIT_AVX2 static F32 div(const F32& a, const F32& b) { return _mm256_div_ps(a.v, b.v); }
  ROPEKIT_AVX2 static F64 div(const F64& a, const F64& b) { return _mm256_div_pd(a.v, b.v); }
  ROPEKIT_AVX2 static F32 root(const F32& a) { return _mm256_sqrt_ps(a.v); }
  ROPEKIT_AVX2 static F64 root(const F64& a) { return _mm256_sqrt_pd(a.v); }
  ROPEKIT_AVX2 static F32 mul_add(const F32& a, const F32& b, const F32& c) { return _mm256_fmadd_ps(a.v, b.v, c.v); }
  ROPEKIT_AVX2 static F64 mul_add(const F64& a, const F64& b, const F64& c) { return _mm256_fmadd_pd(a.v, b.v, c.v); }
  ROPEKIT_AVX2 static F32 mul_sub(const F32& a, const F32& b, const F32& c) { return _mm256_fnmadd_ps(a.v, b.v, c.v); }
  ROPEKIT_AVX2 static F64 mul_sub(const F64& a, const F64& b, const F64& c) { return _mm256_fnmadd_pd(a.v, b.v, c.v); }
  ROPEKIT_AVX2 static F64 lesser(const F64& a, const F64& b) { return _mm256_min_pd(a.v, b.v); }
  ROPEKIT_AVX2 static I32 lesser(const I32& a, const I32& b) { return _mm256_min_epi32(a.v, b.v); }
  ROPEKIT_AVX2 static F64 greater(const F64& a, const F64& b) { return _mm256_max_pd(a.v, b.v); }
  ROPEKIT_AVX2 static I32 greater(const I32& a, const I32& b) { return _mm256_max_epi32(a.v, b.v); }
  ROPEKIT_AVX2 static F64 round(const F64& a) { return _mm256_round_pd(a.v, _MM_FROUND_TO_NEAREST_INT); }
  ROPEKIT_AVX2 static F64 power_of_two(const F64& a) {
    return _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_castpd_si256(add(a, fill(0x1p52 + 1023)).v), 52));
  }

  ROPEKIT_AVX2 static I32 bits(const F32& a) { return _mm256_castps_si256(a.v); }
  ROPEKIT_AVX2 static F32 from_bits(const I32& a) { return _mm256_castsi256_ps(a.v); }
  ROPEKIT_AVX2 static F32 to_float(const I32& a) { return _mm256_cvtepi32_ps(a.v); }
  ROPEKIT_AVX2 static void quantise(Byte* to, const Byte* from, const F32& multiplier) {
    __m256 spread = multiplier.v;
    ROPEKIT_KEEP_IN_REGISTER(spread);  // Or GCC doubles one float and then needs a shuffle.
    const F32 doubler = add(F32(spread), F32(spread));
    const __m256i bytes = _mm256_packs_epi16(round_products(from, doubler).v, round_products(from + 64, doubler).v);
    const __m256i in_order = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    // Packing saturates a NaN, which arises only where the multiplier is 0.
    store(As<float>{}, to, from_bits(_mm256_sign_epi32(in_order, bits(doubler).v)));
  }
  ROPEKIT_AVX2 static I32 add(const I32& a, const I32& b) { return _mm256_add_epi32(a.v, b.v); }
  ROPEKIT_AVX2 static I32 bit_and(const I32& a, const I32& b) { return _mm256_and_si256(a.v, b.v); }
  ROPEKIT_AVX2 static I32 bit_or(const I32& a, const I32& b) { return _mm256_or_si256(a.v, b.v); }
  template <int Bits>
  ROPEKIT_AVX2 static I32 shift_left(const I32& a) {
    return _mm256_slli_epi32(a.v, Bits);
  }
  template <int Bits>
  ROPEKIT_AVX2 static I32 shift_right(const I32& a) {
    return _mm256_srai_epi32(a.v, Bits);
  }
  ROPEKIT_AVX2 static I32 if_less(const I32& a, const I32& b, const I32& then, const I32& otherwise) {
    return bits(_mm256_blendv_ps(from_bits(otherwise).v, from_bits(then).v, from_bits(_mm256_cmpgt_epi32(b.v, a.v)).v));
  }

  // These shuffles stay within each 16-byte half, which leaves the middle two quarters of a vector swapped.
  ROPEKIT_AVX2 static Two<F32> unzip(const F32& a, const F32& b) {
    return {_mm256_shuffle_ps(a.v, b.v, 0x88), _mm256_shuffle_ps(a.v, b.v, 0xdd)};
  }
  ROPEKIT_AVX2 static Two<F32> zip(const F32& a, const F32& b) {
    return {_mm256_unpacklo_ps(a.v, b.v), _mm256_unpackhi_ps(a.v, b.v)};
  }
  ROPEKIT_AVX2 static Two<F64> unzip(const F64& a, const F64& b) {
    return {_mm256_unpacklo_pd(a.v, b.v), _mm256_unpackhi_pd(a.v, b.v)};
  }
  ROPEKIT_AVX2 static Two<F64> zip(const F64& a, const F64& b) { return unzip(a, b); }
  ROPEKIT_AVX2 static Two<F32> unzip_groups(const F32& a, const F32& b) {
    return {_mm256_permute2f128_ps(a.v, b.v, 0x20), _mm256_permute2f128_ps(a.v, b.v, 0x31)};
  }
  ROPEKIT_AVX2 static Two<F64> unzip_groups(const F64& a, const F64& b) {
    return {_mm256_permute2f128_pd(a.v, b.v, 0x20), _mm256_permute2f128_pd(a.v, b.v, 0x31)};
  }
  template <bool ToNatural>
  ROPEKIT_AVX2 static F64 reorder(const F64& a) {
    return _mm256_permute4x64_pd(a.v, 0xd8);
  }
  template <bool ToNatural>
  ROPEKIT_AVX2 static F32 reorder(const F32& a) {
    return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(a.v), 0xd8));
  }

 private:
  // Sixteen bytes are passed alike under every instruction set, so they need no wrapper.
  ROPEKIT_AVX2 static __m128i load_half(const Byte* from) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  }
  ROPEKIT_AVX2 static void store_half(Byte* to, const __m128i& a) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), a);
  }

  // Sixteen floats times half of `doubler`, rounded away from zero to int16, in the order of a pack. Twice the product
  // is cut towards zero and multiplied by a little over a half, which sends its ties outwards.
  ROPEKIT_AVX2 static I32 round_products(const Byte* from, const F32& doubler) {
    const __m256i low = _mm256_cvttps_epi32(mul(load(As<float>{}, from), doubler).v);
    const __m256i high = _mm256_cvttps_epi32(mul(load(As<float>{}, from + 32), doubler).v);
    return _mm256_mulhrs_epi16(_mm256_packs_epi32(low, high), _mm256_set1_epi16(0x4001));
  }

  // Sixteen floats as bf16, in order.
  ROPEKIT_AVX2 static I32 narrow(const F32& a, const F32& b) {
    const __m256i apart =
        _mm256_setr_epi64x(0x0d0c090805040100, 0x0f0e0b0a07060302, 0x0d0c090805040100, 0x0f0e0b0a07060302);
    const __m256i x = _mm256_shuffle_epi8(bits(a).v, apart), y = _mm256_shuffle_epi8(bits(b).v, apart);
    return _mm256_permute4x64_epi64(round_halves(_mm256_unpackhi_epi64(x, y), _mm256_unpacklo_epi64(x, y)).v, 0xd8);
  }

  // Rounds the upper halves of sixteen floats by their lower halves.
  ROPEKIT_AVX2 static I32 round_halves(const I32& upper, const I32& lower) {
    // Taking one from the lower half of an even value sends its tie down.
    const __m256i even = _mm256_andnot_si256(upper.v, _mm256_set1_epi16(1));
    const __m256i up = _mm256_srli_epi16(_mm256_subs_epu16(lower.v, even), 15);
    // Saturation and the maximum keep the NaNs 0xffff and 0x7fff from wrapping.
    return _mm256_max_epi16(_mm256_adds_epu16(upper.v, up), upper.v);
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
#endif
