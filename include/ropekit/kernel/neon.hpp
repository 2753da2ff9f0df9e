// The AArch64 NEON layer. portable.hpp describes the members.
#pragma once

#include "prefix.hpp"

#ifdef ROPEKIT_NEON
#include <arm_neon.h>

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct Neon {
  struct F32 {
    float32x4_t v;
  };
  struct F64 {
    float64x2_t v;
  };

  template <class Job>
  ROPEKIT_FLATTEN static void enter(const Job& job) {
    job.template run<Neon>();
  }

  template <class T, class V, class... Count>
  static void load(V& r, const Byte* from, Count... count) {
    std::conditional_t<sizeof(T) == 2, Narrow, Wide> raw;
    load_bytes(raw, from, count * static_cast<int>(sizeof(T))...);
    if constexpr (std::is_same_v<T, double>) {
      r.v = vreinterpretq_f64_u8(raw.v);
    } else if constexpr (std::is_same_v<T, float>) {
      r.v = vreinterpretq_f32_u8(raw.v);
    } else if constexpr (std::is_same_v<T, float16>) {
      r.v = vcvt_f32_f16(vreinterpret_f16_u8(raw.v));
    } else {
      r.v = vreinterpretq_f32_u32(vshll_n_u16(vreinterpret_u16_u8(raw.v), 16));
    }
  }

  template <class T, class V, class... Count>
  static void store(Byte* to, const V& a, Count... count) {
    std::conditional_t<sizeof(T) == (std::is_same_v<V, F64> ? 8 : 4), Wide, Narrow> raw;
    if constexpr (std::is_same_v<T, double>) {
      raw.v = vreinterpretq_u8_f64(a.v);
    } else if constexpr (std::is_same_v<V, F64>) {
      raw.v = vreinterpret_u8_f32(vcvt_f32_f64(a.v));
    } else if constexpr (std::is_same_v<T, float>) {
      raw.v = vreinterpretq_u8_f32(a.v);
    } else {
      raw.v = vreinterpret_u8_f16(vcvt_f16_f32(a.v));
    }
    store_bytes(to, raw, count * static_cast<int>(sizeof(T))...);
  }

  // Rounds as the AVX2 layer does.
  template <class... Where>
  static void store_bf16(const F32& a, const F32& b, Where... where) {
    const uint16x8_t x = vreinterpretq_u16_f32(a.v), y = vreinterpretq_u16_f32(b.v);
    const uint16x8_t low = vuzp1q_u16(x, y), high = vuzp2q_u16(x, y);
    const uint16x8_t up = vshrq_n_u16(vqsubq_u16(low, vbicq_u16(vdupq_n_u16(1), high)), 15);
    const uint8x16_t both =
        vreinterpretq_u8_s16(vmaxq_s16(vreinterpretq_s16_u16(vqaddq_u16(high, up)), vreinterpretq_s16_u16(high)));
    store_halves(Wide{both}, where...);
  }

  static constexpr bool unzips_bf16 = false;

  static void negate(F32& r, const F32& a) { r.v = vnegq_f32(a.v); }
  static void negate(F64& r, const F64& a) { r.v = vnegq_f64(a.v); }
  static void fill(F32& r, float value) { r.v = vdupq_n_f32(value); }
  static void fill(F64& r, double value) { r.v = vdupq_n_f64(value); }
  static void mul(F32& r, const F32& a, const F32& b) { r.v = vmulq_f32(a.v, b.v); }
  static void mul(F64& r, const F64& a, const F64& b) { r.v = vmulq_f64(a.v, b.v); }
  static void mul_add(F32& r, const F32& a, const F32& b, const F32& c) { r.v = vfmaq_f32(c.v, a.v, b.v); }
  static void mul_add(F64& r, const F64& a, const F64& b, const F64& c) { r.v = vfmaq_f64(c.v, a.v, b.v); }
  static void mul_sub(F32& r, const F32& a, const F32& b, const F32& c) { r.v = vfmsq_f32(c.v, a.v, b.v); }
  static void mul_sub(F64& r, const F64& a, const F64& b, const F64& c) { r.v = vfmsq_f64(c.v, a.v, b.v); }
  static void root_of_ratio(F32& r, const F32& a, const F32& b) { r.v = vsqrtq_f32(vdivq_f32(a.v, b.v)); }
  static void root_of_ratio(F64& r, const F64& a, const F64& b) { r.v = vsqrtq_f64(vdivq_f64(a.v, b.v)); }
  static void round(F64& r, const F64& a) { r.v = vrndnq_f64(a.v); }
  static float sum(const F32& a) { return vaddv_f32(vadd_f32(vget_low_f32(a.v), vget_high_f32(a.v))); }
  static double sum(const F64& a) { return vaddvq_f64(a.v); }

  static void swap_pairs(F32& r, const F32& a) { r.v = vrev64q_f32(a.v); }
  static void swap_pairs(F64& r, const F64& a) { r.v = vextq_f64(a.v, a.v, 1); }
  static void zip(F32& first, F32& second, const F32& a, const F32& b) {
    first.v = vzip1q_f32(a.v, b.v);
    second.v = vzip2q_f32(a.v, b.v);
  }
  static void zip(F64& first, F64& second, const F64& a, const F64& b) {
    first.v = vzip1q_f64(a.v, b.v);
    second.v = vzip2q_f64(a.v, b.v);
  }
  static void evens(F32& r, const F32& a, const F32& b) { r.v = vuzp1q_f32(a.v, b.v); }

 private:
  struct Narrow {
    uint8x8_t v;
  };
  struct Wide {
    uint8x16_t v;
  };

  static void load_bytes(Narrow& r, const Byte* from) { r.v = vld1_u8(from); }
  static void load_bytes(Wide& r, const Byte* from) { r.v = vld1q_u8(from); }
  static void load_bytes(Narrow& r, const Byte* from, int bytes) { r.v = vcreate_u8(read_word(from, bytes, 0)); }
  static void load_bytes(Wide& r, const Byte* from, int bytes) {
    r.v = vcombine_u8(vcreate_u8(read_word(from, bytes, 0)), vcreate_u8(read_word(from, bytes, 1)));
  }
  static void store_bytes(Byte* to, const Narrow& a) { vst1_u8(to, a.v); }
  static void store_bytes(Byte* to, const Wide& a) { vst1q_u8(to, a.v); }
  static void store_bytes(Byte* to, const Narrow& a, int bytes) {
    write_word(to, bytes, 0, vget_lane_u64(vreinterpret_u64_u8(a.v), 0));
  }
  static void store_bytes(Byte* to, const Wide& a, int bytes) {
    write_word(to, bytes, 0, vgetq_lane_u64(vreinterpretq_u64_u8(a.v), 0));
    write_word(to, bytes, 1, vgetq_lane_u64(vreinterpretq_u64_u8(a.v), 1));
  }
  static void store_halves(const Wide& both, Byte* to) { store_bytes(to, both); }
  template <class... Count>
  static void store_halves(const Wide& both, Byte* first, Byte* second, Count... counts) {
    store_bytes(first, Narrow{vget_low_u8(both.v)}, 2 * counts.first...);
    store_bytes(second, Narrow{vget_high_u8(both.v)}, 2 * counts.second...);
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
#endif
