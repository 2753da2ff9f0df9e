// TableRope: rows looked up in the caller's table.
#pragma once

#include "verbs.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Rotates by a table of T whose values need not be true cosines; `Verbs` lists its calls, of which it has no shift
/// and no inverse. A position is a row number; without position ids, pass `starting_at(0)` or `RowPerToken{}`.
/// It allocates nothing and is cheap enough to make for each call.
template <class T, RopeKind Kind = RopeKind::Unset>
class TableRope : public Verbs<TableRope<T, Kind>, T, Kind> {
  using Base = Verbs<TableRope, T, Kind>;
  friend Base;

 public:
  /// Takes the head, span, pairing and path from `config`. The table's memory must outlive this object.
  template <class Stored, std::enable_if_t<std::is_same_v<const Stored, const T>, int> = 0>
  TableRope(const Config& config, const RowTable<Stored>& table)
      : Base(config), table_{table.cos, table.sin, table.rows, table.pairs, table.row_stride, table.step} {
    Status status;
    if (!detail::check_table(status, table_, this->geometry())) detail::fail(status.message());
  }

 private:
  template <class Positions>
  struct Rows {
    using Real = detail::RealOf<T>;
    static constexpr bool is_signed = false, is_rotation = false;
    static constexpr Index scratch_rows = 1;

    const TableRope& rope;
    Positions positions;
    bool padding;
    double gain = 1;

    ROPEKIT_INLINE bool check(Status& status, Index batch, Index seq) const {
      static_assert(std::is_integral_v<decltype(positions.at(0, 0))>, "a table has whole positions; see ComputedRope");
      return detail::check_positions(status, positions, {batch, seq, 1, false},
                                     {"position", 0, rope.table_.rows - 1, "the table's rows", padding});
    }

    ROPEKIT_INLINE detail::Row<Real> at(Index batch, Index token, Index seq, detail::Byte* scratch) const {
      token += batch * detail::batch_step(positions, seq);
      if (padding && detail::is_negative(positions, token)) return {};
      const RowTable<const T>& table = rope.table_;
      const Index first = static_cast<Index>(positions.at(token, 0)) * table.row_stride * detail::size_of<T>;
      const detail::Byte *cos = detail::bytes_of(table.cos) + first, *sin = detail::bytes_of(table.sin) + first;
      if (std::is_same_v<T, Real> && table.step == 1) return {cos, sin, nullptr, 1};
      detail::Byte* second = scratch + detail::half_row_bytes<Real>(table.pairs);
      detail::dispatch<Real>(rope.path(), detail::Gather<T, Real>{cos, table.step, table.pairs, -Real{0}, scratch});
      detail::dispatch<Real>(rope.path(), detail::Gather<T, Real>{sin, table.step, table.pairs, -Real{0}, second});
      return {scratch, second, nullptr, 1};
    }
  };

  template <bool Shifting, class Positions>
  ROPEKIT_INLINE Rows<Positions> rows(const Positions& positions, bool padding) const {
    static_assert(!Shifting, "a caller's table may hold a gain, which a shift would apply again");
    static_assert(!detail::is_a<PerAxis, Positions>, "a caller's table has one axis; make M-RoPE rows with write_rows");
    return {*this, positions, padding};
  }

  RowTable<const T> table_;
};

ROPEKIT_NAMESPACE_END
