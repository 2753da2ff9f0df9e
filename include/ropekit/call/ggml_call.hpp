// A call of ggml's op. It has its own checks, because ggml allows what a rope refuses: rows of any length, and a source
// whose heads overlap.
#pragma once

#include "../rows/ggml_memo.hpp"
#include "call.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class T>
struct GgmlCall {
  using Real = RealOf<T>;
  static constexpr Index section = GgmlMemo<Real>::most_pairs;

  const GgmlRope& args;
  const View<const T>& from;
  const View<T>& to;
  const PositionList<std::int32_t>& positions;
  const Part& part;
  const Index pairs = ggml_pairs(args), axes = (args.mode & GgmlRope::mrope) != 0 ? 4 : 1;

  // A decode step comes straight after a matrix product has emptied the caches, so its time is that of fetching its
  // code. That is kept short and in one piece.
  ROPEKIT_INLINE void run() const {
    Glance glance;
    // The slow route gets a copy, made a member at a time, so that this call can stay in registers.
    if (ROPEKIT_UNLIKELY(from.seq != 1 || from.batch != 1 || from.heads < 1 || pairs > section || !check(glance)))
      return GgmlCall{args, from, to, positions, part}.run_any();
    GgmlMemo<Real>& memo = GgmlMemo<Real>::of_this_thread();
    const ComputedRows<Real>& rows = memo.rows_for(args, pairs);
    const Run row = memo.row_at(positions.data, axes);
    const Share share = share_of(from.heads, part);
    if (share.count == 0) return;
    const Geometry geometry = geometry_on(rows.path);
    const Turner<RopeKind::Unset, Real, false> turner{geometry, rows.domain.gain, 1, false, false};
    const Chunk chunk{0, 0, 1, share.first, share.count};
    turner.template turn_and_carry<T, T>(row, heads_in(from, chunk), heads_in(to, chunk), {1, chunk.heads}, args.n_offs,
                                         from.head_dim, 0);
  }

 private:
  template <class Report>
  ROPEKIT_INLINE bool check(Report& report) const {
    if (!check_part(report, part)) return false;
    if (to.batch != from.batch || to.heads != from.heads || to.seq != from.seq || to.head_dim != from.head_dim ||
        (from.batch | from.heads | from.seq) < 0) {
      return refuse(report,
                    "the source has batch, heads, seq, head_dim {}, {}, {}, {}; its destination has {}, {}, {}, {}",
                    from.batch, from.heads, from.seq, from.head_dim, to.batch, to.heads, to.seq, to.head_dim);
    }
    if (is_empty(from)) return true;
    if (args.n_offs < 0 || args.n_offs + 2 * pairs > from.head_dim ||
        (args.mode == GgmlRope::vision && 2 * pairs != from.head_dim)) {
      return refuse(report,
                    "n_dims is {} and n_offs {}, which do not fit head_dim {}; the vision mode needs half of it",
                    args.n_dims, args.n_offs, from.head_dim);
    }
    if (from.head_dim > INT32_MAX)
      return refuse(report, "head_dim is {}; it may be at most {}", from.head_dim, INT32_MAX);
    if (from.data == nullptr || to.data == nullptr)
      return refuse(report, "the source or the destination has null data");
    if (!check_source(report) || !check_strides(report, "the destination", to)) return false;
    if (positions.data == nullptr || positions.count != axes * from.seq) {
      return refuse(report, "{} positions given; this mode needs {} for each of {} tokens", positions.count, axes,
                    from.seq);
    }
    return (same_elements(from, to) || check_tensors_apart(report, "the source", from, "its destination", to)) &&
           check_outside(report, "the positions", array_of(positions.data, positions.count), "the destination", to) &&
           (args.freq_factors == nullptr ||
            check_outside(report, "freq_factors", array_of(args.freq_factors, pairs), "the destination", to));
  }
  ROPEKIT_INLINE bool check_source(Glance& glance) const { return check_strides(glance, "the source", from); }
  bool check_source(Status& status) const { return check_reach(status, "the source", from); }

  ROPEKIT_NOINLINE void require_valid() const {
    if (Status status; !check(status)) fail(status.message());
  }

  ROPEKIT_INLINE Geometry geometry_on(Path path) const {
    return {from.head_dim, args.n_offs, pairs, ggml_pairing(args), path};
  }

  ROPEKIT_NOINLINE void run_any() const {
    if (Glance glance; !check(glance)) require_valid();
    if (pairs > section) return run_in_sections();
    GgmlMemo<Real>& memo = GgmlMemo<Real>::of_this_thread();
    const GgmlRows<Real> rows{memo.rows_for(args, pairs), &memo};
    run_on(geometry_on(rows.path), rows, memo.axes_used(), from);
  }

  ROPEKIT_NOINLINE void run_on(Geometry geometry, const GgmlRows<Real>& row_source, Index axes_used,
                               const View<const T>& source) const {
    using Rows = TokenRows<GgmlRows<Real>, PerAxis<std::int32_t>, false, false>;
    const Rows rows{row_source, per_axis(positions.data, axes_used, from.seq)};
    const auto operand = make_operand<false>(source, to);
    Call<RopeKind::Unset, Rows, Plain<decltype(operand)>, None>{geometry, rows, operand, {}, Direction::Forward, part}
        .run_share();
  }

  // A span too long for the stack is checked, copied, and then turned in place a section at a time.
  ROPEKIT_NOINLINE void run_in_sections() const {
    const GgmlFrequencies frequencies(args);
    const Geometry whole = geometry_on(best_path());
    double values[section];
    std::uint8_t axis_of_pair[section];
    const auto rows_from = [&](Index first) {
      return ComputedRows<Real>(frequencies.write(first, smaller(pairs - first, section), values, axis_of_pair),
                                whole.path);
    };
    for (Index first = 0; first < pairs; first += section) rows_from(first);
    if (is_empty(from)) return;
    for_each_chunk_of_share(from.batch, from.seq, from.heads, part, false, [&](const Chunk& chunk) {
      carry<T, T>(whole.path, heads_in(from, chunk), heads_in(to, chunk), {chunk.tokens, chunk.heads}, 0, from.head_dim,
                  1);
    });
    for (Index first = 0; first < pairs; first += section) {
      const ComputedRows<Real> rows = rows_from(first);
      run_on({whole.head_dim, whole.first_of(first), rows.pairs, whole.kind, whole.path, pairs}, {rows, nullptr}, axes,
             to);
    }
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
