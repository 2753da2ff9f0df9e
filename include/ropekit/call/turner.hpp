// Handing a chunk of heads to the kernel.
#pragma once

#include "../kernel/rotate.hpp"
#include "../view.hpp"
#include "geometry.hpp"
#include "schedule.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class T>
ROPEKIT_INLINE auto heads_in(const View<T>& view, const Chunk& chunk) {
  // The stride of a dimension of length 1 is unchecked, and so may be anything.
  const Index first = chunk.batch * view.batch_stride + chunk.head * view.head_stride + chunk.token * view.seq_stride;
  return Heads<decltype(bytes_of(view.data))>{bytes_of(view.data) + bytes_in<T>(first), bytes_in<T>(view.head_stride),
                                              bytes_in<T>(view.seq_stride)};
}

constexpr RopeKind kind_or(RopeKind fixed, RopeKind otherwise) { return fixed == RopeKind::Unset ? otherwise : fixed; }

// What all the chunks of one tensor share. `Kind` is Unset if the pairing is known only at run time.
template <RopeKind Kind, class Real, bool MayBePerElement>
struct Turner {
  const Geometry& geometry;
  double gain, head_scale;  // One multiplies the rotated span, and the other the whole head.
  bool turns_back, per_element;

  // `from` and `to` point to the rotated span.
  template <class From, class To>
  ROPEKIT_INLINE void turn(const Run& run, const Heads<const Byte*>& from, const Heads<Byte*>& to, HeadCount count,
                           Index prefetch_bytes) const {
    const Loops<Real>& loops = loops_for<From, To>();
    // A shift, with no correction for the sign: a negative stride comes right when it is multiplied again.
    const auto stride = static_cast<Index>(static_cast<std::uint64_t>(from.head_stride) / sizeof(From));
    if (count.tokens == 1 && !run.listed && prefetch_bytes == 0 && ROPEKIT_LIKELY(loops.token != nullptr) &&
        (!MayBePerElement || run.to_sin == half_row_bytes<Real>(geometry.pairs)) &&
        ROPEKIT_LIKELY((std::is_same_v<From, To> ? from.head_stride : wrapping_product(stride, size_of<To>)) ==
                       to.head_stride)) {
      const Scales<Real> by = scales(run.backwards);
      return loops.token(from.data, to.data, count.heads, stride, run.cos, run.coarse, by.cos, by.sin);
    }
    Rotation<Real> job;
    RowStart only;
    describe(job, run, from, to, prefetch_bytes);
    give_rows(job, only, run, as_heads(run, from, to, count));
    loops.for_run(run)(&job, 0);
  }

  // The same from a block format to floats, where `reads_blocks` allows it.
  template <class From>
  ROPEKIT_INLINE void turn_blocks(const Run& run, const Heads<const Byte*>& from, const Heads<Byte*>& to,
                                  HeadCount count, Index prefetch_bytes) const {
    Rotation<Real> job;
    RowStart only;
    describe(job, run, from, to, prefetch_bytes);
    give_rows(job, only, run, as_heads(run, from, to, count));
    geometry.kind == first_kind ? run_job<RotateBlocks<From, first_kind>>(geometry.path, &job)
                                : run_job<RotateBlocks<From, second_kind>>(geometry.path, &job);
  }

  template <class From>
  ROPEKIT_INLINE bool reads_blocks() const {
    return geometry.pairs % block_of<From> == 0 && geometry.pairs == geometry.span_pairs && !per_element;
  }

  // `turn` with a norm, a `piece` at a time. `measure(heads, count)` returns the factors of each piece.
  template <class From, class To, RowForm Form, class Measure>
  ROPEKIT_INLINE void turn_normed(const Run& run, const Heads<const Byte*>& from, const Heads<Byte*>& to,
                                  HeadCount count, const Plan& piece, const Byte* weights,
                                  const Measure& measure) const {
    Rotation<Real> job;
    describe(job, run, from, to, piece.prefetch_bytes);
    job.weights = weights;
    const Loops<Real>& loops = loops_of<From, To, Form>();
    Pass<Real>* const loop = loops.for_run(run);
    for_each_chunk({0, 0, count.tokens, 0, count.heads}, piece, [&](const Chunk& chunk) ROPEKIT_LAMBDA {
      job.from.data = from.at(chunk.token, chunk.head);
      job.to.data = to.at(chunk.token, chunk.head);
      RowStart only;
      give_rows(job, only, run.from_token(chunk.token), {chunk.tokens, chunk.heads});
      job.norms = measure(job.from, HeadCount{chunk.tokens, chunk.heads});
      loop(&job, 0);
    });
  }

  // Turns the span at `offset` in heads of `length` elements, and carries over what lies around it.
  template <class From, class To>
  ROPEKIT_INLINE void turn_and_carry(const Run& run, const Heads<const Byte*>& from, const Heads<Byte*>& to,
                                     HeadCount count, Index offset, Index length, Index prefetch_bytes) const {
    const Heads<const Byte*> from_span = from + bytes_in<From>(offset);
    const Heads<Byte*> to_span = to + bytes_in<To>(offset);
    const Index end = offset + 2 * geometry.pairs;
    const auto scale = static_cast<Real>(head_scale);
    if (ROPEKIT_UNLIKELY(length != 2 * geometry.pairs)) {
      if (from.data != to.data && carries_as_it_turns<From, To>(prefetch_bytes))
        return turn_carrying<From, To>(run, copy_of(from_span), copy_of(to_span), count, offset, length - end,
                                       prefetch_bytes);
      if (offset != 0) carry<From, To>(geometry.path, copy_of(from), copy_of(to), count, 0, offset, scale);
      carry<From, To>(geometry.path, copy_of(from), copy_of(to), count, end, length, scale);
    }
    turn<From, To>(run, from_span, to_span, count, prefetch_bytes);
  }

