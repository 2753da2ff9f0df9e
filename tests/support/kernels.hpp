// The rotation loops that most test files use. kernels.cpp compiles them once for all.
#pragma once

#include <rope.hpp>

#ifndef ROPEKIT_TEST_KERNELS
#define ROPEKIT_TEST_KERNELS extern
#endif

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

#define ROPEKIT_BOTH_PAIRINGS(From, To, Form)                                                 \
  ROPEKIT_TEST_KERNELS template struct Rotator<From, To, RopeKind::SplitHalf, RowForm::Form>; \
  ROPEKIT_TEST_KERNELS template struct Rotator<From, To, RopeKind::Interleaved, RowForm::Form>;
ROPEKIT_BOTH_PAIRINGS(float, float, PerPair)
ROPEKIT_BOTH_PAIRINGS(float, float, Normed)
ROPEKIT_BOTH_PAIRINGS(float, float, NormedAcross)
ROPEKIT_BOTH_PAIRINGS(float, float16, Normed)
ROPEKIT_BOTH_PAIRINGS(bfloat16, bfloat16, Normed)
ROPEKIT_BOTH_PAIRINGS(double, double, PerPair)
ROPEKIT_BOTH_PAIRINGS(float16, float16, PerPair)
ROPEKIT_BOTH_PAIRINGS(bfloat16, bfloat16, PerPair)
ROPEKIT_BOTH_PAIRINGS(float, float, PerElement)
ROPEKIT_BOTH_PAIRINGS(double, double, PerElement)
ROPEKIT_BOTH_PAIRINGS(float16, float16, PerElement)
ROPEKIT_BOTH_PAIRINGS(bfloat16, bfloat16, PerElement)
ROPEKIT_BOTH_PAIRINGS(float, float16, PerPair)
ROPEKIT_BOTH_PAIRINGS(float, bfloat16, PerPair)
ROPEKIT_BOTH_PAIRINGS(bfloat16, float, PerPair)
ROPEKIT_BOTH_PAIRINGS(float8_e4m3, float8_e4m3, PerPair)

}  // namespace detail
ROPEKIT_NAMESPACE_END
