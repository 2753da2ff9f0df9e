// The arithmetic of the rotation, and how its operands are read and written.
//
// A step turns one vector of pairs (a, b) into (a cos - b sin, b cos + a sin). With four lanes:
//
//   SplitHalf     a0 a1 a2 a3 ... b0 b1 b2 b3 ...   each half of the span gives one vector
//   Interleaved   a0 b0 a1 b1 a2 b2 a3 b3 ...       unzipping two vectors gives the same two
//
// Shuffles compete with arithmetic and conversions. So where registers are plenty, interleaved heads stay zipped and
// the row is zipped to match, which halves the shuffles:
//
//   (a0 b0 a1 b1) * (cos0 cos0 cos1 cos1) + (b0 a0 b1 a1) * (-sin0 sin0 -sin1 sin1)
#pragma once

#include "rotation.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class L, class V>
using SwapsPairs = decltype(L::swap_pairs(V()));

// Whether heads would stay zipped, given the registers.
template <class L, class From, RopeKind Kind, RowForm Form>
inline constexpr bool gains_zipped = Kind == RopeKind::Interleaved && Form == RowForm::PerPair &&
                                     Format<L, From>::reorders && compiles<SwapsPairs, L, VectorOf<L, RealOf<From>>>;

// Nothing here depends on the number of steps, so a layer's loops share one instantiation.
template <class L, class From, class To, RopeKind Kind, RowForm Form, bool Zipped>
struct RotationStep {
  using Real = RealOf<From>;
  using V = VectorOf<L, Real>;
  using Source = Format<L, From>;
  using Destination = Format<L, To>;
  static constexpr bool per_element = Form == RowForm::PerElement, normed = Form == RowForm::Normed;
  static constexpr bool across = Form == RowForm::NormedAcross, same_for_both = Form == RowForm::PerPair || across;
  static constexpr bool split = Kind == RopeKind::SplitHalf, stays_zipped = Zipped, reorders = Source::reorders;
  static constexpr Index lanes = lanes_of<L, Real>;
  static constexpr Index pitch = split ? 1 : 2;  // Elements from one pair's `a` to the next one's.
  static constexpr Index to_step = pitch * size_of<To>;
  // A format that unzips with no shuffle can take two steps of a split span as their even and their odd pairs, if the
  // row is shuffled to match. That pays on AVX2 and the portable layer.
  static constexpr bool by_parity =
      split && !across && !Source::reorders && !Destination::reorders && L::registers == 16;

  // What one step multiplies by. `b` shares the values of `a` unless the form gives it its own. Zipped, each of the
  // step's two vectors has its own.
  struct Shared {
    Angles<V> first;
  };
  using Factors = std::conditional_t<same_for_both && !stays_zipped, Shared, Two<Angles<V>>>;

  // Where a head's first `a` is, and in a split span its first `b`.
  struct Head {
    Two<const Byte*> from;
    Two<Byte*> to;
    V norm;
    Two<const Byte*> weights;
  };

  // `first`, and in a split span what lies a gap after it.
  template <class Pointer>
  ROPEKIT_INLINE static Two<Pointer> apart(Pointer first, Index gap_bytes) {
    return {first, split ? opaque(first + gap_bytes) : first};
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): a norm changes `x`.
  ROPEKIT_INLINE static Two<V> turn([[maybe_unused]] const Head& head, [[maybe_unused]] Index pair, Two<V> x,
                                    const Factors& factors) {
    if constexpr (stays_zipped) {
      return {L::mul_add(L::swap_pairs(x.first), factors.first.sin, L::mul(x.first, factors.first.cos)),
              L::mul_add(L::swap_pairs(x.second), factors.second.sin, L::mul(x.second, factors.second.cos))};
    }
    if constexpr (normed || across) x = {L::mul(x.first, head.norm), L::mul(x.second, head.norm)};
    if constexpr (across) {
      Two<V> weights = load<Real>(head.weights, pair);
      x = {L::mul(x.first, weights.first), L::mul(x.second, weights.second)};
    }
    return {L::mul_sub(x.second, factors.first.sin, L::mul(x.first, factors.first.cos)),
            L::mul_add(x.first, for_b(factors).sin, L::mul(x.second, for_b(factors).cos))};
  }

  ROPEKIT_INLINE static const Angles<V>& for_b(const Factors& factors) {
    if constexpr (same_for_both) {
      return factors.first;
    } else {
      return factors.second;
    }
  }

  // Two neighbouring steps of one half of a split span.
  template <class Array>
  ROPEKIT_INLINE static Two<V> load_steps(const Array& half, Index pair) {
    if constexpr (by_parity) return Source::load_unzipped(Source::at(half, pair));
    return Source::load_two(Source::at(half, pair));
  }
  ROPEKIT_INLINE static void store_steps(Byte* to, const V& first, const V& second) {
    if constexpr (by_parity) return Destination::store_zipped(to, first, second);
    Destination::store_two(to, first, second);
  }

