// What `prepare` returns: a checked call that is run a head at a time.
#pragma once

#include "call.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// The rotation loop for one head of a whole span.
template <class From, class To, RopeKind Kind, Index Steps>
struct RotateHead {
  template <class L, class Real = RealOf<From>>
  ROPEKIT_INLINE static void run(const Byte* from, Byte* to, const Byte* cos, const Byte* coarse,
                                 const Scales<Real>* scales) {
    Rotation<Real> job{};
    job.from.data = from;
    job.to.data = to;
    job.count = {1, 1};
    job.cos = cos;
    job.coarse = coarse;
    job.scales = *scales;
    RotationLoop<L, From, To, Kind, RowForm::PerPair, Steps, Fit::WholeToken>::run(job, 0);
  }
};

// A head takes a few nanoseconds. So where it needs only a lookup and one loop, all else is worked out beforehand.
template <RopeKind Kind, class Rows, class Q>
class PreparedCall {
  using Real = typename Rows::Real;
  using From = typename Q::From;
  using To = typename Q::To;
  static constexpr bool may_bind = Rows::may_all_lie_ready && !Q::stages && !Q::paged;

 public:
  explicit PreparedCall(const Call<Kind, Rows, Q, None>& call) : call_(call) {
    call_.require_valid();
    if constexpr (may_bind) bind();
  }

  ROPEKIT_INLINE void operator()(Index batch, Index head, Index token) const {
    if constexpr (may_bind) {
      if (ROPEKIT_LIKELY(loop_ != nullptr && call_.geometry.head_dim > 0)) {
        const Run run = call_.rows.look_up(batch, token, call_.q.source.seq, 1);
        if (ROPEKIT_LIKELY((!Rows::has_padding || run.cos != nullptr) && !run.backwards &&
                           (Rows::is_rotation || run.to_sin == half_row_bytes<Real>(call_.geometry.pairs)))) {
          const Chunk one{batch, token, 1, head, 1};
          return loop_(heads_in(call_.q.source, one).data, heads_in(call_.q.written(), one).data, run.cos, run.coarse,
                       &scales_);
        }
      }
    }
    call_.run_head(batch, head, token);
  }

 private:
  void bind() {
    const Geometry& geometry = call_.geometry;
    const Pipeline<Kind, Rows, Q> pipeline{call_.q, call_.rows, geometry, call_.direction};
    if (!call_.rows.all_lie_ready() || call_.rows.per_element() || pipeline.carries() ||
        geometry.offset_in(call_.q.source.head_dim) != 0) {
      return;
    }
    scales_ = pipeline.turner().scales(false);
    on_layer<To>(geometry.path, [&](auto layer) {
      bind_if<decltype(layer), 32>();
      bind_if<decltype(layer), 64>();
      bind_if<decltype(layer), 128>();
    });
  }

  template <class L, Index Pairs>
  void bind_if() {
    if constexpr (constexpr Index steps = Pairs / lanes_of<L, Real>; steps <= 8) {
      if (call_.geometry.pairs != Pairs) return;
      if (call_.geometry.kind == RopeKind::SplitHalf) {
        loop_ = L::template enter<RotateHead<From, To, kind_or(Kind, RopeKind::SplitHalf), steps>>;
      } else {
        loop_ = L::template enter<RotateHead<From, To, kind_or(Kind, RopeKind::Interleaved), steps>>;
      }
    }
  }

  Call<Kind, Rows, Q, None> call_;
  void (*loop_)(const Byte*, Byte*, const Byte*, const Byte*, const Scales<Real>*) = nullptr;
  Scales<Real> scales_{};
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
