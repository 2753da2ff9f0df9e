// The rotation loops that most test files use. kernels.cpp compiles them once for all.
#pragma once

#include <rope.hpp>

#ifndef ROPEKIT_TEST_KERNELS
#define ROPEKIT_TEST_KERNELS extern
#endif

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

#define ROPEKIT_BOTH_PAIRINGS(From, To)                                               \
  ROPEKIT_TEST_KERNELS template struct Rotator<From, To, RopeKind::SplitHalf, false>; \
  ROPEKIT_TEST_KERNELS template struct Rotator<From, To, RopeKind::Interleaved, false>;
ROPEKIT_BOTH_PAIRINGS(float, float)
ROPEKIT_BOTH_PAIRINGS(double, double)
ROPEKIT_BOTH_PAIRINGS(float16, float16)
ROPEKIT_BOTH_PAIRINGS(bfloat16, bfloat16)
ROPEKIT_BOTH_PAIRINGS(float, float16)
ROPEKIT_BOTH_PAIRINGS(float, bfloat16)

}  // namespace detail
ROPEKIT_NAMESPACE_END
