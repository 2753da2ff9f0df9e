// Views of attention heads in the caller's memory.
#pragma once

#include <cstddef>

#include "element.hpp"
#include "host/refuse.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// `[batch, heads, seq, head_dim]` with any strides, counted in elements; each head is contiguous. Owns nothing and
/// needs no alignment. Heads may not overlap: sorted by stride, each axis longer than 1 must clear those below it.
template <class T>
struct View {
  static_assert(detail::is_element<T>,
                "ropekit rotates float, double, ropekit::float16 or ropekit::bfloat16, float8_e4m3 or q8_0. Name the "
                "format of your own buffer with ropekit::as<>(), or read and write it with loaded_by and stored_by");

  T* data = nullptr;
  Index batch = 1;
  Index heads = 0;
  Index seq = 0;
  Index head_dim = 0;
  Index batch_stride = 0;
  Index head_stride = 0;
  Index seq_stride = 0;
  /// Not for you to set. `tokens_first` notes its `batch_stride` here, so that a call can tell when `seq_stride` was
  /// widened by hand and `batch_stride` was forgotten.
  Index packed_batch_stride = 0;

  /// The view of `count` batch items, heads or tokens from `first`. Throws `Error` if they are not all in this one.
  [[nodiscard]] View slice_batch(Index first, Index count) const {
    return slice("batch items", &View::batch, batch_stride, first, count);
  }
  [[nodiscard]] View slice_heads(Index first, Index count) const {
    return slice("heads", &View::heads, head_stride, first, count);
  }
  [[nodiscard]] View slice_tokens(Index first, Index count) const {
    return slice("tokens", &View::seq, seq_stride, first, count);
  }

  template <class Const, std::enable_if_t<std::is_same_v<Const, const T> && !std::is_const_v<T>, int> = 0>
  operator View<Const>() const {
    return {data, batch, heads, seq, head_dim, batch_stride, head_stride, seq_stride, packed_batch_stride};
  }

 private:
  ROPEKIT_INLINE View slice(const char* name, Index View::* length, Index stride, Index first, Index count) const {
    detail::require(first >= 0 && count >= 0 && first <= this->*length && count <= this->*length - first,
                    "the slice of {} {} from {} leaves the view's {}", count, name, first, this->*length);
    const Index skipped = count == 0 || data == nullptr ? 0 : detail::wrapping_product(first, stride);
    detail::require(skipped % detail::block_of<T> == 0, "the slice starts at element {}, inside a block of {}", skipped,
                    detail::block_of<T>);
    View part = *this;
    part.data = reinterpret_cast<T*>(detail::bytes_of(data) + detail::bytes_in<T>(skipped));
    part.*length = count;
    return part;
  }
};

namespace detail {

// Packed storage is a pointer, or a container that must hold exactly the view's elements.
template <class Storage>
ROPEKIT_INLINE auto* packed_data(Storage& storage, Index elements) {
  if constexpr (std::is_pointer_v<Storage> || std::is_array_v<Storage>) {
    // An array may be a buffer with room to spare.
    constexpr Index held = std::extent_v<Storage> * block_of<std::remove_extent_t<Storage>>;
    require(held == 0 || elements <= held, "the array holds {} elements; the view's sizes give {}", held, elements);
    return storage;
  } else {
    const Index held = static_cast<Index>(storage.size()) * block_of<std::remove_pointer_t<decltype(storage.data())>>;
    require(held == elements, "the container holds {} elements; the view's sizes give {}", held, elements);
    return storage.data();
  }
}

template <class T>
View<T> with_heads_and_seq_swapped(const View<T>& view) {
  return {view.data,     view.batch,        view.seq,        view.heads,
          view.head_dim, view.batch_stride, view.seq_stride, view.head_stride};
}

template <class Tensor>
ROPEKIT_INLINE bool is_empty(const Tensor& view) {
  return view.batch == 0 || view.heads == 0 || view.seq == 0;
}

}  // namespace detail

/// Packed `[batch, heads, seq, head_dim]`. `storage` is a pointer, or a vector or span of exactly that size.
template <class Storage>
auto heads_first(Storage&& storage, Index batch, Index heads, Index seq, Index head_dim) {
  static_assert(!detail::is_temporary_owner<Storage>,
                "a view owns nothing, so its container cannot be a temporary: give the container a name");
  const Index head = detail::wrapping_product(seq, head_dim), item = detail::wrapping_product(heads, head);
  auto* data = detail::packed_data(storage, detail::wrapping_product(batch, item));
  return View<std::remove_pointer_t<decltype(data)>>{data, batch, heads, seq, head_dim, item, head, head_dim};
}
template <class Storage>
auto heads_first(Storage&& storage, Index heads, Index seq, Index head_dim) {
  return heads_first(std::forward<Storage>(storage), 1, heads, seq, head_dim);
}

/// Packed `[batch, seq, heads, head_dim]`. `storage` is a pointer, or a vector or span of exactly that size.
template <class Storage>
auto tokens_first(Storage&& storage, Index batch, Index seq, Index heads, Index head_dim) {
  auto view =
      detail::with_heads_and_seq_swapped(heads_first(std::forward<Storage>(storage), batch, seq, heads, head_dim));
  view.packed_batch_stride = view.batch_stride;
  return view;
}
template <class Storage>
auto tokens_first(Storage&& storage, Index seq, Index heads, Index head_dim) {
  return tokens_first(std::forward<Storage>(storage), 1, seq, heads, head_dim);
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
