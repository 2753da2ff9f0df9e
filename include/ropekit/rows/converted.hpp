// The rows of `converted_from`: each token's new row times its old one turned back. Has the members of TokenRows.
#pragma once

#include "../call/geometry.hpp"
#include "token_rows.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// `out` may be where the rows of `now` are.
template <class Real>
struct MultiplyRows {
  template <class L>
  ROPEKIT_INLINE static void run(const Run* runs, Index pairs, Byte* out) {
    const Run now = runs[0], undone = runs[1];
    const Index to_sin = half_row_bytes<Real>(pairs);
    for (Index token = 0; token < undone.tokens; ++token, out += 2 * to_sin) {
      for_each_vector<lanes_of<L, Real>>(
          pairs, now.cos + token * now.stride != out, [&](Index pair, auto count) ROPEKIT_LAMBDA {
            const auto product = add_angles<L>(angles_of<L, Real>(now, token, pair, count),
                                               angles_of<L, Real>(undone, token, pair, count));
            store_at<L, Real>(out, pair, product.cos);
            store_at<L, Real>(out + to_sin, pair, product.sin);
          });
    }
  }
};

template <class Old, class New>
struct ConvertedRows {
  using Real = typename New::Real;
  static constexpr bool is_rotation = New::is_rotation, has_padding = New::has_padding;
  static constexpr bool may_look_up = false, may_all_lie_ready = false, may_list = false, may_be_per_element = false,
                        needs_spare = true;
  static constexpr bool unbroken = false;
  static constexpr Index scratch_rows = 1;

  Old old_rows;
  New new_rows;
  const Geometry &old_geometry, &geometry;

  double gain() const { return new_rows.gain() / old_rows.gain(); }
  static bool per_element() { return false; }

  template <class Report>
  ROPEKIT_INLINE bool check(Report& report, Index batch, Index seq) {
    const Geometry &a = old_geometry, &b = geometry;
    if (!check_alive(report, a)) return false;
    if (new_rows.per_element())
      return refuse(report, "keys cannot be converted to full rows, which need not be rotations");
    if (a.kind != b.kind || a.head_dim != b.head_dim || a.offset != b.offset || a.pairs != b.pairs) {
      return refuse(report,
                    "cannot convert from {} with {} pairs at {} of {} to {} with {} pairs at {} of {}; they must agree",
                    name(a.kind), a.pairs, a.offset, a.head_dim, name(b.kind), b.pairs, b.offset, b.head_dim);
    }
    return old_rows.check(report, batch, seq) && new_rows.check(report, batch, seq);
  }

  template <class Visit>
  ROPEKIT_INLINE bool all_arrays(const Visit& visit) const {
    return old_rows.all_arrays(visit) && new_rows.all_arrays(visit);
  }

  ROPEKIT_INLINE Run run(Index batch, Index token, Index seq, Index most, RowScratch scratch) const {
    const Index stride = 2 * half_row_bytes<Real>(geometry.pairs);
    const Run now = new_rows.run(batch, token, seq, most == 1 ? 1 : smaller(most, scratch.bytes / stride), scratch);
    if (now.cos == nullptr) return now;
    Run undone = old_rows.run(batch, token, seq, now.tokens, {scratch.spare, scratch.bytes, nullptr});
    if (undone.cos == nullptr) return undone;
    undone.backwards = true;
    const Run runs[] = {now, undone};
    run_job<MultiplyRows<Real>>(geometry.path, &runs[0], geometry.pairs, scratch.data);
    return {scratch.data, nullptr, stride / 2, stride, undone.tokens, false};
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