  // One step's `a` and `b`, or its two zipped vectors.
  template <class T, class Array>
  ROPEKIT_INLINE static Two<V> load(const Two<Array>& from, Index pair) {
    if constexpr (split) {
      return {load_at<L, T>(from.first, pair), load_at<L, T>(from.second, pair)};
    } else if constexpr (stays_zipped) {
      return Format<L, T>::load_two(Format<L, T>::at(from.first, 2 * pair));
    } else {
      constexpr bool own = Format<L, T>::reorders;
      Two<V> x = Format<L, T>::load_unzipped(Format<L, T>::at(from.first, 2 * pair));
      return {reordered<L, own, Source::reorders>(x.first), reordered<L, own, Source::reorders>(x.second)};
    }
  }

  ROPEKIT_INLINE static void store(const Two<Byte*>& to, Index pair, const Two<V>& x) {
    if constexpr (split) {
      store_at<L, To>(to.first, pair, x.first);
      store_at<L, To>(to.second, pair, x.second);
    } else if constexpr (stays_zipped) {
      Destination::store_two(to.first + pair * to_step, x.first, x.second);
    } else {
      constexpr bool own = Destination::reorders;
      Destination::store_zipped(to.first + pair * to_step, reordered<L, Source::reorders, own>(x.first),
                                reordered<L, Source::reorders, own>(x.second));
    }
  }

  ROPEKIT_INLINE static Factors load_factors(const Byte* cos, const Byte* sin, Index pair, [[maybe_unused]] Index gap) {
    if constexpr (per_element) {
      Two<V> cosines = load<Real>(apart(opaque(cos), gap * size_of<Real>), pair);
      Two<V> sines = load<Real>(apart(sin, gap * size_of<Real>), pair);
      return {{cosines.first, sines.first}, {cosines.second, sines.second}};
    } else if constexpr (std::is_same_v<Factors, Shared>) {
      return {{load_at<L, Real>(cos, pair), load_at<L, Real>(sin, pair)}};
    } else {
      return {{load_at<L, Real>(cos, pair), load_at<L, Real>(sin, pair)}, {}};
    }
  }

  ROPEKIT_INLINE static void scale(Factors& factors, const Scales<Real>& by) {
    if constexpr (per_element) {  // Turning back transposes each pair's matrix, so its two sines trade places.
      if (by.sin != by.cos) {
        factors = {{factors.first.cos, factors.second.sin}, {factors.second.cos, factors.first.sin}};
      }
      scale(factors.second, by);
    }
    scale(factors.first, by);
  }
  ROPEKIT_INLINE static void scale(Angles<V>& angles, const Scales<Real>& by) {
    angles = {L::mul(angles.cos, L::fill(by.cos)), L::mul(angles.sin, L::fill(by.sin))};
  }

  // Puts a step of the row into the lane order of interleaved heads, once for them all.
  ROPEKIT_INLINE static void order_as_heads(Factors& factors) {
    Angles<V> angles = factors.first;
    if constexpr (stays_zipped) {
      V minus_sin = L::from_bits(L::add(L::bits(angles.sin), L::fill(INT32_MIN)));
      Two<V> cos = L::zip_natural(angles.cos, angles.cos), sin = L::zip_natural(minus_sin, angles.sin);
      factors.first = {cos.first, sin.first};
      factors.second = {cos.second, sin.second};
    } else {
      factors.first = {reordered<L, false, true>(angles.cos), reordered<L, false, true>(angles.sin)};
    }
  }

  // Turns two neighbouring steps of the row into their even and their odd pairs.
  ROPEKIT_INLINE static void order_by_parity(Factors& low, Factors& high) {
    order_by_parity(low.first, high.first);
    if constexpr (!same_for_both) order_by_parity(low.second, high.second);
  }
  ROPEKIT_INLINE static void order_by_parity(Angles<V>& low, Angles<V>& high) {
    const Two<V> cos = L::unzip(low.cos, high.cos), sin = L::unzip(low.sin, high.sin);
    low = {reordered<L, true, false>(cos.first), reordered<L, true, false>(sin.first)};
    high = {reordered<L, true, false>(cos.second), reordered<L, true, false>(sin.second)};
  }

  ROPEKIT_INLINE static void weigh(Factors& factors, const Two<V>& weights) {
    Angles<V> angles = factors.first;
    factors.first = {L::mul(angles.cos, weights.first), L::mul(angles.sin, weights.second)};
    factors.second = {L::mul(angles.cos, weights.second), L::mul(angles.sin, weights.first)};
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
