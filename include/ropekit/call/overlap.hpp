// Whether a view can be addressed, and whether heads overlap within it or with another view's.
#pragma once

#include <utility>

#include "../view.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Leaves room to add and subtract the reaches of two views.
inline constexpr Index max_view_bytes = sizeof(void*) == 8 ? Index{1} << 60 : (Index{1} << 31) - 1;

// The batch, heads or tokens of a non-empty view. A dimension of length 1 is never stepped along, so its stride does
// not count.
struct Dimension {
  std::uint64_t steps, stride;

  ROPEKIT_INLINE Dimension(Index length, Index signed_stride)
      : steps(static_cast<std::uint64_t>(length) - 1), stride(length == 1 ? 0 : magnitude(signed_stride)) {}
  ROPEKIT_INLINE std::uint64_t reach() const { return steps * stride; }
  // Division is slow beside a decode step, and only large values need it.
  bool overflows() const {
    return (steps | stride) >> 31 != 0 && steps != 0 && stride > static_cast<std::uint64_t>(max_view_bytes) / steps;
  }
  bool clears(std::uint64_t head, const Dimension& a, const Dimension& b) const {
    return steps == 0 || stride >= head + (a.stride <= stride ? a.reach() : 0) + (b.stride <= stride ? b.reach() : 0);
  }
};

// `view` has positive sizes, and a head_dim within the limit.
template <class T>
ROPEKIT_INLINE bool check_reach(Status& status, const char* name, const View<T>& view) {
  const Dimension a(view.batch, view.batch_stride), b(view.heads, view.head_stride), c(view.seq, view.seq_stride);
  const auto head = static_cast<std::uint64_t>(view.head_dim);
  if (a.overflows() || b.overflows() || c.overflows() ||
      head + a.reach() + b.reach() + c.reach() >
          static_cast<std::uint64_t>(max_view_bytes / (size_of<T> / block_of<T>))) {
    return refuse(status, "the sizes and strides of {} overflow; a view may span {} bytes", name, max_view_bytes);
  }
  return true;
}

template <class T>
ROPEKIT_COLD bool check_any_strides(Status& status, const char* name, View<T> view) {
  if (!check_reach(status, name, view)) return false;
  const Dimension a(view.batch, view.batch_stride), b(view.heads, view.head_stride), c(view.seq, view.seq_stride);
  const auto head = static_cast<std::uint64_t>(view.head_dim);
  if (!a.clears(head, b, c) || !b.clears(head, a, c) || !c.clears(head, a, b)) {
    return refuse(status,
                  "heads overlap in {} (batch_stride {}, head_stride {}, seq_stride {}); sorted by stride, each axis "
                  "must clear those below it",
                  name, view.batch_stride, view.head_stride, view.seq_stride);
  }
  // One token of `[seq, batch, heads, head_dim]` has such strides by right.
  const bool widened = view.batch > 1 && view.packed_batch_stride == view.batch_stride &&
                       view.seq_stride > view.batch_stride && view.seq_stride % view.head_dim == 0 &&
                       (view.seq > 1 || view.seq_stride != view.batch * view.batch_stride);
  return !widened || refuse(status,
                            "{} had its seq_stride widened to {}, but its batch_stride is still {}. Make one view of "
                            "the whole buffer and take slice_heads of it",
                            name, view.seq_stride, view.batch_stride);
}

// Accepts the usual nestings in a few instructions, since the full check costs as much as rotating several heads.
template <class Report, class T>
ROPEKIT_INLINE bool check_strides([[maybe_unused]] Report& report, [[maybe_unused]] const char* name,
                                  const View<T>& view) {
  // A stride counts only where there is a second head, token or batch item to step to.
  const Index head = view.head_stride, token = view.seq == 1 ? 0 : view.seq_stride;
  const Index item = view.batch == 1 ? 0 : view.batch_stride;
  constexpr int safe_bits = sizeof(void*) == 8 ? 27 : 12;
  if (static_cast<std::uint64_t>(view.batch | view.heads | view.seq | item | head | token) >> safe_bits == 0) {
    const Index all_heads = view.heads * head, all_tokens = view.seq * token;
    if (((head >= view.head_dim && (view.seq == 1 || token >= all_heads)) ||
         (token >= view.head_dim && head >= all_tokens)) &&
        (view.batch == 1 || (item >= larger(all_heads, all_tokens) && item >= view.seq_stride))) {
      return true;
    }
  }
  if constexpr (std::is_same_v<Report, Status>) return check_any_strides(report, name, view);
  return false;
}

// The bytes of a checked view: `head_bytes` at every step of three dimensions, in any order.
struct Footprint {
  std::uint64_t first, head_bytes;
  Dimension dimensions[3];

