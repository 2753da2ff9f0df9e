// What may follow the positions in a call, in any order and each at most once.
#pragma once

#include <cstddef>

#include "element.hpp"
#include "positions.hpp"
#include "view.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Of the rotation and its gain alone: a norm or `Scale` in the same call is applied as usual.
enum class Direction {
  Forward,
  Inverse,    ///< Undoes the rotation and removes the gain.
  Transpose,  ///< Turns back and applies the gain: the backward pass.
};

/// Marks tokens with a negative position as padding. They stay as they are in place, are copied out of place, and are
/// not written to a paged cache.
struct SkipNegative {};

/// Does share `index` of `count` equal shares of the call. Every share checks the whole call.
struct Part {
  Index index, count;

  template <class A, class B>
  Part(A which, B of) : index(static_cast<Index>(which)), count(static_cast<Index>(of)) {}
};

/// A norm's weights, in the caller's memory: a contiguous range of float, float16 or bfloat16, or a pointer to them
/// and their number. `Weights{}` is a norm that has none.
struct Weights {
  enum class Type { Absent, Float, Float16, Bfloat16 };

  Type type = Type::Absent;
  const void* data = nullptr;
  Index count = 0;

  constexpr Weights() {}  // NOLINT(modernize-use-equals-default): this way it is no aggregate in C++17.

  template <class T, class Count>
  Weights(const T* values, Count length)
      : type(std::is_same_v<T, float> ? Type::Float : (std::is_same_v<T, float16> ? Type::Float16 : Type::Bfloat16)),
        data(values),
        count(static_cast<Index>(length)) {
    static_assert(detail::is_one_of<T, float, float16, bfloat16>,
                  "weights are float, float16 or bfloat16; name the format of your own half type with as<>()");
  }

  template <class Range, std::enable_if_t<detail::is_range<detail::Plain<Range>>, int> = 0>
  Weights(Range&& range)
      : Weights(std::data(range), std::size(range)) {  // NOLINT(bugprone-forwarding-reference-overload)
    static_assert(!detail::is_temporary_owner<Range>,
                  "a norm keeps pointing to its weights, so they cannot be a temporary: give the container a name");
  }

  template <class Pointer, std::enable_if_t<std::is_pointer_v<Pointer> || std::is_null_pointer_v<Pointer>, int> = 0>
  Weights(const Pointer& /*values*/) {
    static_assert(std::is_void_v<Pointer>,
                  "weights carry their length: write RmsNorm{vector_or_span, epsilon} or RmsNorm{Weights{pointer, "
                  "count}, epsilon}, or RmsNorm{no_weights, epsilon} for a norm that has none");
  }
};

/// For a norm without weights, as Llama 4 has.
inline constexpr Weights no_weights{};

namespace detail {
// What a norm starts with, so that one whose weights were forgotten is refused.
inline Weights unset_weights() { return {static_cast<const float*>(nullptr), 0}; }
}  // namespace detail

/// Before the rotation, each head becomes `x / sqrt(mean(x^2) + epsilon) * weight`, with `head_dim` weights.
/// Zhang and Sennrich, arXiv:1910.07467. That root must be at least 1e-38 in float, and 1e-150 to 1e150 in double.
struct RmsNorm {
  Weights weight = detail::unset_weights();
  double epsilon = 1e-6;
};

/// As `RmsNorm`, with `1 + weight`.
struct GemmaRmsNorm {
  Weights weight = detail::unset_weights();
  double epsilon = 1e-6;
};

/// As `RmsNorm`, with one mean over all of a token's heads and `heads * head_dim` weights (OLMo 2). A `Part` then
/// takes whole tokens.
struct RmsNormAcrossHeads {
  Weights weight = detail::unset_weights();
  double epsilon = 1e-6;
};

/// Multiplies the whole head, where the gain covers only the rotated span.
struct Scale {
  double factor = 1;
};

namespace detail {

template <class List>
struct Slots {
  List list;
};

template <class Tensor>
struct Into {
  Tensor tensor;
};

template <class Tensor>
ROPEKIT_INLINE Tensor copy_of(const Tensor& tensor) {
  return tensor;
}
// A member at a time. GCC 16 copies a whole view through memory, and then waits for its own stores.
template <class T>
ROPEKIT_INLINE View<T> copy_of(const View<T>& view) {
  const auto& [data, batch, heads, seq, head_dim, batch_stride, head_stride, seq_stride, packed] = view;
  return {data, batch, heads, seq, head_dim, batch_stride, head_stride, seq_stride, packed};
}

}  // namespace detail

/// Writes a paged cache. The destination's batch is the block: the token with slot s goes to block `s / seq`, row
/// `s % seq`, and a negative slot skips it. One slot per token; of tokens that share a slot, any one may be left there.
template <class Range>
auto to_slots(Range&& range) {
  return detail::Slots<decltype(detail::kept(std::forward<Range>(range)))>{detail::kept(std::forward<Range>(range))};
}
template <class P>
auto to_slots(const P* data, Index count) {
  return to_slots(position_list(data, count));
}

/// Marks a view, or `stored_by(...)`, as the destination of a call. It comes straight after the source.
template <class Tensor>
detail::Into<Tensor> into(const Tensor& destination) {
  return {detail::copy_of(destination)};
}

ROPEKIT_NAMESPACE_END
