// The rotation loops that most test files use. kernels.cpp compiles them once for all.
#pragma once

#include <rope.hpp>

#ifndef ROPEKIT_TEST_KERNELS
#define ROPEKIT_TEST_KERNELS extern
#endif

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

#define ROPEKIT_BOTH_PAIRINGS(From, To, PerElement)                                        \
  ROPEKIT_TEST_KERNELS template struct Rotator<From, To, RopeKind::SplitHalf, PerElement>; \
  ROPEKIT_TEST_KERNELS template struct Rotator<From, To, RopeKind::Interleaved, PerElement>;
ROPEKIT_BOTH_PAIRINGS(float, float, false)
ROPEKIT_BOTH_PAIRINGS(double, double, false)
ROPEKIT_BOTH_PAIRINGS(float16, float16, false)
ROPEKIT_BOTH_PAIRINGS(bfloat16, bfloat16, false)
ROPEKIT_BOTH_PAIRINGS(float, float, true)
ROPEKIT_BOTH_PAIRINGS(double, double, true)
ROPEKIT_BOTH_PAIRINGS(float16, float16, true)
ROPEKIT_BOTH_PAIRINGS(bfloat16, bfloat16, true)
ROPEKIT_BOTH_PAIRINGS(float, float16, false)
ROPEKIT_BOTH_PAIRINGS(float, bfloat16, false)
ROPEKIT_BOTH_PAIRINGS(bfloat16, float, false)
ROPEKIT_BOTH_PAIRINGS(float8_e4m3, float8_e4m3, false)

}  // namespace detail
ROPEKIT_NAMESPACE_END