  template <class T>
  ROPEKIT_INLINE explicit Footprint(const View<T>& view) : Footprint(view.data, bytes_in<T>(view.head_dim)) {
    dimensions[0] = along(view.batch, bytes_in<T>(view.batch_stride));
    dimensions[1] = along(view.heads, bytes_in<T>(view.head_stride));
    dimensions[2] = along(view.seq, bytes_in<T>(view.seq_stride));
  }
  ROPEKIT_INLINE Footprint(const void* data, Index bytes)
      : first(reinterpret_cast<std::uintptr_t>(data)),
        head_bytes(static_cast<std::uint64_t>(bytes)),
        dimensions{{1, 0}, {1, 0}, {1, 0}} {}

  ROPEKIT_INLINE Dimension along(Index length, Index stride) {
    const Dimension dimension(length, stride);
    if (stride < 0) first -= dimension.reach();
    return dimension;
  }
  ROPEKIT_INLINE std::uint64_t size() const {
    return head_bytes + dimensions[0].reach() + dimensions[1].reach() + dimensions[2].reach();
  }
  // Whether the two meet if each is taken from its first byte to its last, gaps and all.
  ROPEKIT_INLINE bool hull_meets(const Footprint& other) const {
    return other.first - first < size() || first - other.first < other.size();
  }
  Dimension& outermost() {
    Dimension& wider = dimensions[dimensions[0].stride < dimensions[1].stride ? 1 : 0];
    return wider.stride < dimensions[2].stride ? dimensions[2] : wider;
  }
};

// `lists` lists of `count` values each, `stride` values apart.
template <class T>
ROPEKIT_INLINE Footprint array_of(const T* data, Index count, Index lists = 1, Index stride = 0) {
  Footprint footprint(data, count * size_of<T>);
  footprint.dimensions[0] = footprint.along(lists, wrapping_product(stride, size_of<T>));
  return footprint;
}

// Exact. Takes the widest dimension off `a` and tries only the slices that lie within reach of `b`. When `b` has the
// same stride, as in a fused buffer, only the difference of the two indices matters, so the cost does not grow with
// seq.
ROPEKIT_NOINLINE inline bool share_bytes(Footprint a, Footprint b) {
  if (!a.hull_meets(b)) return false;
  if (a.outermost().stride < b.outermost().stride) std::swap(a, b);
  Dimension outer = std::exchange(a.outermost(), Dimension(1, 0));
  if (outer.stride == 0) return true;
  if (b.outermost().stride == outer.stride) {
    const Dimension same = std::exchange(b.outermost(), Dimension(1, 0));
    a.first -= same.reach();
    outer.steps += same.steps;
  }
  const auto gap = static_cast<Index>(b.first - a.first), stride = static_cast<Index>(outer.stride);
  const Index last = smaller(static_cast<Index>(outer.steps), (gap + static_cast<Index>(b.size())) / stride);
  for (Index i = larger(0, (gap - static_cast<Index>(a.size())) / stride); i <= last; ++i) {
    Footprint slice = a;
    slice.first += static_cast<std::uint64_t>(i * stride);
    if (share_bytes(slice, b)) return true;
  }
  return false;
}

template <class Report>
ROPEKIT_INLINE bool check_apart(Report& report, const char* a_name, const Footprint& a, const char* b_name,
                                const Footprint& b) {
  return !a.hull_meets(b) || (std::is_same_v<Report, Status> && !share_bytes(a, b)) ||
         refuse(report, "{} and {} share memory", a_name, b_name);
}

// Whether, in every token, `b`'s heads lie between those of `a` and the next token's, as in a fused QKV buffer. Both
// views have passed at a glance, with equal batch and seq.
template <class A, class B>
ROPEKIT_INLINE bool take_turns(const View<A>& a, const View<B>& b) {
  const auto token = static_cast<std::uint64_t>(bytes_in<A>(a.seq_stride));
  const std::uint64_t gap = reinterpret_cast<std::uintptr_t>(b.data) - reinterpret_cast<std::uintptr_t>(a.data);
  return std::is_same_v<const A, const B> && a.seq_stride == b.seq_stride &&
         (a.batch == 1 ||
          (a.batch_stride == b.batch_stride && a.batch_stride >= a.seq * a.seq_stride && a.seq_stride > 0)) &&
         gap >= static_cast<std::uint64_t>(bytes_in<A>((a.heads - 1) * a.head_stride + a.head_dim)) && gap <= token &&
         token - gap >= static_cast<std::uint64_t>(bytes_in<B>((b.heads - 1) * b.head_stride + b.head_dim));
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
