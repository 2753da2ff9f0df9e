// Walking memory a vector at a time, without touching a byte past its end.
#pragma once

#include "format.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Heads in memory, with strides in bytes.
template <class Pointer>
struct Heads {
  Pointer data;
  Index head_stride, token_stride;

  ROPEKIT_INLINE Pointer at(Index token, Index head) const { return data + token * token_stride + head * head_stride; }
  ROPEKIT_INLINE Heads operator+(Index bytes) const { return {data + bytes, head_stride, token_stride}; }
  ROPEKIT_INLINE Heads<const Byte*> readable() const { return {data, head_stride, token_stride}; }
};

// Giving a copy to a rare route that takes their address leaves the originals in registers.
template <class Pointer>
ROPEKIT_INLINE Heads<Pointer> copy_of(const Heads<Pointer>& heads) {
  return {heads.data, alone(heads.head_stride), heads.token_stride};
}

// How many heads a job is given. The schedule keeps them within the first-level cache where a job follows another.
struct HeadCount {
  Index tokens, heads;
};

template <class Visit>
ROPEKIT_INLINE void for_each_head(const HeadCount& count, const Visit& visit) {
  const Index tokens = count.tokens, heads = count.heads;
  for (Index token = 0; token < tokens; ++token) {
    for (Index head = 0; head < heads; ++head) visit(token, head);
  }
}

// Calls `visit(in, out)` on each head of two tensors. It steps, where compilers would multiply for each head.
template <class Visit>
ROPEKIT_INLINE void for_each_head(const Heads<const Byte*>& from, const Heads<Byte*>& to, const HeadCount& count,
                                  const Visit& visit) {
  for (Index token = 0; token < count.tokens; ++token) {
    const Byte* in = from.at(token, 0);
    Byte* out = to.at(token, 0);
    for (Index left = count.heads; left > 0; --left) {
      visit(in, out);
      in = advanced(in, from.head_stride);
      out = advanced(out, to.head_stride);
    }
  }
}

// In place of a count of lanes: all of them.
struct Whole {};

// Fewer elements than fill a vector go through a buffer, whose other lanes are zero.
struct PaddedSource {
  Byte buffer[2 * widest_vector] = {};

  ROPEKIT_NOINLINE PaddedSource(const Byte* from, Index bytes) {
    std::memcpy(buffer, from, static_cast<std::size_t>(bytes));
  }
  operator const Byte*() const { return buffer; }
};
struct PaddedDestination {
  Byte *to, buffer[2 * widest_vector];
  Index bytes;

  PaddedDestination(Byte* destination, Index size) : to(destination), bytes(size) {}
  ROPEKIT_NOINLINE ~PaddedDestination() { std::memcpy(to, buffer, static_cast<std::size_t>(bytes)); }
  operator Byte*() { return buffer; }
};

// What to give a load or a store that may touch only `count` lanes of `lane_bytes` each. Valid for one statement.
ROPEKIT_INLINE const Byte* source(const Byte* from, Whole /*count*/, Index /*lane_bytes*/) { return from; }
ROPEKIT_INLINE Byte* destination(Byte* to, Whole /*count*/, Index /*lane_bytes*/) { return to; }
ROPEKIT_INLINE PaddedSource source(const Byte* from, Index count, Index lane_bytes) {
  return {from, count * lane_bytes};
}
ROPEKIT_INLINE PaddedDestination destination(Byte* to, Index count, Index lane_bytes) {
  return {to, count * lane_bytes};
}

// The vector that starts at element `index` of an array of T.
template <class L, class T, class Count = Whole>
ROPEKIT_INLINE auto load_at(const Byte* array, Index index, Count count = {}) {
  return Format<L, T>::load(source(array + index * size_of<T>, count, size_of<T>));
}
template <class L, class T, class V, class Count = Whole>
ROPEKIT_INLINE void store_at(Byte* array, Index index, const V& values, Count count = {}) {
  Format<L, T>::store(destination(array + index * size_of<T>, count, size_of<T>), values);
}

// Calls `visit(index, Whole{})` for each full vector of `length` elements, then `visit(index, count)` for the rest.
// With `repeats`, the rest is instead a full vector that overlaps the one before. That is quicker, and right whenever
// the input is not also the output.
template <Index Lanes, class Visit>
ROPEKIT_INLINE void for_each_vector(Index length, bool repeats, const Visit& visit) {
  const Index last = length - Lanes;
  Index index = 0;
  while (last >= 0) {
    do {
      visit(index, Whole{});
    } while ((index += Lanes) <= last);
    if (ROPEKIT_LIKELY(index == length)) return;
    if (!repeats) break;
    index = last;
  }
  visit(index, length - index);
}

// Reduces many short lists at once, at a fraction of the shuffles that one at a time would take. Lane i of the result
// combines values i * Count to (i + 1) * Count of the vectors `vector_at(first)`, `vector_at(first + 1)`, ...
// `Count` is at least the number of lanes. Every layer pairs the same values, however it brings them together.
template <class L, class Real, Index Count, class VectorAt, class Combine>
ROPEKIT_INLINE auto combine_neighbours(Index first, const VectorAt& vector_at, const Combine& combine) {
  if constexpr (Count == 1) {
    return vector_at(first);
  } else {
    const auto low = combine_neighbours<L, Real, Count / 2>(first, vector_at, combine);
    const auto high = combine_neighbours<L, Real, Count / 2>(first + Count / 2, vector_at, combine);
    constexpr bool across_vectors = Count > lanes_of<L, Real>;
    if constexpr (!across_vectors && Count * size_of<Real> > 16) {
      const auto both = L::unzip_groups(low, high);
      return combine(both.first, both.second);
    } else {
      const auto both = L::unzip(low, high);
      return reordered<L, across_vectors, false>(combine(both.first, both.second));
    }
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
