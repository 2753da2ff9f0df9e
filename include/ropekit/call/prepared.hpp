// What `prepare` returns: a checked call that is run a head at a time.
#pragma once

#include "../rows/write.hpp"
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
    const RowStart start{cos, coarse};
    job.starts = &start;
    job.scales = *scales;
    job.span_pairs = Steps * lanes_of<L, Real>;
    // No other head wants the row, so one that would overflow the registers is taken in parts.
    constexpr Index part = 2 * Steps + 4 <= L::registers ? Steps : 4;
    repeat<Steps / part>([&](Index i) ROPEKIT_LAMBDA {
      RotationLoop<L, From, To, Kind, RowForm::PerPair, part, Fit::OneToken>::run(&job, i * part * lanes_of<L, Real>);
    });
  }
};

// A head takes a few nanoseconds. So where it needs only a row and one loop, all else is worked out beforehand. For
// one token that includes the row.
template <RopeKind Kind, class Rows, class Q>
class PreparedCall {
  using Real = typename Rows::Real;
  using From = typename Q::From;
  using To = typename Q::To;
  using Loop = void(const Byte*, Byte*, const Byte*, const Byte*, const Scales<Real>*);
  static constexpr bool is_direct = !Q::stages && !Q::paged;
  // A caller's table is read afresh each time, since they may refill it.
  static constexpr bool may_look_up = is_direct && Rows::may_all_lie_ready,
                        may_keep_row = is_direct && Rows::is_rotation;
  static constexpr Index most_steps = 16, widest_pairs = 128;

 public:
  explicit PreparedCall(const Call<Kind, Rows, Q, None>& call) : call_(call) {
    call_.require_valid();
    if constexpr (may_look_up || may_keep_row) bind();
  }

  ROPEKIT_INLINE void operator()(Index batch, Index head, Index token) const {
    if constexpr (may_keep_row) {
      if (with_kept_row_ != nullptr && ROPEKIT_LIKELY(call_.geometry.head_dim > 0))
        return turn(with_kept_row_, {0, 0, 1, head, 1}, row_, nullptr);
    }
    if constexpr (may_look_up) {
      if (ROPEKIT_LIKELY(with_look_up_ != nullptr && call_.geometry.head_dim > 0)) {
        const Run run = call_.rows.look_up(batch, token, call_.q.source.seq, 1);
        if (ROPEKIT_LIKELY((!Rows::has_padding || run.cos != nullptr) && !run.backwards &&
                           (Rows::is_rotation || run.to_sin == half_row_bytes<Real>(call_.geometry.pairs)))) {
          return turn(with_look_up_, {batch, token, 1, head, 1}, run.cos, run.coarse);
        }
      }
    }
    call_.run_head(batch, head, token);
  }

 private:
  ROPEKIT_INLINE void turn(Loop* loop, const Chunk& head, const Byte* cos, const Byte* coarse) const {
    loop(heads_in(call_.q.source, head).data, heads_in(call_.q.written(), head).data, cos, coarse, &scales_);
  }

  void bind() {
    const Geometry& geometry = call_.geometry;
    const Pipeline<Kind, Rows, Q> pipeline{call_.q, call_.rows, geometry, call_.direction};
    if (is_empty(call_.q.source) || call_.rows.per_element() || pipeline.carries() ||
        geometry.offset_in(call_.q.source.head_dim) != 0) {
      return;
    }
    Loop* loop = nullptr;
    on_layer<To>(geometry.path, [&](auto layer) {
      choose_if<decltype(layer), 32>(loop);
      choose_if<decltype(layer), 64>(loop);
      choose_if<decltype(layer), widest_pairs>(loop);
    });
    if (loop == nullptr) return;
    scales_ = pipeline.turner().scales(false);
    if constexpr (may_look_up) {
      if (call_.rows.all_lie_ready()) with_look_up_ = loop;
    }
    if constexpr (may_keep_row) {
      if (call_.q.source.batch * call_.q.source.seq == 1 && keep_row()) with_kept_row_ = loop;
    }
  }

  // Returns false for padding, which has no row.
  bool keep_row() {
    const Geometry& geometry = call_.geometry;
    bool has_row = false;
    with_scratch<Rows, false>(geometry, [&](const Scratch& scratch) {
      const Run run = call_.rows.run(0, 0, 1, 1, scratch.rows);
      has_row = run.cos != nullptr;
      if (!has_row) return;
      run_job<StoreRows<Real>>(geometry.path, run, scales_.cos, scales_.sin, geometry.pairs,
                               RowPlaces{row_, row_ + half_row_bytes<Real>(geometry.pairs), 0, 1, 0});
      scales_ = {1, 1, false};
    });
    return has_row;
  }

  template <class L, Index Pairs>
  void choose_if([[maybe_unused]] Loop*& loop) const {
    if constexpr (constexpr Index steps = Pairs / lanes_of<L, Real>; steps <= most_steps) {
      if (call_.geometry.pairs != Pairs) return;
      if (call_.geometry.kind == RopeKind::SplitHalf) {
        loop = L::template enter<RotateHead<From, To, kind_or(Kind, RopeKind::SplitHalf), steps>>;
      } else {
        loop = L::template enter<RotateHead<From, To, kind_or(Kind, RopeKind::Interleaved), steps>>;
      }
    }
  }

  Call<Kind, Rows, Q, None> call_;
  Loop *with_kept_row_ = nullptr, *with_look_up_ = nullptr;
  Scales<Real> scales_{};
  alignas(widest_vector) Byte row_[may_keep_row ? 2 * half_row_bytes<Real>(widest_pairs) : 1] = {};
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
