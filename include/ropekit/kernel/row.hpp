// A row is the cos and sin of every pair for one token. It is all that the kernel knows about positions.
#pragma once

#include "walk.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Where one token's row lies, in the terms of `Run`.
struct RowStart {
  const Byte *cos, *coarse;
};

// A run: neighbouring tokens that the kernel takes together, since their rows are evenly spaced in memory, or listed.
struct Run {
  const Byte* cos;     // The first token's. Null for padding.
  const Byte* coarse;  // If not null, the cos of one more row, whose angles add to those of every token.
  Index to_sin;        // Bytes from a cos to its sin, in both. With a coarse row, that is `half_row_bytes`.
  Index stride;        // Bytes from a token's row to the next one's.
  Index tokens;
  bool backwards;  // The angles are to be negated.
  // For unrelated positions, `cos` and `stride` lead to each token's `RowStart` instead, and `coarse` says only
  // whether there are coarse rows. Only the rotation takes such a run.
  bool listed = false;

  ROPEKIT_INLINE Run from_token(Index token) const {
    return {
        cos == nullptr ? cos : cos + token * stride, coarse, alone(to_sin), stride, tokens - token, backwards, listed};
  }
};

// One vector of a row.
template <class V>
struct Angles {
  V cos, sin;
};

// The product of two complex numbers. Everything that turns goes through here, so all of it rounds alike.
template <class L, class V>
ROPEKIT_INLINE Angles<V> add_angles(const Angles<V>& a, const Angles<V>& b) {
  return {L::mul_sub(a.sin, b.sin, L::mul(a.cos, b.cos)), L::mul_add(a.cos, b.sin, L::mul(a.sin, b.cos))};
}

template <class L, class Real, class Count = Whole>
ROPEKIT_INLINE Angles<VectorOf<L, Real>> load_angles(const Byte* cos, Index to_sin, Index pair, Count count = {}) {
  return {load_at<L, Real>(cos, pair, count), load_at<L, Real>(cos + to_sin, pair, count)};
}

// A token's angles from `pair` on, with its run's coarse row and direction applied.
template <class L, class Real, class Count = Whole>
ROPEKIT_INLINE auto angles_of(const Run& run, Index token, Index pair, Count count = {}) {
  auto angles = load_angles<L, Real>(run.cos + token * run.stride, run.to_sin, pair, count);
  if (run.coarse != nullptr) angles = add_angles<L>(angles, load_angles<L, Real>(run.coarse, run.to_sin, pair, count));
  if (run.backwards) angles.sin = L::mul(angles.sin, L::fill(Real{-1}));
  return angles;
}

// The bytes of the cos half of a row that ropekit owns. The sin half follows it.
template <class Real>
constexpr Index half_row_bytes(Index pairs) {
  return (pairs * size_of<Real> + widest_vector - 1) & -widest_vector;
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
