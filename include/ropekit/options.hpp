// What may follow the positions in a call, in any order and each at most once.
#pragma once

#include "positions.hpp"
#include "view.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Of the rotation and its gain alone: a norm or `Scale` in the same call is applied as usual.
enum class Direction {
  Forward,
  Inverse,    ///< Undoes the rotation and removes the gain.
  Transpose,  ///< Turns back and applies the gain: the backward pass.
};

/// Marks tokens with a negative position as padding. They stay as they are; out of place, they are copied.
struct SkipNegative {};

/// Does share `index` of `count` equal shares of the call. Every share checks the whole call.
struct Part {
  Index index, count;

  template <class A, class B>
  Part(A which, B of) : index(static_cast<Index>(which)), count(static_cast<Index>(of)) {}
};

/// A pointer to one float, float16 or bfloat16 for each element of the view's head.
struct Weights {
  const float* f32 = nullptr;
  const float16* f16 = nullptr;
  const bfloat16* bf16 = nullptr;

  Weights(std::nullptr_t = nullptr) {}
  Weights(const float* values) : f32(values) {}
  Weights(const float16* values) : f16(values) {}
  Weights(const bfloat16* values) : bf16(values) {}
};

/// Before the rotation, each head becomes `x / sqrt(mean(x^2) + epsilon) * weight`.
struct RmsNorm {
  Weights weight{};
  double epsilon = 1e-6;
};

/// As `RmsNorm`, with `1 + weight`.
struct GemmaRmsNorm {
  Weights weight{};
  double epsilon = 1e-6;
};

/// Multiplies the whole head, where the gain covers only the rotated span.
struct Scale {
  double factor = 1;
};

template <class P>
struct Slots {
  PositionList<P> list;
};

/// Writes a paged cache. The destination's batch is the block: the token with slot s goes to block `s / seq`, row
/// `s % seq`, and a negative slot skips it. One slot per token; of tokens that share a slot, any one may be left there.
template <class P>
Slots<P> to_slots(const P* data, Index count) {
  static_assert(std::is_integral_v<P> && sizeof(P) >= 4, "slots are 32- or 64-bit integers");
  return {{data, count}};
}
template <class Range>
auto to_slots(const Range& range) {
  return to_slots(std::data(range), static_cast<Index>(std::size(range)));
}

namespace detail {
struct None {};
}  // namespace detail

/// One tensor's part in a call. Made by `fused`.
template <class Source, class Destination, class Norm, class Paging, bool InPlace, bool Scaled, bool Borrows>
struct Fused {
  using From = std::remove_const_t<Source>;
  using To = Destination;
  static constexpr bool in_place = InPlace, scaled = Scaled, normed = !std::is_same_v<Norm, detail::None>,
                        paged = !std::is_same_v<Paging, detail::None>;

  // Within one call the views are borrowed: copying them shows in a decode step's time.
  std::conditional_t<Borrows, const View<Source>&, View<Source>> source;
  std::conditional_t<Borrows, const View<Destination>&, View<Destination>> destination;
  Norm norm;
  Paging paging;
  Scale scale;
};

namespace detail {

enum class OptionKind { Unknown, Direction, Padding, Part, Norm, Scale, Slots };

template <class T>
inline constexpr OptionKind kind_of = std::is_same_v<T, Direction>          ? OptionKind::Direction
                                      : std::is_same_v<T, SkipNegative>     ? OptionKind::Padding
                                      : std::is_same_v<T, Part>             ? OptionKind::Part
                                      : is_one_of<T, RmsNorm, GemmaRmsNorm> ? OptionKind::Norm
                                      : std::is_same_v<T, Scale>            ? OptionKind::Scale
                                      : is_a<Slots, T>                      ? OptionKind::Slots
                                                                            : OptionKind::Unknown;

template <OptionKind Kind, class... Options>
inline constexpr int count_of = (0 + ... + (kind_of<Options> == Kind ? 1 : 0));

// Whether every option is of a kind from First to Last.
template <OptionKind First, OptionKind Last, class... Options>
inline constexpr bool all_within = ((kind_of<Options> >= First && kind_of<Options> <= Last) && ...);

// The option of this kind, or `fallback`.
template <OptionKind Kind, class Fallback>
ROPEKIT_INLINE Fallback pick(const Fallback& fallback) {
  return fallback;
}
template <OptionKind Kind, class Fallback, class First, class... Rest>
ROPEKIT_INLINE auto pick([[maybe_unused]] const Fallback& fallback, [[maybe_unused]] const First& first,
                         [[maybe_unused]] const Rest&... rest) {
  if constexpr (kind_of<First> == Kind) {
    static_assert(count_of<Kind, Rest...> == 0, "an option is given twice");
    return first;
  } else {
    return pick<Kind>(fallback, rest...);
  }
}

template <bool InPlace, bool Borrows, class Source, class Destination, class... Options>
ROPEKIT_INLINE auto fuse(const View<Source>& source, const View<Destination>& destination, const Options&... options) {
  static_assert(!std::is_const_v<Destination>, "a view that is written cannot be const");
  static_assert(!InPlace || count_of<OptionKind::Slots, Options...> == 0, "slots need a destination view");
  const auto norm = pick<OptionKind::Norm>(None{}, options...);
  const auto paging = pick<OptionKind::Slots>(None{}, options...);
  return Fused<Source, Destination, std::decay_t<decltype(norm)>, std::decay_t<decltype(paging)>, InPlace,
               count_of<OptionKind::Scale, Options...> != 0, Borrows>{source, destination, norm, paging,
                                                                      pick<OptionKind::Scale>(Scale{}, options...)};
}

}  // namespace detail

/// For `apply_qk`, in place of a view: Q or K with its own norm and scale, and optionally a destination and slots.
template <class T, class... Steps>
auto fused(const View<T>& view, const Steps&... steps) {
  static_assert(detail::all_within<detail::OptionKind::Norm, detail::OptionKind::Slots, Steps...>,
                "fused takes a norm, Scale and slots");
  return detail::fuse<true, false>(view, view, steps...);
}
template <class Source, class Destination, class... Steps>
auto fused(const View<Source>& source, const View<Destination>& destination, const Steps&... steps) {
  static_assert(detail::all_within<detail::OptionKind::Norm, detail::OptionKind::Slots, Steps...>,
                "fused takes a norm, Scale and slots");
  return detail::fuse<false, false>(source, destination, steps...);
}

ROPEKIT_NAMESPACE_END
