// Moving cached keys from one embedding and position to another, in one rotation.
#pragma once

#include "geometry.hpp"
#include "kernel/row_jobs.hpp"
#include "positions.hpp"

ROPEKIT_NAMESPACE_BEGIN

template <class From, class Old, class New>
struct Conversion {
  const From& from;
  Old old_positions;
  New new_positions;
};

/// In place of positions: keys that `from` rotated at `old_positions` become what this embedding gives at
/// `new_positions`, gain included. Both must pair the same elements.
template <class From, class Old, class New>
auto converted_from(const From& from, const Old& old_positions, const New& new_positions) {
  const auto before = detail::as_positions(old_positions);
  const auto after = detail::as_positions(new_positions);
  return Conversion<From, std::decay_t<decltype(before)>, std::decay_t<decltype(after)>>{from, before, after};
}

namespace detail {

// The new row times the old one turned back.
template <class Old, class New>
struct ConvertedRows {
  using Real = typename New::Real;
  static_assert(std::is_same_v<Real, typename Old::Real>, "both embeddings must be double, or neither");
  static_assert(Old::is_rotation, "a caller's table cannot be undone, since its gain is unknown");
  static constexpr Index scratch_rows = 2;
  static constexpr bool is_signed = false, is_rotation = New::is_rotation;

  Old old_rows;
  New new_rows;
  const Geometry &old_geometry, &geometry;
  bool padding = new_rows.padding;
  double gain = new_rows.gain / old_rows.gain;

  bool check(Status& status, Index batch, Index seq) const {
    const Geometry &a = old_geometry, &b = geometry;
    if (a.kind != b.kind || a.head_dim != b.head_dim || a.offset != b.offset || a.pairs != b.pairs) {
      return status.refuse(
          "cannot convert from {} with {} pairs at {} of {} to {} with {} pairs at {} of {}; they must agree",
          name(a.kind), a.pairs, a.offset, a.head_dim, name(b.kind), b.pairs, b.offset, b.head_dim);
    }
    return old_rows.check(status, batch, seq) && new_rows.check(status, batch, seq);
  }

  Row<Real> at(Index batch, Index token, Index seq, Byte* scratch) const {
    const Index half = half_row_bytes<Real>(geometry.pairs);
    Byte* back = scratch + 2 * half;
    const Row<Real> now = new_rows.at(batch, token, seq, scratch), before = old_rows.at(batch, token, seq, back);
    if (now.cos == nullptr || before.cos == nullptr) return {};
    dispatch<Real>(geometry.path, StoreRow<Real>{now, {1, 1}, scratch, scratch + half, geometry.pairs});
    dispatch<Real>(geometry.path, StoreRow<Real>{before, {1, -1}, back, back + half, geometry.pairs});
    return {scratch, scratch + half, back, 1};
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
