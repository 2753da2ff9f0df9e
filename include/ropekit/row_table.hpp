// Rows of cos and sin in the caller's memory, to read from or to write to.
#pragma once

#include "geometry.hpp"
#include "kernel/row_jobs.hpp"
#include "overlap.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Pair j of row r has its cos at `cos[r * row_stride + j * step]`, and its sin likewise.
template <class T>
struct RowTable {
  T* cos = nullptr;
  T* sin = nullptr;
  Index rows = 0;
  Index pairs = 0;
  Index row_stride = 0;
  Index step = 1;
};

/// ONNX: two `[rows][pairs]` arrays.
template <class T>
RowTable<T> separate_rows(T* cos, T* sin, Index rows, Index pairs) {
  return {cos, sin, rows, pairs, pairs, 1};
}
/// vLLM: each row is every cos, then every sin.
template <class T>
RowTable<T> cos_then_sin(T* data, Index rows, Index pairs) {
  return {data, data == nullptr ? data : data + pairs, rows, pairs, detail::wrapping_product(2, pairs), 1};
}
/// ggml: each row is cos, sin, cos, sin, ...
template <class T>
RowTable<T> cos_sin_pairs(T* data, Index rows, Index pairs) {
  return {data, data == nullptr ? data : data + 1, rows, pairs, detail::wrapping_product(2, pairs), 2};
}

/// Two `[rows][head_dim]` arrays with a value for every element: 1 and 0 where nothing turns.
template <class T>
struct FullRows {
  T* cos = nullptr;
  T* sin = nullptr;
  Index rows = 0;
  Index head_dim = 0;
};
template <class T>
FullRows<T> full_rows(T* cos, T* sin, Index rows, Index head_dim) {
  return {cos, sin, rows, head_dim};
}

namespace detail {

// One of a table's arrays as a view of one-element heads, so that the checks on views serve.
template <class T>
View<T> as_view(const RowTable<T>& table, T* data) {
  return {data, 1, table.pairs, table.rows, 1, 0, table.step, table.row_stride};
}
template <class T>
View<T> as_view(const FullRows<T>& full, T* data) {
  return {data, 1, 1, full.rows, full.head_dim, 0, 0, full.head_dim};
}

template <class Table>
bool check_arrays(Status& status, const Table& table) {
  if (table.rows < 0) return status.refuse("the table has {} rows; that may not be negative", table.rows);
  if (table.rows == 0) return true;
  if (table.cos == nullptr || table.sin == nullptr) return status.refuse("the table's cos or sin is null");
  return check_strides(status, "the table, whose step and row_stride stand as head and seq", as_view(table, table.cos));
}

template <class T>
bool check_table(Status& status, const RowTable<T>& table, const Geometry& geometry) {
  if (table.pairs != geometry.pairs) {
    return status.refuse("the table has {} pairs; rotary_dim / 2 is {}", table.pairs, geometry.pairs);
  }
  return check_arrays(status, table);
}
template <class T>
bool check_table(Status& status, const FullRows<T>& full, const Geometry& geometry) {
  if (!geometry.fits(full.head_dim)) {
    return status.refuse("the rows have head_dim {}; the config's is {}", full.head_dim, geometry.head_dim);
  }
  return check_arrays(status, full);
}

// Writes one row's cos and sin, each to every `step`th element.
template <class T>
void write_row(T* cos, T* sin, Index step, const Row<RealOf<T>>& row, RowScale<RealOf<T>> scale,
               const Geometry& geometry) {
  T packed[2][max_head_dim / 2];
  const bool direct = step == 1;
  dispatch<T>(geometry.path, StoreRow<T>{row, scale, bytes_of(direct ? cos : packed[0]),
                                         bytes_of(direct ? sin : packed[1]), geometry.pairs});
  for (Index j = 0, pairs = direct ? 0 : geometry.pairs; j < pairs; ++j) {
    write(bytes_of(cos) + j * step * size_of<T>, packed[0][j]);
    write(bytes_of(sin) + j * step * size_of<T>, packed[1][j]);
  }
}

template <class T>
void fill_values(T* data, Index first, Index end, Index step, float value) {
  const auto stored = static_cast<T>(value);
  for (Index i = first; i < end; ++i) write(bytes_of(data) + i * step * size_of<T>, stored);
}

// A padding token gets the row that changes nothing.
template <class T>
void write_row(const RowTable<T>& table, Index index, const Row<RealOf<T>>& row, RowScale<RealOf<T>> scale,
               const Geometry& geometry) {
  T *cos = table.cos + index * table.row_stride, *sin = table.sin + index * table.row_stride;
  if (row.cos != nullptr) return write_row(cos, sin, table.step, row, scale, geometry);
  fill_values(cos, 0, table.pairs, table.step, 1);
  fill_values(sin, 0, table.pairs, table.step, 0);
}
template <class T>
void write_row(const FullRows<T>& full, Index index, const Row<RealOf<T>>& row, RowScale<RealOf<T>> scale,
               Geometry geometry) {
  T *cos = full.cos + index * full.head_dim, *sin = full.sin + index * full.head_dim;
  geometry.offset = geometry.offset_in(full.head_dim);
  if (row.cos == nullptr || full.head_dim != 2 * geometry.pairs) {
    fill_values(cos, 0, full.head_dim, 1, 1);
    fill_values(sin, 0, full.head_dim, 1, 0);
  }
  if (row.cos == nullptr) return;
  for (const Index first : {geometry.first_of(0), geometry.second_of(0)}) {
    write_row(cos + first, sin + first, geometry.kind == RopeKind::SplitHalf ? 1 : 2, row, scale, geometry);
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
