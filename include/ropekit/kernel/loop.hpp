// The one rotation loop, for every layer, pairing and format.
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

#include "carry.hpp"
#include "rotation.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class L, class V>
using SwapsPairs = decltype(L::swap_pairs(V()));

// One pass: for each token, holds `Steps` steps of its row in registers and runs the token's heads past them.
// `Fit::Repeating` holds more steps, on the stack.
template <class L, class From, class To, RopeKind Kind, RowForm Form, Index Steps, Fit Fits>
class RotationLoop {
  using Real = RealOf<From>;
  using V = VectorOf<L, Real>;
  using Source = Format<L, From>;
  using Destination = Format<L, To>;
  static constexpr bool per_element = Form == RowForm::PerElement, normed = Form == RowForm::Normed;
  static constexpr bool across = Form == RowForm::NormedAcross, same_for_both = Form == RowForm::PerPair || across;
  static constexpr bool split = Kind == RopeKind::SplitHalf;
  static constexpr Index lanes = lanes_of<L, Real>;
  static constexpr Index pitch = split ? 1 : 2;  // Elements from one pair's `a` to the next one's.
  static constexpr Index to_step = pitch * size_of<To>;
  static constexpr bool one_token = Fits == Fit::OneToken, whole = Fits == Fit::WholeSpan;
  static constexpr bool knows_distances = one_token || whole;
  static constexpr bool overlaps = Fits == Fit::Overlapping, carrying = Fits == Fit::Carrying;
  static constexpr bool repeating = Fits == Fit::Repeating || carrying;
  // Only a tensor that is prefetched comes to these passes, so they need not ask.
  static constexpr bool always_prefetches = carrying || (repeating && size_of<V> <= 16);
  static constexpr Index in_line = overlaps ? Steps - 1 : Steps;  // The steps that follow each other in memory.
  static constexpr bool stays_zipped = !split && Form == RowForm::PerPair && Source::reorders &&
                                       compiles<SwapsPairs, L, V> && 4 * Steps + 6 <= L::registers;
  // A format that unzips with no shuffle can take two steps of a split span as their even and their odd pairs, if the
  // row is shuffled to match. That pays on AVX2 and the portable layer.
  static constexpr bool by_parity =
      split && !across && !Source::reorders && !Destination::reorders && L::registers == 16;
  static constexpr bool holds_coarse =
      !per_element && !one_token && !repeating && (normed || stays_zipped ? 6 : 4) * Steps + 4 <= L::registers;
  // Where no conversion wants them, spare registers hold part of the coarse row.
  static constexpr bool holds_part =
      whole && split && !normed && std::is_same_v<From, Real> && std::is_same_v<To, Real>;
  static constexpr Index held_steps = holds_coarse ? Steps : (holds_part ? larger(L::registers / 2 - 2 - Steps, 0) : 0);
  // One step at a time leaves more of the row in scarce registers. Wider vectors may straddle cache lines, and then
  // gain more from storing neighbours together.
  static constexpr bool singly =
      split && std::is_same_v<From, Real> && std::is_same_v<To, Real> && L::path == Path::Portable;
  // Whole cache lines are stored quickest in the order of their addresses, so each `b` waits in a register.
  static constexpr bool holds_seconds = split && size_of<V> == widest_vector;

  // What one step multiplies by. `b` shares the values of `a` unless the form gives it its own. Zipped, each of the
  // step's two vectors has its own.
  struct Factors {  // NOLINT(bugprone-reserved-identifier): about a name in the assignment that Clang generates.
    Angles<V> of[same_for_both && !stays_zipped ? 1 : 2];
  };

  // Where a head's first `a` is, and in a split span its first `b`.
  struct Head {
    Two<const Byte*> from;
    Two<Byte*> to;
    V norm;
    Two<const Byte*> weights;
  };

 public:
  // The most steps that one pass takes.
  static constexpr Index capacity =
      carrying ? most_carrying_pairs / lanes : (repeating ? repeated_row_bytes / size_of<Factors> : Steps);

