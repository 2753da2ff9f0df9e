// Views of attention heads in the caller's memory.
#pragma once

#include <cstddef>

#include "element.hpp"
#include "status.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// `[batch, heads, seq, head_dim]` with any strides, counted in elements; each head is contiguous. Owns nothing and
/// needs no alignment. Heads may not overlap: sorted by stride, each axis longer than 1 must clear those below it.
template <class T>
struct View {
  static_assert(std::is_floating_point_v<detail::RealOf<T>>);  // RealOf refuses other types, with a message.

  T* data = nullptr;
  Index batch = 1;
  Index heads = 0;
  Index seq = 0;
  Index head_dim = 0;
  Index batch_stride = 0;
  Index head_stride = 0;
  Index seq_stride = 0;

  template <class Const, std::enable_if_t<std::is_same_v<Const, const T> && !std::is_const_v<T>, int> = 0>
  operator View<Const>() const {
    return {data, batch, heads, seq, head_dim, batch_stride, head_stride, seq_stride};
  }
};

namespace detail {

// A product that is too large wraps here, and is refused when the view is checked.
inline Index wrapping_product(Index a, Index b) {
  return static_cast<Index>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

// Packed storage is a pointer, or a container that must hold exactly the view's elements.
template <class Storage>
auto* packed_data(Storage&& storage, Index elements) {
  using Plain = std::remove_reference_t<Storage>;
  if constexpr (std::is_pointer_v<Plain> || std::is_array_v<Plain>) {
    constexpr Index extent = std::extent_v<Plain>;  // An array may be a buffer with room to spare.
    require(extent == 0 || elements <= extent, "the array holds {} elements; the view's sizes give {}", extent,
            elements);
    return storage;
  } else {
    require(static_cast<Index>(storage.size()) == elements, "the container holds {} elements; the view's sizes give {}",
            storage.size(), elements);
    return storage.data();
  }
}

template <class T>
View<T> with_heads_and_seq_swapped(const View<T>& view) {
  return {view.data,     view.batch,        view.seq,        view.heads,
          view.head_dim, view.batch_stride, view.seq_stride, view.head_stride};
}

template <class T>
bool is_empty(const View<T>& view) {
  return view.batch == 0 || view.heads == 0 || view.seq == 0;
}

}  // namespace detail

/// Packed `[batch, heads, seq, head_dim]`. `storage` is a pointer, or a vector or span of exactly that size.
template <class Storage>
auto heads_first(Storage&& storage, Index batch, Index heads, Index seq, Index head_dim) {
  const Index head = detail::wrapping_product(seq, head_dim), item = detail::wrapping_product(heads, head);
  auto* data = detail::packed_data(storage, detail::wrapping_product(batch, item));
  return View<std::remove_pointer_t<decltype(data)>>{data, batch, heads, seq, head_dim, item, head, head_dim};
}
template <class Storage>
auto heads_first(Storage&& storage, Index heads, Index seq, Index head_dim) {
  return heads_first(storage, 1, heads, seq, head_dim);
}

/// Packed `[batch, seq, heads, head_dim]`. `storage` is a pointer, or a vector or span of exactly that size.
template <class Storage>
auto tokens_first(Storage&& storage, Index batch, Index seq, Index heads, Index head_dim) {
  return detail::with_heads_and_seq_swapped(heads_first(storage, batch, seq, heads, head_dim));
}
template <class Storage>
auto tokens_first(Storage&& storage, Index seq, Index heads, Index head_dim) {
  return tokens_first(storage, 1, seq, heads, head_dim);
}

/// A strided mdspan whose extents are `[heads, seq, head_dim]`, after an optional batch.
template <class Mdspan>
auto heads_first(const Mdspan& span) {
  static_assert(Mdspan::rank() == 3 || Mdspan::rank() == 4, "the mdspan must have rank 3 or 4");
  constexpr std::size_t first = Mdspan::rank() - 3;
  const auto extent = [&](std::size_t axis) { return static_cast<Index>(span.extent(axis)); };
  const auto stride = [&](std::size_t axis) { return static_cast<Index>(span.stride(axis)); };
  const View<typename Mdspan::element_type> view{span.data_handle(), first == 0 ? 1 : extent(0), extent(first),
                                                 extent(first + 1),  extent(first + 2),          stride(0),
                                                 stride(first),      stride(first + 1)};
  detail::require(detail::is_empty(view) || stride(first + 2) == 1,
                  "the mdspan's last stride is {}; a head must be contiguous", stride(first + 2));
  return view;
}

/// A strided mdspan whose extents are `[seq, heads, head_dim]`, after an optional batch.
template <class Mdspan>
auto tokens_first(const Mdspan& span) {
  return detail::with_heads_and_seq_swapped(heads_first(span));
}

ROPEKIT_NAMESPACE_END
