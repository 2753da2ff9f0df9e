// Handing a chunk of heads to the kernel.
#pragma once

#include "../kernel/carry.hpp"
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
    if constexpr (!MayBePerElement) {
      const Index stride = from.head_stride / size_of<From>;
      if (count.tokens == 1 && (prefetch_bytes == 0 || count.heads <= 2) && run.coarse != nullptr && gain == 1 &&
          head_scale == 1 && run.backwards == turns_back && wrapping_product(stride, size_of<To>) == to.head_stride) {
        TokenLoop* loop = with_pairing([&](auto kind) ROPEKIT_LAMBDA {
          return Rotator<From, To, decltype(kind)::value, RowForm::PerPair>::token_loop(geometry.path, geometry.pairs);
        });
        if (ROPEKIT_LIKELY(loop != nullptr)) return loop(from.data, to.data, count.heads, stride, run.cos, run.coarse);
      }
    }
    Rotation<Real> job;
    describe(job, run, from, to, count, prefetch_bytes);
    if constexpr (MayBePerElement) {
      if (per_element) return rotate<From, To, RowForm::PerElement>(job);
    }
    rotate<From, To, RowForm::PerPair>(job);
  }

  // The same with a norm, whose weights and factor for each head have been worked out.
  template <class From, class To>
  ROPEKIT_INLINE void turn_normed(const Run& run, const Heads<const Byte*>& from, const Heads<Byte*>& to,
                                  HeadCount count, Index prefetch_bytes, const Byte* weights,
                                  const Real* factors) const {
    Rotation<Real> job;
    describe(job, run, from, to, count, prefetch_bytes);
    job.weights = weights;
    job.norms = factors;
    rotate<From, To, RowForm::Normed>(job);
  }

  // Carries over what lies around the span at `offset`, in heads of `length` elements.
  template <class From, class To>
  ROPEKIT_INLINE void carry_around(const Heads<const Byte*>& from, const Heads<Byte*>& to, HeadCount count,
                                   Index offset, Index length) const {
    if (length == 2 * geometry.pairs) return;
    carry<From, To>(geometry.path, from, to, count, 0, offset, static_cast<Real>(head_scale));
    carry<From, To>(geometry.path, from, to, count, offset + 2 * geometry.pairs, length, static_cast<Real>(head_scale));
  }

 private:
  // Fills in all but what a norm adds.
  ROPEKIT_INLINE void describe(Rotation<Real>& job, const Run& run, const Heads<const Byte*>& from,
                               const Heads<Byte*>& to, HeadCount count, Index prefetch_bytes) const {
    // Tokens that share a row and lie evenly are as good as more heads.
    const bool as_heads = count.tokens > 1 && run.stride == 0 &&
                          from.token_stride == wrapping_product(count.heads, from.head_stride) &&
                          to.token_stride == wrapping_product(count.heads, to.head_stride);
    const auto scale = static_cast<Real>(gain * head_scale);
    const bool backwards = run.backwards != turns_back;
    job.from = from;
    job.to = to;
    job.count = as_heads ? HeadCount{1, count.tokens * count.heads} : count;
    job.pairs = geometry.pairs;
    job.span_pairs = geometry.span_pairs;
    job.cos = run.cos;
    job.coarse = run.coarse;
    job.to_sin = run.to_sin;
    job.row_stride = run.stride;
    job.cos_scale = scale;
    job.sin_scale = backwards ? -scale : scale;
    job.scales = backwards || scale != 1;
    job.prefetch_bytes = prefetch_bytes;
  }

  template <class From, class To, RowForm Form>
  ROPEKIT_INLINE void rotate(const Rotation<Real>& job) const {
    with_pairing([&](auto kind)
                     ROPEKIT_LAMBDA { Rotator<From, To, decltype(kind)::value, Form>::rotate(geometry.path, job); });
  }

  // Calls `visit(kind)` with the pairing as a constant.
  template <class Visit>
  ROPEKIT_INLINE auto with_pairing(const Visit& visit) const {
    if constexpr (Kind != RopeKind::Unset) {
      return visit(std::integral_constant<RopeKind, Kind>{});
    } else {
      if (geometry.kind == RopeKind::SplitHalf) return visit(std::integral_constant<RopeKind, RopeKind::SplitHalf>{});
      return visit(std::integral_constant<RopeKind, RopeKind::Interleaved>{});
    }
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