  // The pass starts at pair `first`. `enter` names its layer again, and that must be L.
  template <class = L>
  ROPEKIT_INLINE static void run(const Rotation<Real>* rotation, Index first) {
    const Rotation<Real>& job = *rotation;
    if constexpr (size_of<V> > 16 && 2 * Steps + 4 > L::registers) align_stack<size_of<V>>();
    // Copied, because for all that the compiler knows a store through bytes could change `job`.
    const Index heads = job.count.heads, from_stride = job.from.head_stride, to_stride = job.to.head_stride;
    // From past a token's last head to the next token's first. With one head or token, its stride may be anything.
    const Index from_skip = wrapping_difference(job.from.token_stride, wrapping_product(heads, from_stride));
    const Index to_skip = wrapping_difference(job.to.token_stride, wrapping_product(heads, to_stride));
    const Index row_stride = job.row_stride, ahead = job.prefetch_bytes;
    // In a split span, `b` lies this many elements after `a`.
    const Index gap = whole ? Steps * lanes : job.span_pairs;
    const Index to_sin = knows_distances ? half_row_bytes<Real>(gap) : job.to_sin;
    const Index last = (overlaps ? smaller(job.pairs - first, Steps * lanes) : Steps * lanes) - lanes;
    const auto pair_at = [&](Index step) ROPEKIT_LAMBDA { return step == Steps - 1 ? last : step * lanes; };
    // One register serves for the flag and for finding the scales.
    const Scales<Real>* scales = one_token ? nullptr : opaque(job.scales.needed ? &job.scales : nullptr);
    const bool has_coarse = whole || (!per_element && job.starts->coarse != nullptr);
    if constexpr (whole) first = 0;
    const Index steps = repeating ? smaller((job.pairs - first) / lanes, capacity) : Steps;

    const Byte* from = job.from.data + source_bytes(first);
    Byte* to = job.to.data + first * to_step;
    [[maybe_unused]] const Real* norms = normed ? job.norms : nullptr;
    const Real shared_norm = across ? *job.norms : 1;
    const Byte* weights = normed || across ? job.weights + first * pitch * size_of<Real> : from;
    const Index weights_stride = across ? 2 * gap * size_of<Real> : 0;
    const Index before = carrying ? job.before : 0, after = carrying ? job.after : 0;
    const Real carried_scale = carrying ? job.carried_scale : 1;
    const auto carry_over = [&]([[maybe_unused]] Index element, [[maybe_unused]] Index length) ROPEKIT_LAMBDA {
      if constexpr (carrying && std::is_same_v<From, To>) {
        copy_bytes<L>(from + element * size_of<From>, to + element * size_of<To>, length * size_of<To>, ahead);
      } else if constexpr (carrying) {
        convert_elements<L, From, To>(from + element * size_of<From>, to + element * size_of<To>, length, carried_scale,
                                      ahead);
      }
    };
    const RowStart* start = job.starts;
    do {
      const Byte* cos = start->cos + first * (per_element ? pitch : 1) * size_of<Real>;
      const Byte* coarse = has_coarse ? start->coarse + first * size_of<Real> : cos;
      const auto coarse_at = [&](Index pair) ROPEKIT_LAMBDA { return load_angles<L, Real>(coarse, to_sin, pair); };
      [[maybe_unused]] Angles<V> held[Steps];
      repeat<held_steps>([&](Index step) ROPEKIT_LAMBDA { held[step] = coarse_at(pair_at(step)); });
      for (Index tokens = job.count.tokens;; cos += row_stride) {
        Factors rows[capacity];
        const Byte* sin = knows_distances ? cos + to_sin : opaque(cos + to_sin);
        Index at = 0;  // The first step of a repeat.
        do {
          // The processor cannot guess where listed rows lie, and a long token keeps it from reading ahead to them.
          if constexpr (repeating || (whole && Steps == 8)) {
            if (ROPEKIT_UNLIKELY(job.starts_end - start > 2))
              prefetch<2 * Steps * size_of<V>>(start[2].cos, 2 * at * size_of<V>);
          }
          Factors row[Steps];
          // Each step is finished before the next is loaded, or a row that fills the registers would overflow them.
          const auto load_row = [&](bool adds_coarse) ROPEKIT_LAMBDA {
            repeat<Steps>([&](Index step) ROPEKIT_LAMBDA {
              const Index pair = at * lanes + pair_at(step);
              row[step] = load_factors(cos, sin, pair, gap);
              if (adds_coarse)
                row[step].of[0] = add_angles<L>(row[step].of[0], step < held_steps ? held[step] : coarse_at(pair));
            });
          };
          if constexpr (whole || per_element) {
            load_row(whole);
          } else {
            ROPEKIT_LIKELY(has_coarse) ? load_row(true) : load_row(false);
          }
          if (ROPEKIT_UNLIKELY(one_token ? job.scales.needed : scales != nullptr))
            repeat<Steps>([&](Index step) ROPEKIT_LAMBDA { scale(row[step], one_token ? job.scales : *scales); });
          if constexpr (!per_element && !split && Source::reorders)
            repeat<Steps>([&](Index step) ROPEKIT_LAMBDA { order_as_heads(row[step]); });
          if constexpr (normed) {
            const auto placed = place(opaque(weights), gap * size_of<Real>);
            repeat<Steps>([&](Index step)
                              ROPEKIT_LAMBDA { weigh(row[step], load<Real>(placed, at * lanes + pair_at(step))); });
          }
          if constexpr (by_parity)
            repeat<in_line / 2>([&](Index i) ROPEKIT_LAMBDA { order_by_parity(row[2 * i], row[2 * i + 1]); });
          repeat<Steps>([&](Index step) ROPEKIT_LAMBDA { rows[at + step] = row[step]; });
        } while (repeating && (at += Steps) < steps);

        Index left = heads;
        do {
          const V norm = L::fill(normed ? *norms++ : shared_norm);
          if (before != 0) carry_over(-before, before);
          at = 0;
          do {
            if (L::tuning.cached.prefetch_bytes != 0 && (always_prefetches || ROPEKIT_UNLIKELY(ahead != 0)))
              prefetch_steps(from, at, source_bytes(gap), ahead);
            turn_head({place(from + source_bytes(at * lanes), source_bytes(gap)),
                       place(to + at * lanes * to_step, gap * to_step), norm,
                       across ? place(weights + at * lanes * pitch * size_of<Real>, gap * size_of<Real>)
                              : Two<const Byte*>{}},
                      rows + at, last);
          } while (repeating && (at += Steps) < steps);
          if (after != 0) carry_over(2 * gap, after);
          from = advanced(from, from_stride);
          to = advanced(to, to_stride);
          weights += weights_stride;
        } while (--left != 0);
        from = advanced(from, from_skip);
        to = advanced(to, to_skip);
        if (--tokens == 0) break;
      }
    } while (!one_token && ++start != job.starts_end);
  }

