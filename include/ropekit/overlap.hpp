// Whether a view can be addressed, and whether heads overlap within it or with another view's.
#pragma once

#include <algorithm>
#include <utility>

#include "view.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Leaves room to add and subtract the reaches of two views.
inline constexpr Index max_view_bytes = sizeof(void*) == 8 ? Index{1} << 60 : (Index{1} << 31) - 1;

inline std::uint64_t magnitude(Index value) {
  return value < 0 ? 0 - static_cast<std::uint64_t>(value) : static_cast<std::uint64_t>(value);
}

// One axis of a non-empty view. An axis of length 1 is never stepped along, so its stride does not count.
struct Axis {
  std::uint64_t steps, stride;

  Axis(Index length, Index signed_stride)
      : steps(static_cast<std::uint64_t>(length) - 1), stride(length == 1 ? 0 : magnitude(signed_stride)) {}
  std::uint64_t reach() const { return steps * stride; }
  bool overflows() const { return steps != 0 && stride > static_cast<std::uint64_t>(max_view_bytes) / steps; }
  bool clears(std::uint64_t head, const Axis& a, const Axis& b) const {
    return steps == 0 || stride >= head + (a.stride <= stride ? a.reach() : 0) + (b.stride <= stride ? b.reach() : 0);
  }
};

// `view` has positive sizes, and a head_dim within the limit.
template <class T>
ROPEKIT_NOINLINE bool check_any_strides(Status& status, const char* name, const View<T>& view) {
  const Axis a(view.batch, view.batch_stride), b(view.heads, view.head_stride), c(view.seq, view.seq_stride);
  const auto head = static_cast<std::uint64_t>(view.head_dim);
  // Division is slow beside a decode step, and only large values need it.
  const bool large = (a.steps | a.stride | b.steps | b.stride | c.steps | c.stride) >> 31 != 0;
  if ((large && (a.overflows() || b.overflows() || c.overflows())) ||
      head + a.reach() + b.reach() + c.reach() > static_cast<std::uint64_t>(max_view_bytes / size_of<T>)) {
    return status.refuse("the sizes and strides of {} overflow; a view may span {} bytes", name, max_view_bytes);
  }
  return (a.clears(head, b, c) && b.clears(head, a, c) && c.clears(head, a, b)) ||
         status.refuse(
             "heads overlap in {} (batch_stride {}, head_stride {}, seq_stride {}); sorted by stride, each axis "
             "must clear those below it",
             name, view.batch_stride, view.head_stride, view.seq_stride);
}

// Accepts the usual nestings in a few instructions, since the full check costs as much as rotating several heads.
template <class T>
ROPEKIT_INLINE bool check_strides(Status& status, const char* name, const View<T>& view) {
  const Index all = view.batch | view.heads | view.seq | view.batch_stride | view.head_stride | view.seq_stride;
  if (sizeof(void*) == 8 && static_cast<std::uint64_t>(all) >> 28 == 0) {
    const Index all_heads = view.heads * view.head_stride, all_tokens = view.seq * view.seq_stride;
    if (((view.head_stride >= view.head_dim && view.seq_stride >= all_heads) ||
         (view.seq_stride >= view.head_dim && view.head_stride >= all_tokens)) &&
        (view.batch == 1 || view.batch_stride >= std::max(all_heads, all_tokens))) {
      return true;
    }
  }
  return check_any_strides(status, name, view);
}

// The bytes of a checked view: `run` bytes at every step of three axes, in any order.
struct Footprint {
  std::uint64_t first, run;
  Axis axes[3];

  template <class T>
  ROPEKIT_INLINE explicit Footprint(const View<T>& view)
      : first(reinterpret_cast<std::uintptr_t>(view.data)),
        run(static_cast<std::uint64_t>(view.head_dim) * sizeof(T)),
        axes{along<T>(view.batch, view.batch_stride), along<T>(view.heads, view.head_stride),
             along<T>(view.seq, view.seq_stride)} {}

  template <class T>
  ROPEKIT_INLINE Axis along(Index length, Index stride) {
    const Axis axis(length, wrapping_product(stride, size_of<T>));
    if (stride < 0) first -= axis.reach();
    return axis;
  }
  std::uint64_t size() const { return run + axes[0].reach() + axes[1].reach() + axes[2].reach(); }
  bool hull_meets(const Footprint& other) const {
    return other.first - first < size() || first - other.first < other.size();
  }
  Axis& outermost() {
    return *std::max_element(axes, axes + 3, [](const Axis& a, const Axis& b) { return a.stride < b.stride; });
  }
};

// Exact. Takes the widest axis off `a` and tries only the slices that lie within reach of `b`. When `b` has the same
// stride, as in a fused buffer, only the difference of the two indices matters, so the cost does not grow with seq.
inline bool share_bytes(Footprint a, Footprint b) {
  if (!a.hull_meets(b)) return false;
  if (a.outermost().stride < b.outermost().stride) std::swap(a, b);
  Axis outer = std::exchange(a.outermost(), Axis(1, 0));
  if (outer.stride == 0) return true;
  if (b.outermost().stride == outer.stride) {
    const Axis same = std::exchange(b.outermost(), Axis(1, 0));
    a.first -= same.reach();
    outer.steps += same.steps;
  }
  const auto gap = static_cast<Index>(b.first - a.first), stride = static_cast<Index>(outer.stride);
  const Index last = std::min(static_cast<Index>(outer.steps), (gap + static_cast<Index>(b.size())) / stride);
  for (Index i = std::max(Index{0}, (gap - static_cast<Index>(a.size())) / stride); i <= last; ++i) {
    Footprint slice = a;
    slice.first += static_cast<std::uint64_t>(i * stride);
    if (share_bytes(slice, b)) return true;
  }
  return false;
}

template <class A, class B>
ROPEKIT_INLINE bool overlap(const View<A>& a, const View<B>& b) {
  return Footprint(a).hull_meets(Footprint(b)) && share_bytes(Footprint(a), Footprint(b));
}

// Whether two views of equal sizes name the same elements in the same order.
template <class A, class B>
ROPEKIT_INLINE bool same_elements(const View<A>& a, const View<B>& b) {
  return std::is_same_v<const A, const B> && bytes_of(a.data) == bytes_of(b.data) &&
         (a.batch == 1 || a.batch_stride == b.batch_stride) && (a.heads == 1 || a.head_stride == b.head_stride) &&
         (a.seq == 1 || a.seq_stride == b.seq_stride);
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
