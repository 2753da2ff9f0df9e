// The AArch64 NEON layer, without and with the bf16 instructions. portable.hpp describes the members.
#pragma once

#include "cpu.hpp"
#include "layer.hpp"

#ifdef ROPEKIT_NEON
#include <arm_neon.h>

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct Neon {
  struct Floats {
    using Raw = float32x4_t;
  };
  struct Doubles {
    using Raw = float64x2_t;
  };
  struct Integers {
    using Raw = int32x4_t;
  };
  using F32 = Vector<Floats>;
  using F64 = Vector<Doubles>;
  using I32 = Vector<Integers>;

  static constexpr Path path = Path::Neon;
  static bool runs_here() { return true; }
  // A head takes four times the instructions that it does with AVX-512, which leaves the processor's own prefetcher
  // time to keep up and makes a shared row worth more.
  static constexpr Tuning tuning{sizeof(F32), {4096, 0}, {2048, 0}};
  static constexpr Index registers = 32;
  using Narrower = Neon;
  template <class T>
  using Storing = Neon;

  template <class Job, class... Arguments>
  ROPEKIT_FLATTEN static void enter(Arguments... arguments) {
    Job::template run<Neon>(arguments...);
  }

  static F32 load(As<float>, const Byte* from) { return vreinterpretq_f32_u8(vld1q_u8(from)); }
  static F64 load(As<double>, const Byte* from) { return vreinterpretq_f64_u8(vld1q_u8(from)); }
  static F32 load(As<float16>, const Byte* from) { return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from))); }
  static F32 load(As<bfloat16>, const Byte* from) {
    return vreinterpretq_f32_u32(vshll_n_u16(vreinterpret_u16_u8(vld1_u8(from)), 16));
  }
  static I32 load(As<std::int8_t>, const Byte* from) {
    return vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(read<std::uint32_t>(from)))));
  }
  static Two<F32> load_two(As<float16>, const Byte* from) {
    const float16x8_t raw = vreinterpretq_f16_u8(vld1q_u8(from));
    return {vcvt_f32_f16(vget_low_f16(raw)), vcvt_high_f32_f16(raw)};
  }
  static Two<F32> load_two(As<bfloat16>, const Byte* from) {
    const uint16x8_t raw = vreinterpretq_u16_u8(vld1q_u8(from)), zero = vdupq_n_u16(0);
    return {vreinterpretq_f32_u16(vzip1q_u16(zero, raw)), vreinterpretq_f32_u16(vzip2q_u16(zero, raw))};
  }

  static Two<F32> load_unzipped(As<float>, const Byte* from) {
    const float32x4x2_t raw = vld2q_f32(reinterpret_cast<const float*>(from));
    return {raw.val[0], raw.val[1]};
  }
  static Two<F32> load_unzipped(As<float16>, const Byte* from) {
    const uint16x4x2_t raw = vld2_u16(reinterpret_cast<const std::uint16_t*>(from));
    return {vcvt_f32_f16(vreinterpret_f16_u16(raw.val[0])), vcvt_f32_f16(vreinterpret_f16_u16(raw.val[1]))};
  }

  static void store_zipped(As<float>, Byte* to, const F32& first, const F32& second) {
    const float32x4x2_t raw{{first.v, second.v}};
    vst2q_f32(reinterpret_cast<float*>(to), raw);
  }
  static void store_zipped(As<float16>, Byte* to, const F32& first, const F32& second) {
    const uint16x4x2_t raw{{vreinterpret_u16_f16(vcvt_f16_f32(first.v)), vreinterpret_u16_f16(vcvt_f16_f32(second.v))}};
    vst2_u16(reinterpret_cast<std::uint16_t*>(to), raw);
  }
  static void store(As<float>, Byte* to, const F32& a) { vst1q_u8(to, vreinterpretq_u8_f32(a.v)); }
  static void store(As<double>, Byte* to, const F64& a) { vst1q_u8(to, vreinterpretq_u8_f64(a.v)); }
  static void store(As<float>, Byte* to, const F64& a) { vst1_u8(to, vreinterpret_u8_f32(vcvt_f32_f64(a.v))); }
  static void store(As<float16>, Byte* to, const F32& a) { vst1_u8(to, vreinterpret_u8_f16(vcvt_f16_f32(a.v))); }
  static void store(As<bfloat16>, Byte* to, const F32& a) { vst1_u8(to, vget_low_u8(narrow(a, a))); }
  static void store_two(As<float16>, Byte* to, const F32& a, const F32& b) {
    vst1q_u8(to, vreinterpretq_u8_f16(vcvt_high_f16_f32(vcvt_f16_f32(a.v), b.v)));
  }
  static void store_two(As<bfloat16>, Byte* to, const F32& a, const F32& b) { vst1q_u8(to, narrow(a, b)); }
  static void store_zipped(As<bfloat16>, Byte* to, const F32& first, const F32& second) {
    const uint16x8_t a = vreinterpretq_u16_f32(first.v), b = vreinterpretq_u16_f32(second.v);
    vst1q_u8(to, round_halves(vtrn2q_u16(a, b), vtrn1q_u16(a, b)));
  }
  static void store(As<std::int8_t>, Byte* to, const I32& a) {
    const uint8x8_t low_bytes = vqtbl1_u8(vreinterpretq_u8_s32(a.v), vcreate_u8(0x0c080400));
    write(to, vget_lane_u32(vreinterpret_u32_u8(low_bytes), 0));
  }

  static F32 fill(float value) { return vdupq_n_f32(value); }
  static F64 fill(double value) { return vdupq_n_f64(value); }
  static I32 fill(std::int32_t value) { return vdupq_n_s32(value); }
  static F32 fill(As<float16>, const Byte* from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(read<std::uint16_t>(from))));
  }

  static F32 add(const F32& a, const F32& b) { return vaddq_f32(a.v, b.v); }
  static F64 add(const F64& a, const F64& b) { return vaddq_f64(a.v, b.v); }
  static F32 mul(const F32& a, const F32& b) { return vmulq_f32(a.v, b.v); }
  static F64 mul(const F64& a, const F64& b) { return vmulq_f64(a.v, b.v); }
  static F32 div(const F32& a, const F32& b) { return vdivq_f32(a.v, b.v); }
  static F64 div(const F64& a, const F64& b) { return vdivq_f64(a.v, b.v); }
  static F32 root(const F32& a) { return vsqrtq_f32(a.v); }
  static F64 root(const F64& a) { return vsqrtq_f64(a.v); }
  static F32 mul_add(const F32& a, const F32& b, const F32& c) { return vfmaq_f32(c.v, a.v, b.v); }
  static F64 mul_add(const F64& a, const F64& b, const F64& c) { return vfmaq_f64(c.v, a.v, b.v); }
  static F32 mul_sub(const F32& a, const F32& b, const F32& c) { return vfmsq_f32(c.v, a.v, b.v); }
  static F64 mul_sub(const F64& a, const F64& b, const F64& c) { return vfmsq_f64(c.v, a.v, b.v); }
  static F64 lesser(const F64& a, const F64& b) { return vminq_f64(a.v, b.v); }
  static I32 lesser(const I32& a, const I32& b) { return vminq_s32(a.v, b.v); }
  static F64 greater(const F64& a, const F64& b) { return vmaxq_f64(a.v, b.v); }
  static I32 greater(const I32& a, const I32& b) { return vmaxq_s32(a.v, b.v); }
  static F64 round(const F64& a) { return vrndnq_f64(a.v); }
  static F64 power_of_two(const F64& a) {
    return vreinterpretq_f64_s64(vshlq_n_s64(vaddq_s64(vcvtq_s64_f64(a.v), vdupq_n_s64(1023)), 52));
  }

  static I32 bits(const F32& a) { return vreinterpretq_s32_f32(a.v); }
  static F32 from_bits(const I32& a) { return vreinterpretq_f32_s32(a.v); }
  static F32 to_float(const I32& a) { return vcvtq_f32_s32(a.v); }
  static void quantise(Byte* to, const Byte* from, const F32& multiplier) {
    const auto round_eight = [&](const Byte* values) ROPEKIT_LAMBDA {
      return vreinterpretq_u8_s16(
          vuzp1q_s16(vreinterpretq_s16_s32(vcvtaq_s32_f32(mul(load(As<float>{}, values), multiplier).v)),
                     vreinterpretq_s16_s32(vcvtaq_s32_f32(mul(load(As<float>{}, values + 16), multiplier).v))));
    };
    vst1q_u8(to, vuzp1q_u8(round_eight(from), round_eight(from + 32)));
    vst1q_u8(to + 16, vuzp1q_u8(round_eight(from + 64), round_eight(from + 96)));
  }
  static I32 add(const I32& a, const I32& b) { return vaddq_s32(a.v, b.v); }
  static I32 bit_and(const I32& a, const I32& b) { return vandq_s32(a.v, b.v); }
  static I32 bit_or(const I32& a, const I32& b) { return vorrq_s32(a.v, b.v); }
  template <int Bits>
  static I32 shift_left(const I32& a) {
    return vshlq_n_s32(a.v, Bits);
  }
  template <int Bits>
  static I32 shift_right(const I32& a) {
    return vshrq_n_s32(a.v, Bits);
  }
  static I32 if_less(const I32& a, const I32& b, const I32& then, const I32& otherwise) {
    return vbslq_s32(vcltq_s32(a.v, b.v), then.v, otherwise.v);
  }

  static Two<F32> unzip(const F32& a, const F32& b) { return {vuzp1q_f32(a.v, b.v), vuzp2q_f32(a.v, b.v)}; }
  static Two<F32> zip(const F32& a, const F32& b) { return {vzip1q_f32(a.v, b.v), vzip2q_f32(a.v, b.v)}; }
  static Two<F64> unzip(const F64& a, const F64& b) { return {vuzp1q_f64(a.v, b.v), vuzp2q_f64(a.v, b.v)}; }
  static Two<F64> zip(const F64& a, const F64& b) { return unzip(a, b); }
  template <bool ToNatural, class V>
  static V reorder(const V& a) {
    return a;
  }

 private:
  // These two do as Avx2's, which have the explanation.
  static uint8x16_t narrow(const F32& a, const F32& b) {
    const uint16x8_t x = vreinterpretq_u16_f32(a.v), y = vreinterpretq_u16_f32(b.v);
    return round_halves(vuzp2q_u16(x, y), vuzp1q_u16(x, y));
  }
  static uint8x16_t round_halves(uint16x8_t upper, uint16x8_t lower) {
    const uint16x8_t up = vshrq_n_u16(vqsubq_u16(lower, vbicq_u16(vdupq_n_u16(1), upper)), 15);
    return vreinterpretq_u8_s16(vmaxq_s16(vreinterpretq_s16_u16(vqaddq_u16(upper, up)), vreinterpretq_s16_u16(upper)));
  }
};

