// The one rotation loop, for every layer, pairing and format. step.hpp has its arithmetic.
#pragma once

#include "carry.hpp"
#include "step.hpp"
#include "stream.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// One pass: for each token, holds `Steps` steps of its row in registers and runs the token's heads past them.
// `Fit::Repeating` holds more steps, on the stack.
template <class L, class From, class To, RopeKind Kind, RowForm Form, Index Steps, Fit Fits>
class RotationLoop {
  using Step =
      RotationStep<L, From, To, Kind, Form, 4 * Steps + 6 <= L::registers && gains_zipped<L, From, Kind, Form>>;
  using Real = typename Step::Real;
  using V = typename Step::V;
  using Factors = typename Step::Factors;
  using Head = typename Step::Head;
  static constexpr bool per_element = Step::per_element, normed = Step::normed, across = Step::across;
  static constexpr bool split = Step::split;
  static constexpr Index lanes = Step::lanes, pitch = Step::pitch, to_step = Step::to_step;
  static constexpr bool one_token = Fits == Fit::OneToken, whole = Fits == Fit::WholeSpan || Fits == Fit::Halves;
  static constexpr bool knows_distances = one_token || whole;
  static constexpr bool overlaps = Fits == Fit::Overlapping, carrying = Fits == Fit::Carrying;
  static constexpr bool stretches = Fits == Fit::Stretches || Fits == Fit::Halves;
  static constexpr bool holds_lines = Fits == Fit::Holding, streaming = Fits == Fit::Streaming || holds_lines;
  static constexpr bool repeating = Fits == Fit::Repeating || carrying || streaming;
  // Only a tensor that is prefetched comes to these passes, so they need not ask.
  static constexpr bool always_prefetches = carrying || streaming || (repeating && size_of<V> <= 16);
  static constexpr Index in_line = overlaps ? Steps - 1 : Steps;  // The steps that follow each other in memory.
  static constexpr bool holds_coarse = !per_element && !one_token && !repeating && !stretches &&
                                       (normed || Step::stays_zipped ? 6 : 4) * Steps + 4 <= L::registers;
  // Where no conversion wants them, spare registers hold part of the coarse row.
  static constexpr bool holds_part =
      whole && !stretches && split && !normed && std::is_same_v<From, Real> && std::is_same_v<To, Real>;
  static constexpr Index held_steps = holds_coarse ? Steps : (holds_part ? larger(L::registers / 2 - 2 - Steps, 0) : 0);
  // One step at a time leaves more of the row in scarce registers. Wider vectors may straddle cache lines, and then
  // gain more from storing neighbours together.
  static constexpr bool singly =
      split && std::is_same_v<From, Real> && std::is_same_v<To, Real> && L::path == Path::Portable;
  // Whole cache lines are stored quickest in the order of their addresses, so each `b` waits in a register.
  static constexpr bool holds_seconds = split && size_of<V> == widest_vector;

 public:
  // The most steps that one pass takes.
  static constexpr Index capacity =
      carrying ? most_carrying_pairs / lanes : (repeating ? repeated_row_bytes / size_of<Factors> : Steps);

  // How many pairs a pass takes, unless the span ends sooner.
  ROPEKIT_INLINE static Index pairs_from([[maybe_unused]] const Rotation<Real>& job, [[maybe_unused]] Index first) {
    if constexpr (stretches) {
      if ((job.pairs - first) % (Steps * lanes) == 0) return job.pairs - first;
    }
    return capacity * lanes;
  }

