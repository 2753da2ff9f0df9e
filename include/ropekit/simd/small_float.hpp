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
  const auto subnormal = L::bits(L::mul(L::to_float(size), L::fill(Small::subnormal_step)));
  const auto finite = L::if_less(size, L::fill(1 << Small::mantissa), subnormal, normal);
  const auto word = L::if_less(size, L::fill(Small::special), finite, L::bit_or(normal, L::fill(0x7f800000)));
  return L::from_bits(L::bit_or(word, L::bit_and(codes, L::fill(INT32_MIN))));
}

// Each code is in the low bits of its lane.
template <class L, class Small>
ROPEKIT_INLINE typename L::I32 narrow_small(const typename L::F32& values) {
  const auto word = L::bits(values), size = L::bit_and(word, L::fill(INT32_MAX));
  const auto clamped = L::lesser(size, L::fill(Small::largest));
  const auto odd = L::bit_and(L::template shift_right<Small::dropped>(clamped), L::fill(1));
  const auto half_less_one = L::fill((1 << (Small::dropped - 1)) - 1 - Small::rebias);
  const auto normal = L::template shift_right<Small::dropped>(L::add(L::add(clamped, half_less_one), odd));
  // The last place of this sum is one subnormal step, so the addition does the rounding.
  const auto sum = L::add(L::from_bits(clamped), L::fill(Small::subnormal_step * 0x1p23F));
  const auto subnormal = L::bit_and(L::bits(sum), L::fill(0x7fffff));
  const auto finite = L::if_less(size, L::fill(Small::least_normal), subnormal, normal);
  const auto code = L::if_less(L::fill(0x7f800000), size, L::fill(Small::nan), finite);
  return L::bit_or(code, L::bit_and(L::template shift_right<31>(word), L::fill(1 << Small::sign)));
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