 private:
  // From one pair's `a` to that of a later one. In a block format, they are whole blocks apart.
  ROPEKIT_INLINE static constexpr Index source_bytes(Index pairs) {
    return pairs * pitch / block_of<From> * size_of<From>;
  }

  template <class Pointer>
  ROPEKIT_INLINE static Two<Pointer> place(Pointer first, [[maybe_unused]] Index gap_bytes) {
    if constexpr (knows_distances) return {first, first + gap_bytes};
    return {first, split ? opaque(first + gap_bytes) : first};
  }

  // Memory answers quickest in the order of addresses, so repeats ask in that order and not in the one that they read.
  ROPEKIT_INLINE static void prefetch_steps(const Byte* head, Index step, [[maybe_unused]] Index gap_bytes,
                                            Index ahead) {
    constexpr Index bytes = 2 * source_bytes(Steps * lanes) / pitch;
    if constexpr (split && !repeating) {
      prefetch<bytes / 2>(head, ahead);
      prefetch<bytes / 2>(head + gap_bytes, ahead);
    } else {
      prefetch<bytes>(head, ahead + step * (bytes / Steps));
    }
  }

  ROPEKIT_INLINE static void turn_head(const Head& head, const Factors* row, [[maybe_unused]] Index last) {
    [[maybe_unused]] Two<V> end, seconds[Steps / 2 + 1];
    constexpr Index elements = pitch * Steps * lanes;
    using Array = decltype(Source::template open<elements>(nullptr));
    const Two<Array> from{Source::template open<elements>(head.from.first),
                          Source::template open<elements>(head.from.second)};
    // The overlapping step reads just before its neighbour writes.
    const auto read_end = [&]() ROPEKIT_LAMBDA {
      if constexpr (overlaps) end = turn(head, last, load<From>(from, last), row[in_line]);
    };
    const auto store_seconds = [&](Index i) ROPEKIT_LAMBDA {
      store_steps(head.to.second + 2 * i * lanes * to_step, seconds[i].first, seconds[i].second);
    };

    // Two steps at a time, since formats move two neighbouring vectors faster than they move one and then the other.
    repeat<in_line / 2>([&](Index i) ROPEKIT_LAMBDA {
      const Index pair = 2 * i * lanes;
      if (2 * i + 2 == in_line) read_end();
      if constexpr (singly) {
        store(head.to, pair, turn(head, pair, load<From>(from, pair), row[2 * i]));
        store(head.to, pair + lanes, turn(head, pair + lanes, load<From>(from, pair + lanes), row[2 * i + 1]));
      } else if constexpr (split) {
        Two<V> a = load_steps(from.first, pair), b = load_steps(from.second, pair);
        Two<V> low = turn(head, pair, {a.first, b.first}, row[2 * i]),
               high = turn(head, pair + lanes, {a.second, b.second}, row[2 * i + 1]);
        store_steps(head.to.first + pair * to_step, low.first, high.first);
        seconds[i] = {low.second, high.second};
        if constexpr (!holds_seconds) store_seconds(i);
      } else {
        Two<V> low = turn(head, pair, load<From>(from, pair), row[2 * i]),
               high = turn(head, pair + lanes, load<From>(from, pair + lanes), row[2 * i + 1]);
        store(head.to, pair, low);
        store(head.to, pair + lanes, high);
      }
    });

    constexpr Index odd = in_line - 1;
    if constexpr (in_line % 2 != 0) read_end();
    if constexpr (holds_seconds) {
      [[maybe_unused]] Two<V> single;
      if constexpr (in_line % 2 != 0) single = turn(head, odd * lanes, load<From>(from, odd * lanes), row[odd]);
      if constexpr (in_line % 2 != 0) store_at<L, To>(head.to.first, odd * lanes, single.first);
      if constexpr (overlaps) store_at<L, To>(head.to.first, last, end.first);
      repeat<in_line / 2>(store_seconds);
      if constexpr (in_line % 2 != 0) store_at<L, To>(head.to.second, odd * lanes, single.second);
      if constexpr (overlaps) store_at<L, To>(head.to.second, last, end.second);
    } else {
      if constexpr (in_line % 2 != 0)
        store(head.to, odd * lanes, turn(head, odd * lanes, load<From>(from, odd * lanes), row[odd]));
      if constexpr (overlaps) store(head.to, last, end);
    }
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): a norm changes `x`.
  ROPEKIT_INLINE static Two<V> turn([[maybe_unused]] const Head& head, [[maybe_unused]] Index pair, Two<V> x,
                                    const Factors& factors) {
    if constexpr (stays_zipped) {
      return {L::mul_add(L::swap_pairs(x.first), factors.of[0].sin, L::mul(x.first, factors.of[0].cos)),
              L::mul_add(L::swap_pairs(x.second), factors.of[1].sin, L::mul(x.second, factors.of[1].cos))};
    }
    if constexpr (normed || across) x = {L::mul(x.first, head.norm), L::mul(x.second, head.norm)};
    if constexpr (across) {
      Two<V> weights = load<Real>(head.weights, pair);
      x = {L::mul(x.first, weights.first), L::mul(x.second, weights.second)};
    }
    const Angles<V>&for_a = factors.of[0], &for_b = factors.of[same_for_both ? 0 : 1];
    return {L::mul_sub(x.second, for_a.sin, L::mul(x.first, for_a.cos)),
            L::mul_add(x.first, for_b.sin, L::mul(x.second, for_b.cos))};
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
      Two<V> cosines = load<Real>(place(opaque(cos), gap * size_of<Real>), pair);
      Two<V> sines = load<Real>(place(sin, gap * size_of<Real>), pair);
      return {{{cosines.first, sines.first}, {cosines.second, sines.second}}};
    } else {
      return {{{load_at<L, Real>(cos, pair), load_at<L, Real>(sin, pair)}}};
    }
  }

  ROPEKIT_INLINE static void scale(Factors& factors, const Scales<Real>& by) {
    if constexpr (per_element) {  // Turning back transposes each pair's matrix, so its two sines trade places.
      if (by.sin != by.cos) {
        factors = {{{factors.of[0].cos, factors.of[1].sin}, {factors.of[1].cos, factors.of[0].sin}}};
      }
    }
    repeat<per_element ? 2 : 1>([&](Index i) ROPEKIT_LAMBDA {
      factors.of[i] = {L::mul(factors.of[i].cos, L::fill(by.cos)), L::mul(factors.of[i].sin, L::fill(by.sin))};
    });
  }

  // Puts a step of the row into the lane order of interleaved heads, once for them all.
  ROPEKIT_INLINE static void order_as_heads(Factors& factors) {
    Angles<V> angles = factors.of[0];
    if constexpr (stays_zipped) {
      V minus_sin = L::from_bits(L::add(L::bits(angles.sin), L::fill(INT32_MIN)));
      Two<V> cos = L::zip_natural(angles.cos, angles.cos), sin = L::zip_natural(minus_sin, angles.sin);
      factors.of[0] = {cos.first, sin.first};
      factors.of[1] = {cos.second, sin.second};
    } else {
      factors.of[0] = {reordered<L, false, true>(angles.cos), reordered<L, false, true>(angles.sin)};
    }
  }

  // Turns two neighbouring steps of the row into their even and their odd pairs.
  ROPEKIT_INLINE static void order_by_parity(Factors& first, Factors& second) {
    repeat<same_for_both ? 1 : 2>([&](Index i) ROPEKIT_LAMBDA {
      const Two<V> cos = L::unzip(first.of[i].cos, second.of[i].cos), sin = L::unzip(first.of[i].sin, second.of[i].sin);
      first.of[i] = {reordered<L, true, false>(cos.first), reordered<L, true, false>(sin.first)};
      second.of[i] = {reordered<L, true, false>(cos.second), reordered<L, true, false>(sin.second)};
    });
  }

  ROPEKIT_INLINE static void weigh(Factors& factors, const Two<V>& weights) {
    Angles<V> angles = factors.of[0];
    factors.of[0] = {L::mul(angles.cos, weights.first), L::mul(angles.sin, weights.second)};
    factors.of[1] = {L::mul(angles.cos, weights.second), L::mul(angles.sin, weights.first)};
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
