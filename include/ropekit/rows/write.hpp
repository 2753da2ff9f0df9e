// Writing rows out to the caller's memory.
#pragma once

#include "../call/scratch.hpp"
#include "../options.hpp"
#include "callers.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Where a row goes: every `step`th element from `cos` and from `sin`, and again `echo` elements on unless that is 0.
struct RowPlaces {
  Byte *cos, *sin;
  Index row_stride, step, echo;
};

template <class T>
struct StoreRows {
  using Real = RealOf<T>;

  template <class L>
  ROPEKIT_INLINE static void run(Run rows, Real cos_scale, Real sin_scale, Index pairs, RowPlaces to) {
    using V = VectorOf<L, Real>;
    constexpr Index lanes = lanes_of<L, Real>;
    for (Index token = 0; token < rows.tokens; ++token) {
      Byte *cos = to.cos + token * bytes_in<T>(to.row_stride), *sin = to.sin + token * bytes_in<T>(to.row_stride);
      for_each_vector<lanes>(pairs, true, [&](Index pair, auto count) ROPEKIT_LAMBDA {
        const auto store_zipped = [&](Byte* array, const V& even, const V& odd) ROPEKIT_LAMBDA {
          constexpr bool reorders = Format<L, T>::reorders;
          Format<L, T>::store_zipped(destination(array + 2 * pair * size_of<T>, count, 2 * size_of<T>),
                                     reordered<L, false, reorders>(even), reordered<L, false, reorders>(odd));
        };
        const auto store = [&](Byte* array, const V& values) ROPEKIT_LAMBDA {
          if (to.step == 1) {
            store_at<L, T>(array, pair, values, count);
            if (to.echo != 0) store_at<L, T>(array, pair + to.echo, values, count);
          } else if (to.echo != 0) {
            store_zipped(array, values, values);
          } else {
            T packed[lanes];
            store_at<L, T>(bytes_of(packed), 0, values);
            for (Index i = 0; i < smaller(lanes, pairs - pair); ++i)
              write(array + bytes_in<T>((pair + i) * to.step), packed[i]);
          }
        };
        Angles<V> angles = angles_of<L, Real>(rows, token, pair, count);
        const V cosines = L::mul(angles.cos, L::fill(cos_scale)), sines = L::mul(angles.sin, L::fill(sin_scale));
        if (to.step == 2 && sin == cos + sizeof(T)) return store_zipped(cos, cosines, sines);
        store(cos, cosines);
        store(sin, sines);
      });
    }
  }
};

template <class T>
void fill_values(T* data, Index count, Index step, float value) {
  const auto stored = static_cast<T>(value);
  for (Index i = 0; i < count; ++i) write(bytes_of(data) + bytes_in<T>(i * step), stored);
}

// Writes the row that changes nothing.
template <class T>
void write_identity(const RowTable<T>& table, Index row) {
  fill_values(table.cos + row * table.row_stride, table.pairs, table.step, 1);
  fill_values(table.sin + row * table.row_stride, table.pairs, table.step, 0);
}
template <class T>
void write_identity(const FullRows<T>& full, Index row) {
  write_identity(separate_rows(full.cos, full.sin, full.rows, full.head_dim), row);
}

template <class T>
RowPlaces places_in(const RowTable<T>& table, Index row, const Geometry& /*geometry*/) {
  const Index first = row * table.row_stride;
  return {bytes_of(table.cos + first), bytes_of(table.sin + first), table.row_stride, table.step, 0};
}
template <class T>
RowPlaces places_in(const FullRows<T>& full, Index row, const Geometry& geometry) {
  const Index first = row * full.head_dim + geometry.offset_in(full.head_dim);
  const bool split = geometry.kind == RopeKind::SplitHalf;
  return {bytes_of(full.cos + first), bytes_of(full.sin + first), full.head_dim, split ? 1 : 2,
          split ? geometry.pairs : 1};
}

template <template <class> class Layout, class T, class Rows>
void write_rows(const Layout<T>& table, Rows rows, const Geometry& geometry, Direction direction) {
  Status status;
  const auto apart = [&](const char* name, const Footprint& read) {
    return check_apart(status, name, read, "the cos being written", Footprint(as_view(table, table.cos))) &&
           check_apart(status, name, read, "the sin being written", Footprint(as_view(table, table.sin)));
  };
  if (!check_alive(status, geometry) || !check_table(status, table, geometry) ||
      !check_direction<Rows>(status, direction)) {
    fail(status.message());
  }
  if (table.rows == 0) return;
  require(!rows.per_element(), "full rows cannot be written out again, since they have two values for a pair");
  if (!check_apart(status, "cos", Footprint(as_view(table, table.cos)), "sin", Footprint(as_view(table, table.sin))) ||
      !rows.check(status, 1, table.rows) || !rows.all_arrays(apart)) {
    fail(status.message());
  }
  const auto gain = static_cast<RealOf<T>>(gain_of(rows, direction));
  const bool has_gaps = is_a<FullRows, Layout<T>> && as_view(table, table.cos).head_dim != 2 * geometry.pairs;
  with_scratch<Rows, false>(geometry, [&](const Scratch& scratch) {
    for (Index row = 0; row < table.rows;) {
      const Run run = rows.run(0, row, table.rows, table.rows - row, scratch.rows);
      for (Index i = 0; (run.cos == nullptr || has_gaps) && i < run.tokens; ++i) write_identity(table, row + i);
      if (run.cos != nullptr) {
        run_job<StoreRows<T>, T>(geometry.path, run, gain, direction == Direction::Forward ? gain : -gain,
                                 geometry.pairs, places_in(table, row, geometry));
      }
      row += run.tokens;
    }
  });
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