// The instruction is written as assembly, since its intrinsic needs a flag on the command line before GCC 13 and
// Clang 16.
#ifdef ROPEKIT_GNU
#ifdef __clang__
#define ROPEKIT_NEON_BF16 ROPEKIT_TARGET("bf16")
#else
#define ROPEKIT_NEON_BF16 ROPEKIT_TARGET("+bf16")
#endif

struct NeonBf16 : Neon {
  static constexpr Path path = Path::NeonBf16;
  static bool runs_here() { return has_arm_bf16(); }
  template <class T>
  using Storing = std::conditional_t<std::is_same_v<T, bfloat16>, NeonBf16, Neon>;

  template <class Job, class... Arguments>
  ROPEKIT_NEON_BF16 ROPEKIT_FLATTEN static void enter(Arguments... arguments) {
    Job::template run<NeonBf16>(arguments...);
  }

  template <class T, class V>
  static void store(As<T> type, Byte* to, const V& a) {
    Neon::store(type, to, a);
  }
  ROPEKIT_NEON_BF16 static void store(As<bfloat16>, Byte* to, const F32& a) { vst1_u8(to, vget_low_u8(narrow(a))); }
  ROPEKIT_NEON_BF16 static void store_two(As<bfloat16>, Byte* to, const F32& a, const F32& b) {
    uint8x16_t both = narrow(a);
    __asm__("bfcvtn2 %0.8h, %1.4s" : "+w"(both) : "w"(b.v));
    vst1q_u8(to, both);
  }
  ROPEKIT_NEON_BF16 static void store_zipped(As<bfloat16>, Byte* to, const F32& first, const F32& second) {
    vst1q_u8(to, vreinterpretq_u8_u16(
                     vzip1q_u16(vreinterpretq_u16_u8(narrow(first)), vreinterpretq_u16_u8(narrow(second)))));
  }

 private:
  ROPEKIT_NEON_BF16 static uint8x16_t narrow(const F32& a) {
    uint8x16_t low;
    __asm__("bfcvtn %0.4h, %1.4s" : "=w"(low) : "w"(a.v));
    return low;
  }
};
#endif

}  // namespace detail
ROPEKIT_NAMESPACE_END
#endif
