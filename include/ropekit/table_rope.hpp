// TableRope: rows looked up in the caller's table.
#pragma once

#include "calls.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Rotates by a table of T whose values need not be true cosines; calls.hpp lists its calls, of which it has no shift
/// and no inverse. A position is a row number. Without position ids, pass `starting_at(0)` for `seq` rows that the
/// batch shares, or `RowPerToken{}` for `batch * seq` rows.
///
/// It takes the head, span, pairing and path from `config`. The table's memory must outlive it. It allocates nothing
/// and is cheap enough to make for each call.
template <class T, RopeKind Kind = RopeKind::Unset>
class TableRope : public detail::Calls<detail::CallersRows<T>, Kind> {
  using Base = detail::Calls<detail::CallersRows<T>, Kind>;
  static_assert(detail::is_one_of<T, float, double, float16, bfloat16>, "a table holds float, double or a half type");

 public:
  template <class Stored, std::enable_if_t<std::is_same_v<const Stored, const T>, int> = 0>
  TableRope(const Config& config, const RowTable<Stored>& table) : Base(config) {
    refuse_bad(table);
    this->source_ = {
        {table.cos, table.sin, table.rows, table.pairs, table.row_stride, table.step}, false, this->path()};
  }

  /// Full rows can be applied, but not written out again or converted to.
  template <class Stored, std::enable_if_t<std::is_same_v<const Stored, const T>, int> = 0>
  TableRope(const Config& config, const FullRows<Stored>& full) : Base(config) {
    refuse_bad(full);
    const Index offset = full.rows == 0 ? 0 : this->geometry_.offset_in(full.head_dim);
    this->source_ = {{full.cos + offset, full.sin + offset, full.rows, 2 * this->geometry_.pairs, full.head_dim, 1},
                     true,
                     this->path()};
  }

 private:
  template <class Layout>
  void refuse_bad(const Layout& table) const {
    Status status;
    if (!detail::check_table(status, table, this->geometry_)) detail::fail(status.message());
  }
};

ROPEKIT_NAMESPACE_END
