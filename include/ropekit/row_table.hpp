// Rows of cos and sin in the caller's memory, for `TableRope` to read or `write_rows` to fill. A row holds the values
// for one position.
#pragma once

#include "host/bits.hpp"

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

/// Two `[rows][head_dim]` arrays with a value for every element, as transformers and diffusers hold them. They turn a
/// head x into `x * cos + (x P) * sin`, with the P of `write_pair_matrix`, so the two elements of a pair may have
/// different values. With partial rotary the rows may cover the rotated span alone; otherwise they are 1 and 0 outside
/// it, where they are not read.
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

ROPEKIT_NAMESPACE_END
