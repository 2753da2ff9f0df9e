// The one rotation loop, for every layer, pairing and format.
//
// A step turns one vector of pairs (a, b) into (a cos - b sin, b cos + a sin). With four lanes:
//
//   SplitHalf     a0 a1 a2 a3 ... b0 b1 b2 b3 ...   each half of the span gives one vector
//   Interleaved   a0 b0 a1 b1 a2 b2 a3 b3 ...       unzipping two vectors gives the same two
#pragma once

#include "row.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// What the loop is given: some heads of some tokens of one run. The source may be the destination.
template <class Real>
struct Rotation {
  Heads<const Byte*> from;  // Both point to the first pair that turns.
  Heads<Byte*> to;
  HeadCount count;
  Index pairs, span_pairs;  // How many pairs turn, and how many the span has. They differ only for a section of one.
  const Byte *cos, *coarse;
  Index to_sin, row_stride;   // These four are the run's.
  Real cos_scale, sin_scale;  // The gain and the caller's scale, and for `sin_scale` the direction too.
  bool scales;                // Whether either is not 1.
  Index prefetch_bytes;
};

// In place of a number of steps that is known when compiling.
inline constexpr Index any_steps = 0;

// Needs at least one vector of pairs. `PerElement` rows have a cos and a sin for each element of a pair, laid out as
// a head is.
template <class L, class From, class To, RopeKind Kind, bool PerElement, Index Steps>
class RotationLoop {
  using Real = RealOf<From>;
  using V = VectorOf<L, Real>;
  using Source = Format<L, From>;
  using Destination = Format<L, To>;
  static constexpr bool split = Kind == RopeKind::SplitHalf;
  static constexpr Index lanes = lanes_of<L, Real>;
  static constexpr Index pitch = split ? 1 : 2;  // Elements from one pair's `a` to the next one's.
  static constexpr Index from_step = pitch * size_of<From>, to_step = pitch * size_of<To>;

  // What one step multiplies by. `b` has its own values only if `PerElement`.
  struct Factors {
    Angles<V> of[PerElement ? 2 : 1];
  };
  // A row of more steps than this is done in several passes, which keeps the stack small.
  static constexpr Index most_steps = Steps == any_steps ? 2048 / size_of<Factors> : Steps;

 public:
  ROPEKIT_INLINE static void run(const Rotation<Real>& job) {
    const Byte *from = job.from.data, *cos = job.cos;
    Byte* to = job.to.data;
    for (Index tokens = job.count.tokens;;) {
      if constexpr (Steps == any_steps) {
        for (Index first = 0, pairs = 0; first < job.pairs; first += pairs) {
          pairs = job.pairs - first;
          if (pairs > most_steps * lanes) pairs = (most_steps - (pairs < (most_steps + 1) * lanes ? 1 : 0)) * lanes;
          pass(job, from + first * from_step, to + first * to_step, cos, first, pairs, job.span_pairs);
        }
      } else {
        pass(job, from, to, cos, 0, Steps * lanes, Steps * lanes);
      }
      if (--tokens == 0) return;
      from += job.from.token_stride;
      to += job.to.token_stride;
      cos += job.row_stride;
    }
  }

 private:
  // Works out `pairs` pairs of one token's row, from pair `first`, and runs the token's heads past them. In a split
  // span, `b` lies `gap` elements after `a`.
  //
  // If whole steps do not cover the pairs, one more step ends where they end. It overlaps the step before and writes
  // some elements twice with the same bits, which is quicker than a masked store.
  ROPEKIT_INLINE static void pass(const Rotation<Real>& job, const Byte* from, Byte* to, const Byte* cos, Index first,
                                  Index pairs, Index gap) {
    const Index whole = Steps == any_steps ? pairs / lanes : Steps, last = pairs - lanes;
    const bool ragged = Steps == any_steps && pairs % lanes != 0;
    const Index steps = whole + (ragged ? 1 : 0), to_sin = job.to_sin;
    const auto pair_at = [&](Index step) ROPEKIT_LAMBDA { return first + (step == whole ? last : step * lanes); };

    Factors row[most_steps];
    if (const Byte* coarse = job.coarse; PerElement || coarse == nullptr) {
      repeat(steps, [&](Index step) ROPEKIT_LAMBDA { row[step] = load_factors(cos, to_sin, pair_at(step), gap); });
    } else {
      repeat(steps, [&](Index step) ROPEKIT_LAMBDA {
        row[step].of[0] = in_source_order(add_angles<L>(load_angles<L, Real>(cos, to_sin, pair_at(step)),
                                                        load_angles<L, Real>(coarse, to_sin, pair_at(step))));
      });
    }
    if (job.scales) repeat(steps, [&](Index step) ROPEKIT_LAMBDA { scale(row[step], job); });

    // Copied, because for all that the compiler knows a store through bytes could change `job`.
    const Index from_stride = job.from.head_stride, to_stride = job.to.head_stride, ahead = job.prefetch_bytes;
    for (Index heads = job.count.heads;; from += from_stride, to += to_stride) {
      if (ahead != 0) prefetch(from, ahead, 2 * pairs * size_of<From>);
      [[maybe_unused]] Two<V> end{L::fill(Real{0}), L::fill(Real{0})};
      if constexpr (Steps == any_steps) {  // The overlapping step must read before its neighbour writes.
        if (ragged) end = turn(load<From>(from, last, gap), row[whole]);
      }
      repeat(whole / 2, [&](Index i) ROPEKIT_LAMBDA {
        turn_two(from + 2 * i * lanes * from_step, to + 2 * i * lanes * to_step, gap, row + 2 * i);
      });
      if constexpr (Steps == any_steps) {
        const Index odd = (whole - 1) * lanes;
        if (whole % 2 != 0) store(to, odd, gap, turn(load<From>(from, odd, gap), row[whole - 1]));
        if (ragged) store(to, last, gap, end);
      }
      if (--heads == 0) return;
    }
  }

