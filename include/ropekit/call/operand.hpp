// An operand: one tensor of a call, with its destination and the steps around its rotation.
#pragma once

#include "../custom_view.hpp"
#include "../options.hpp"
#include "../view.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

enum class OptionKind { Unknown, Direction, Padding, Part, Norm, Scale, Slots };

template <class T>
inline constexpr OptionKind kind_of = std::is_same_v<T, Direction>                              ? OptionKind::Direction
                                      : std::is_same_v<T, SkipNegative>                         ? OptionKind::Padding
                                      : std::is_same_v<T, Part>                                 ? OptionKind::Part
                                      : is_one_of<T, RmsNorm, GemmaRmsNorm, RmsNormAcrossHeads> ? OptionKind::Norm
                                      : std::is_same_v<T, Scale>                                ? OptionKind::Scale
                                      : is_a<Slots, T>                                          ? OptionKind::Slots
                                                                                                : OptionKind::Unknown;

template <OptionKind Kind, class... Options>
inline constexpr int count_of = (0 + ... + (kind_of<Plain<Options>> == Kind ? 1 : 0));

// The option of this kind, or `fallback`.
template <OptionKind Kind, class Fallback>
ROPEKIT_INLINE Fallback pick(Fallback fallback) {
  return fallback;
}
template <OptionKind Kind, class Fallback, class First, class... Rest>
ROPEKIT_INLINE auto pick([[maybe_unused]] Fallback fallback, [[maybe_unused]] First&& first,
                         [[maybe_unused]] Rest&&... rest) {
  if constexpr (kind_of<Plain<First>> == Kind) {
    return Plain<First>(std::forward<First>(first));
  } else {
    return pick<Kind>(fallback, std::forward<Rest>(rest)...);
  }
}

// The element type of a view, or None for a tensor that the caller loads or stores.
template <class Tensor>
struct ElementIn {
  using Type = None;
};
template <class T>
struct ElementIn<View<T>> {
  using Type = std::remove_const_t<T>;
};

// `Source` and `Destination` are values, or references within one statement, where copying would show in a decode
// step's time. The destination is None in place; so are a norm, slots and a scale that were not given.
template <class Source, class Destination, class Norm, class Paging, class Scaling>
struct Operand {
  static constexpr bool in_place = std::is_same_v<Destination, None>;
  static constexpr bool normed = !std::is_same_v<Norm, None>, paged = !std::is_same_v<Paging, None>;
  static constexpr bool across_heads = std::is_same_v<Norm, RmsNormAcrossHeads>;
  using From = typename ElementIn<Plain<Source>>::Type;
  using To = std::conditional_t<in_place, From, typename ElementIn<Plain<Destination>>::Type>;
  static constexpr bool custom_source = std::is_same_v<From, None>, custom_destination = std::is_same_v<To, None>;
  // Whether the kernel cannot read the source, or write the destination, by itself.
  static constexpr bool unpacks = custom_source || block_of<From> > 1, packs = custom_destination || block_of<To> > 1;
  static constexpr bool stages = normed || unpacks || packs;

  Source source;
  Destination destination;
  Norm norm;
  Paging paging;
  Scaling scaling;

  static constexpr bool scaled = !std::is_same_v<Scaling, None>;
  ROPEKIT_INLINE double scale() const {
    if constexpr (scaled) return scaling.factor;
    return 1;
  }

  ROPEKIT_INLINE const auto& written() const {
    if constexpr (in_place) {
      return source;
    } else {
      return destination;
    }
  }
};

// A member at a time, as for a view.
template <class... Parts, class Destination>
ROPEKIT_INLINE Operand<Parts...> copy_of(const Operand<Parts...>& operand, const Destination& destination) {
  return {operand.source, destination, operand.norm, operand.paging, operand.scaling};
}
template <class... Parts>
ROPEKIT_INLINE Operand<Parts...> copy_of(const Operand<Parts...>& operand) {
  return copy_of(operand, operand.destination);
}

// Any other tensor holds the caller's function, which may be costly to copy.
template <class Tensor>
ROPEKIT_INLINE decltype(auto) copy_if_view(const Tensor& tensor) {
  if constexpr (is_a<View, Tensor>) {
    return copy_of(tensor);
  } else {
    return tensor;
  }
}

// What an operand holds of a tensor, by value or by reference.
template <bool Copies, class Tensor>
using Held = std::conditional_t<Copies || std::is_same_v<Tensor, None>, Tensor, const Tensor&>;

ROPEKIT_INLINE None borrowed(None /*slots*/) { return {}; }
template <class List>
ROPEKIT_INLINE auto borrowed(const Slots<List>& slots) {
  return Slots<decltype(as_positions(slots.list))>{as_positions(slots.list)};
}
// Any other option, so that a whole list of them can go through here.
template <class Option>
ROPEKIT_INLINE const Option& borrowed(const Option& option) {
  return option;  // NOLINT(bugprone-return-const-ref-from-parameter): used within the caller's statement.
}

template <bool Copies, class Source, class Destination, class... Options>
ROPEKIT_INLINE auto make_operand(const Source& source, const Destination& destination, Options&&... options) {
  const auto norm = pick<OptionKind::Norm>(None{}, options...);
  auto scaling = pick<OptionKind::Scale>(None{}, options...);
  auto paging = pick<OptionKind::Slots>(None{}, std::forward<Options>(options)...);
  return Operand<Held<Copies, Source>, Held<Copies, Destination>, Plain<decltype(norm)>, decltype(paging),
                 decltype(scaling)>{source, destination, norm, std::move(paging), scaling};
}

// Q or K of `apply_qk`: a view, or what `fused` returned.
template <class Tensor>
ROPEKIT_INLINE auto as_operand(const Tensor& tensor) {
  if constexpr (is_a<Operand, Tensor>) {
    return make_operand<false>(tensor.source, tensor.destination, tensor.norm, borrowed(tensor.paging), tensor.scaling);
  } else {
    return make_operand<false>(tensor, None{});
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
