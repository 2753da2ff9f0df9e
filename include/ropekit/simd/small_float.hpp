// SmallFloat's conversions on a whole vector, for formats that a layer has no instruction for.
#pragma once

#include "layer.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// `codes` are sign-extended.
template <class L, class Small>
ROPEKIT_INLINE typename L::F32 widen_small(const typename L::I32& codes) {
  const auto size = L::bit_and(codes, L::fill((1 << Small::sign) - 1));
  const auto normal = L::add(L::template shift_left<Small::dropped>(size), L::fill(Small::rebias));
  // Read as normal, a subnormal is half its value plus half the least normal. Undoing that shrinks only those.
  constexpr float least_normal = Small::subnormal_step * (1 << Small::mantissa);
  const auto subnormal = L::mul_add(L::from_bits(normal), L::fill(2.0F), L::fill(-least_normal));
  const auto finite = L::lesser(normal, L::bits(subnormal));
  const auto word = L::if_less(size, L::fill(Small::special), finite, L::bit_or(normal, L::fill(0x7f800000)));
  return L::from_bits(L::bit_or(word, L::bit_and(codes, L::fill(INT32_MIN))));
}

// Each code is in the low bits of its lane. The other bits mean nothing.
template <class L, class Small>
ROPEKIT_INLINE typename L::I32 narrow_small(const typename L::F32& values) {
  const auto word = L::bits(values), size = L::bit_and(word, L::fill(INT32_MAX));
  const auto clamped = L::lesser(size, L::fill(Small::largest));
  const auto exponent = L::greater(L::bit_and(clamped, L::fill(0x7f800000)), L::fill(Small::least_normal));
  // The last place of `large` is one step of the small format, so the addition rounds, and counts steps in the low
  // bits. Those start from what takes the exponent's bias out again.
  constexpr int unbias = -(Small::least_normal >> Small::dropped) & ((2 << Small::sign) - 1);
  const auto large = L::add(exponent, L::fill((Small::dropped << 23) + unbias));
  const auto steps = L::bits(L::add(L::from_bits(clamped), L::from_bits(large)));
  const auto finite = L::add(steps, L::template shift_right<Small::dropped>(exponent));
  const auto code = L::if_less(L::fill(0x7f800000), size, L::fill(Small::nan), finite);
  return L::bit_or(code, L::bit_and(L::template shift_right<31>(word), L::fill(1 << Small::sign)));
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
