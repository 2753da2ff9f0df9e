// What the kernel is given: a few tokens of a few heads, and each token's row.
#pragma once

#include "row.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Heads in memory, with strides in bytes.
template <class Pointer>
struct Heads {
  Pointer data;
  Index head_stride, token_stride;

  Pointer at(Index head, Index token) const { return data + head * head_stride + token * token_stride; }
};

// Each includes the one before it.
enum class Work {
  InPlace,    // Touches the rotated span alone.
  WholeHead,  // Has a source apart from its destination, and carries the other elements over.
  Normed,     // Begins with an RMS norm.
};

// The most tokens x heads under a norm.
inline constexpr Index max_chunk_heads = 128;

template <class Real>
struct Chunk {
  Heads<Byte*> destination;
  const Row<Real>* rows;
  Index tokens, heads;
  Index offset, pairs;
  Index prefetch;  // Bytes from a head to one that is wanted soon, or 0.
  RowScale<Real> row_scale;
  bool scales_rows;

  // From Work::WholeHead on.
  bool carries;
  Real head_scale;
  Heads<const Byte*> source;
  Index head_dim;

  // For Work::Normed.
  const Byte* weight;  // A Real for each element.
  Real epsilon;        // Times head_dim, to go with a sum of squares.
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