  // Whether one pass serves for `turn_and_carry` out of place. Two are quicker until a tensor needs prefetching.
  template <class From, class To>
  ROPEKIT_INLINE bool carries_as_it_turns(Index prefetch_bytes) const {
    return prefetch_bytes != 0 && geometry.pairs % carrying_pairs == 0 && geometry.pairs <= most_carrying_pairs &&
           !per_element && geometry.pairs == geometry.span_pairs && (!std::is_same_v<From, To> || is_one(head_scale));
  }

  // `turn` with stores that go past the caches, where `streams_as_it_turns` allows it.
  template <class From, class To>
  ROPEKIT_INLINE void turn_and_stream(const Run& run, const Heads<const Byte*>& from, const Heads<Byte*>& to,
                                      HeadCount count, Index prefetch_bytes) const {
    Rotation<Real> job;
    RowStart only;
    describe(job, run, from, to, prefetch_bytes);
    give_rows(job, only, run, count);
    const bool holds_lines = to.token_stride == bytes_in<To>(2 * geometry.pairs) && count.heads > 1 &&
                             count.heads <= most_held_lines && (into_line(to.data) | to.head_stride % cache_line) != 0;
    holds_lines ? stream<From, To, Fit::Holding>(job) : stream<From, To, Fit::Streaming>(job);
  }

  // The span must be whole repeats, and its row must fit their room.
  ROPEKIT_INLINE bool streams_as_it_turns(const Tuning& tuning) const {
    const Index half_row = geometry.pairs * size_of<Real>;
    return tuning.streams_as_it_turns && half_row % (tuning.repeated_steps * tuning.vector_bytes) == 0 &&
           half_row <= repeated_row_bytes / 2 && !per_element && geometry.pairs == geometry.span_pairs;
  }

  ROPEKIT_INLINE Scales<Real> scales(bool run_is_backwards) const {
    const auto scale = static_cast<Real>(gain * head_scale);
    const bool backwards = run_is_backwards != turns_back;
    return {scale, backwards ? -scale : scale, backwards || !is_one(scale)};
  }

 private:
  // The pairings that can occur, which are the same if `Kind` is set.
  static constexpr RopeKind first_kind = kind_or(Kind, RopeKind::SplitHalf),
                            second_kind = kind_or(Kind, RopeKind::Interleaved);

  template <class From, class To>
  ROPEKIT_INLINE const Loops<Real>& loops_for() const {
    if constexpr (MayBePerElement) {
      if (per_element) return loops_of<From, To, RowForm::PerElement>();
    }
    return loops_of<From, To, RowForm::PerPair>();
  }

  template <class From, class To>
  ROPEKIT_NOINLINE void turn_carrying(const Run& run, const Heads<const Byte*>& from, const Heads<Byte*>& to,
                                      HeadCount count, Index before, Index after, Index prefetch_bytes) const {
    Rotation<Real> job;
    RowStart only;
    describe(job, run, from, to, prefetch_bytes);
    give_rows(job, only, run, count);
    job.before = before;
    job.after = after;
    job.carried_scale = static_cast<Real>(head_scale);
    geometry.kind == first_kind ? run_job<RotateAndCarry<From, To, first_kind>, To>(geometry.path, &job)
                                : run_job<RotateAndCarry<From, To, second_kind>, To>(geometry.path, &job);
  }

  template <class From, class To, Fit Fits>
  ROPEKIT_INLINE void stream(const Rotation<Real>& job) const {
    geometry.kind == first_kind ? run_job<RotateAndStream<From, To, first_kind, Fits>, To>(geometry.path, &job)
                                : run_job<RotateAndStream<From, To, second_kind, Fits>, To>(geometry.path, &job);
  }

  // Tokens that share a row and lie evenly are as good as more heads.
  ROPEKIT_INLINE static HeadCount as_heads(const Run& run, const Heads<const Byte*>& from, const Heads<Byte*>& to,
                                           HeadCount count) {
    const bool merges = count.tokens > 1 && run.stride == 0 &&
                        from.token_stride == wrapping_product(count.heads, from.head_stride) &&
                        to.token_stride == wrapping_product(count.heads, to.head_stride);
    return merges ? HeadCount{1, count.tokens * count.heads} : count;
  }

  // Fills in all but what `give_rows` and a norm add.
  ROPEKIT_INLINE void describe(Rotation<Real>& job, const Run& run, const Heads<const Byte*>& from,
                               const Heads<Byte*>& to, Index prefetch_bytes) const {
    job.from = copy_of(from);
    job.to = copy_of(to);
    job.pairs = geometry.pairs;
    job.span_pairs = geometry.span_pairs;
    job.to_sin = alone(run.to_sin);
    job.row_stride = run.stride;
    job.scales = scales(run.backwards);
    job.prefetch_bytes = prefetch_bytes;
  }

  // The job may be left pointing to `only`.
  ROPEKIT_INLINE static void give_rows(Rotation<Real>& job, RowStart& only, const Run& run, HeadCount count) {
    only = {alone(run.cos), run.coarse};
    job.starts = run.listed ? reinterpret_cast<const RowStart*>(run.cos) : &only;
    job.starts_end = job.starts + (run.listed ? count.tokens : 1);
    job.count = {run.listed ? 1 : count.tokens, count.heads};
  }

  template <class From, class To, RowForm Form>
  ROPEKIT_INLINE const Loops<Real>& loops_of() const {
    return (geometry.kind == first_kind ? Rotator<From, To, first_kind, Form>::loops
                                        : Rotator<From, To, second_kind, Form>::loops)
        .at[geometry.slot];
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