  // The pass starts at pair `first`. `enter` names its layer again, and that must be L.
  template <class = L>
  ROPEKIT_INLINE static void run(const Rotation<Real>* rotation, Index first) {
    const Rotation<Real>& job = *rotation;
    if constexpr (size_of<V> > 16 && 2 * Steps + 4 > L::registers) align_stack<size_of<V>>();
    // Copied, because for all that the compiler knows a store through bytes could change `job`.
    const Index heads = job.count.heads, from_stride = job.from.head_stride, to_stride = job.to.head_stride;
    // The pair at which a token's last stretch starts, counted from `first`.
    const Index last_stretch = !stretches ? 0 : (whole ? Steps * lanes : pairs_from(job, first) - Steps * lanes);
    // From past the last head to the first one of the next stretch, and of the next token. With one head or token, its
    // stride may be anything.
    const Index from_heads = wrapping_product(heads, from_stride), to_heads = wrapping_product(heads, to_stride);
    const Index from_back = wrapping_difference(source_bytes(Steps * lanes), from_heads);
    const Index to_back = wrapping_difference(Steps * lanes * to_step, to_heads);
    const Index from_skip =
        wrapping_difference(wrapping_difference(job.from.token_stride, source_bytes(last_stretch)), from_heads);
    const Index to_skip =
        wrapping_difference(wrapping_difference(job.to.token_stride, last_stretch * to_step), to_heads);
    const Index row_stride = job.row_stride, ahead = job.prefetch_bytes;
    // In a split span, `b` lies this many elements after `a`.
    const Index gap = whole ? Steps * lanes + last_stretch : job.span_pairs;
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
    [[maybe_unused]] Several<HeldLine, holds_lines ? most_held_lines : 0> lines;
    const RowStart* start = job.starts;
    do {
      const Byte* cos = start->cos + first * (per_element ? pitch : 1) * size_of<Real>;
      const Byte* coarse = has_coarse ? start->coarse + first * size_of<Real> : cos;
      const auto coarse_at = [&](Index pair) ROPEKIT_LAMBDA { return load_angles<L, Real>(coarse, to_sin, pair); };
      [[maybe_unused]] Several<Angles<V>, held_steps> held;
      if constexpr (held_steps > 0) {
        ROPEKIT_UNROLL
        for (Index step = 0; step < held_steps; ++step) held.at[step] = coarse_at(pair_at(step));
      }
      for (Index tokens = job.count.tokens, stretch = 0;;) {
        Several<Factors, Steps> row;
        [[maybe_unused]] Several<Factors, repeating ? capacity : 0> rows;
        const Byte* sin = knows_distances ? cos + to_sin : opaque(cos + to_sin);
        Index at = 0;  // The first step of a repeat.
        do {
          // The processor cannot guess where listed rows lie, and a long token keeps it from reading ahead to them.
          if constexpr (repeating || (size_of<V> == 32 && !one_token && (stretches || Steps == 8))) {
            const Index done = repeating ? at * lanes : first + stretch;
            if (ROPEKIT_UNLIKELY(job.starts_end - start > 2))
              prefetch<2 * Steps * size_of<V>>(start[2].cos, 2 * done * size_of<Real>);
          }
          // Each step is finished before the next is loaded, or a row that fills the registers would overflow them.
          const auto load_row = [&](bool adds_coarse) ROPEKIT_LAMBDA {
            ROPEKIT_UNROLL
            for (Index step = 0; step < Steps; ++step) {
              const Index pair = stretch + at * lanes + pair_at(step);
              row.at[step] = Step::load_factors(cos, sin, pair, gap);
              Angles<V>& angles = row.at[step].first;
              if (adds_coarse)
                angles = add_angles<L>(angles, held_steps > 0 && step < held_steps ? held.at[step] : coarse_at(pair));
            }
          };
          if constexpr (whole || per_element) {
            load_row(whole);
          } else {
            ROPEKIT_LIKELY(has_coarse) ? load_row(true) : load_row(false);
          }
          if (ROPEKIT_UNLIKELY(one_token ? job.scales.needed : scales != nullptr)) {
            ROPEKIT_UNROLL
            for (Index step = 0; step < Steps; ++step) Step::scale(row.at[step], one_token ? job.scales : *scales);
          }
          if constexpr (!per_element && !split && Step::reorders) {
            ROPEKIT_UNROLL
            for (Index step = 0; step < Steps; ++step) Step::order_as_heads(row.at[step]);
          }
          if constexpr (normed) {
            const auto placed = place(opaque(weights), gap * size_of<Real>);
            ROPEKIT_UNROLL
            for (Index step = 0; step < Steps; ++step)
              Step::weigh(row.at[step], Step::template load<Real>(placed, at * lanes + pair_at(step)));
          }
          if constexpr (Step::by_parity) {
            ROPEKIT_UNROLL
            for (Index i = 0; i < in_line / 2; ++i) Step::order_by_parity(row.at[2 * i], row.at[2 * i + 1]);
          }
          if constexpr (repeating) {
            ROPEKIT_UNROLL
            for (Index step = 0; step < Steps; ++step) rows.at[at + step] = row.at[step];
          }
        } while (repeating && (at += Steps) < steps);

        Index left = heads;
        do {
          const V norm = L::fill(normed ? *norms++ : shared_norm);
          if (before != 0) carry_over(-before, before);
          at = 0;
          do {
            if (L::tuning.cached.prefetch_bytes != 0 && (always_prefetches || ROPEKIT_UNLIKELY(ahead != 0)))
              prefetch_steps(from, at, source_bytes(gap), ahead);
            const Head head{
                place(from + source_bytes(at * lanes), source_bytes(gap)),
                place(to + at * lanes * to_step, gap * to_step), norm,
                across ? place(weights + at * lanes * pitch * size_of<Real>, gap * size_of<Real>) : Two<const Byte*>{}};
            if constexpr (streaming) {
              turn_and_stream(head, rows.at + at,
                              holds_lines && at == 0 && tokens != job.count.tokens ? &lines.at[left - 1] : nullptr,
                              holds_lines && at + Steps == steps && tokens != 1 ? &lines.at[left - 1] : nullptr);
            } else {
              turn_head(head, repeating ? rows.at + at : row.at, last);
            }
          } while (repeating && (at += Steps) < steps);
          if (after != 0) carry_over(2 * gap, after);
          from = advanced(from, from_stride);
          to = advanced(to, to_stride);
          weights += weights_stride;
        } while (--left != 0);
        if (stretches && stretch != last_stretch) {
          stretch += Steps * lanes;
          from = advanced(from, from_back);
          to = advanced(to, to_back);
          continue;
        }
        stretch = 0;
        from = advanced(from, from_skip);
        to = advanced(to, to_skip);
        if (--tokens == 0) break;
        cos += row_stride;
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
    return Step::apart(first, gap_bytes);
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

  // Formats make only ordinary stores. So to stream, they write to a few bytes that compilers keep in registers.
  // `before` has the start of the first cache line, and `after` takes what reaches into the last. Either may be null.
  ROPEKIT_INLINE static void turn_and_stream(const Head& head, const Factors* row, const HeldLine* before,
                                             HeldLine* after) {
    constexpr Index half = Steps * lanes * size_of<To>;
    alignas(stream_unit) Byte out[2 * half];
    turn_head({head.from, {out, out + half}, head.norm, head.weights}, row, 0);
    if (before != nullptr) before->release(head.to.first);
    stream_out<half>(out, head.to.first);
    Byte* const second = split ? head.to.second : head.to.first + half;
    after != nullptr ? after->stream_and_hold<half>(out + half, second) : stream_out<half>(out + half, second);
  }

  ROPEKIT_INLINE static void turn_head(const Head& head, const Factors* row, [[maybe_unused]] Index last) {
    [[maybe_unused]] Two<V> end;
    [[maybe_unused]] Several<Two<V>, Steps / 2> seconds;
    constexpr Index elements = pitch * Steps * lanes;
    using Array = decltype(Format<L, From>::template open<elements>(nullptr));
    const Two<Array> from{Format<L, From>::template open<elements>(head.from.first),
                          Format<L, From>::template open<elements>(head.from.second)};
    // The overlapping step reads just before its neighbour writes.
    const auto read_end = [&]() ROPEKIT_LAMBDA {
      if constexpr (overlaps) end = Step::turn(head, last, Step::template load<From>(from, last), row[in_line]);
    };

    // Two steps at a time, since formats move two neighbouring vectors faster than they move one and then the other.
    ROPEKIT_UNROLL
    for (Index i = 0; i < in_line / 2; ++i) {
      const Index pair = 2 * i * lanes;
      if (2 * i + 2 == in_line) read_end();
      if constexpr (singly) {
        Step::store(head.to, pair, Step::turn(head, pair, Step::template load<From>(from, pair), row[2 * i]));
        Step::store(head.to, pair + lanes,
                    Step::turn(head, pair + lanes, Step::template load<From>(from, pair + lanes), row[2 * i + 1]));
      } else if constexpr (split) {
        Two<V> a = Step::load_steps(from.first, pair), b = Step::load_steps(from.second, pair);
        Two<V> low = Step::turn(head, pair, {a.first, b.first}, row[2 * i]),
               high = Step::turn(head, pair + lanes, {a.second, b.second}, row[2 * i + 1]);
        Step::store_steps(head.to.first + pair * to_step, low.first, high.first);
        if constexpr (holds_seconds) {
          seconds.at[i] = {low.second, high.second};
        } else {
          Step::store_steps(head.to.second + pair * to_step, low.second, high.second);
        }
      } else {
        Two<V> low = Step::turn(head, pair, Step::template load<From>(from, pair), row[2 * i]),
               high = Step::turn(head, pair + lanes, Step::template load<From>(from, pair + lanes), row[2 * i + 1]);
        Step::store(head.to, pair, low);
        Step::store(head.to, pair + lanes, high);
      }
    }

    constexpr Index odd = in_line - 1;
    if constexpr (in_line % 2 != 0) read_end();
    if constexpr (holds_seconds) {
      [[maybe_unused]] Two<V> single;
      if constexpr (in_line % 2 != 0)
        single = Step::turn(head, odd * lanes, Step::template load<From>(from, odd * lanes), row[odd]);
      if constexpr (in_line % 2 != 0) store_at<L, To>(head.to.first, odd * lanes, single.first);
      if constexpr (overlaps) store_at<L, To>(head.to.first, last, end.first);
      ROPEKIT_UNROLL
      for (Index i = 0; i < in_line / 2; ++i)
        Step::store_steps(head.to.second + 2 * i * lanes * to_step, seconds.at[i].first, seconds.at[i].second);
      if constexpr (in_line % 2 != 0) store_at<L, To>(head.to.second, odd * lanes, single.second);
      if constexpr (overlaps) store_at<L, To>(head.to.second, last, end.second);
    } else {
      if constexpr (in_line % 2 != 0)
        Step::store(head.to, odd * lanes,
                    Step::turn(head, odd * lanes, Step::template load<From>(from, odd * lanes), row[odd]));
      if constexpr (overlaps) Step::store(head.to, last, end);
    }
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