  // Two steps at once, since formats move two neighbouring vectors faster than they move one and then the other.
  ROPEKIT_INLINE static void turn_two(const Byte* from, Byte* to, Index gap, const Factors* row) {
    if constexpr (split) {
      const Two<V> a = Source::load_two(from), b = Source::load_two(from + gap * from_step);
      const Two<V> low = turn({a.first, b.first}, row[0]), high = turn({a.second, b.second}, row[1]);
      Destination::store_two(to, low.first, high.first);
      Destination::store_two(to + gap * to_step, low.second, high.second);
    } else {
      const Two<V> low = turn(load<From>(from, 0, gap), row[0]), high = turn(load<From>(from, lanes, gap), row[1]);
      store(to, 0, gap, low);
      store(to, lanes, gap, high);
    }
  }

  // Unrolled where the count is known, so that the row can stay in registers.
  template <class Visit>
  ROPEKIT_INLINE static void repeat(Index times, const Visit& visit) {
    if constexpr (Steps != any_steps) {
      ROPEKIT_UNROLL
      for (Index i = 0; i < times; ++i) visit(i);
    } else {
      for (Index i = 0; i < times; ++i) visit(i);
    }
  }

  ROPEKIT_INLINE static Two<V> turn(const Two<V>& x, const Factors& factors) {
    const Angles<V>&for_a = factors.of[0], &for_b = factors.of[PerElement ? 1 : 0];
    return {L::mul_sub(x.second, for_a.sin, L::mul(x.first, for_a.cos)),
            L::mul_add(x.first, for_b.sin, L::mul(x.second, for_b.cos))};
  }

  // One step's `a` and `b`.
  template <class T>
  ROPEKIT_INLINE static Two<V> load(const Byte* from, Index pair, [[maybe_unused]] Index gap) {
    if constexpr (split) {
      return {load_at<L, T>(from, pair), load_at<L, T>(from, pair + gap)};
    } else {
      const Two<V> x = Format<L, T>::load_unzipped(from + 2 * pair * size_of<T>);
      return {reorder_if<Format<L, T>::reorders != Source::reorders>(x.first),
              reorder_if<Format<L, T>::reorders != Source::reorders>(x.second)};
    }
  }

  ROPEKIT_INLINE static void store(Byte* to, Index pair, [[maybe_unused]] Index gap, const Two<V>& x) {
    if constexpr (split) {
      store_at<L, To>(to, pair, x.first);
      store_at<L, To>(to, pair + gap, x.second);
    } else {
      constexpr bool differs = Destination::reorders != Source::reorders;
      Destination::store_zipped(to + pair * to_step, reorder_if<differs>(x.first), reorder_if<differs>(x.second));
    }
  }

  ROPEKIT_INLINE static Factors load_factors(const Byte* cos, Index to_sin, Index pair, [[maybe_unused]] Index gap) {
    if constexpr (PerElement) {
      const Two<V> cosines = load<Real>(cos, pair, gap), sines = load<Real>(cos + to_sin, pair, gap);
      return {{{cosines.first, sines.first}, {cosines.second, sines.second}}};
    } else {
      return {{in_source_order(load_angles<L, Real>(cos, to_sin, pair))}};
    }
  }

  ROPEKIT_INLINE static void scale(Factors& factors, const Rotation<Real>& job) {
    if constexpr (PerElement) {  // Turning back transposes each pair's matrix, so its two sines trade places.
      if (job.sin_scale != job.cos_scale) {
        factors = {{{factors.of[0].cos, factors.of[1].sin}, {factors.of[1].cos, factors.of[0].sin}}};
      }
    }
    for (Angles<V>& angles : factors.of) {
      angles = {L::mul(angles.cos, L::fill(job.cos_scale)), L::mul(angles.sin, L::fill(job.sin_scale))};
    }
  }

  // A row is put in the lane order of the heads, once for them all.
  ROPEKIT_INLINE static Angles<V> in_source_order(const Angles<V>& angles) {
    constexpr bool reorders = !split && Source::reorders;
    return {reorder_if<reorders>(angles.cos), reorder_if<reorders>(angles.sin)};
  }
  template <bool Reorders>
  ROPEKIT_INLINE static V reorder_if(const V& values) {
    if constexpr (Reorders) {
      return L::reorder(values);
    } else {
      return values;
    }
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
