// The mistakes that do not compile. A call first asks which one it has, if any, and goes no further if it has one, so
// that the compiler prints one message and not the errors that would follow from it.
#pragma once

#include "../row_table.hpp"
#include "../rows/position_checks.hpp"
#include "../simd/layer.hpp"
#include "operand.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

enum class Mistake {
  Nothing,
  AlreadyReported,
  NotAView,
  BareDestination,
  NoPositions,
  NotPositions,
  Fractions,
  PositionsAsShift,
  UnsignedShift,
  PaddedShift,
  TableShift,
  TableAxes,
  ConstDestination,
  NoDestination,
  SlotsInPlace,
  SlotType,
  MixedPrecision,
  UnknownOption,
  RepeatedOption,
  StepInQk,
  OptionInFused,
  OptionInWriteRows,
  NotRows,
  PreparedTemporary,
  PreparedOption,
  GgmlTypes,
};

// What a call with a mistake returns, so that using it adds no further error.
struct Mistaken {
  template <class... Arguments>
  void operator()(const Arguments&... /*unused*/) const {}
};

template <Mistake M>
Mistaken explain() {
  static_assert(M != Mistake::NotAView,
                "a tensor is passed as a view: tokens_first(pointer, seq, heads, head_dim) or heads_first(...)");
  static_assert(M != Mistake::BareDestination,
                "a destination is written into(view), as in apply(source, into(destination), positions); for Q and K, "
                "call apply_qk(q, k, positions)");
  static_assert(M != Mistake::NoPositions, "the call needs positions, such as starting_at(0), after its views");
  static_assert(M != Mistake::NotPositions,
                "positions are starting_at(first), position_list(pointer, count), per_axis or a range of numbers of 16 "
                "bits or more, and come before any option");
  static_assert(M != Mistake::Fractions, "a table has whole positions; see ComputedRope");
  static_assert(M != Mistake::PositionsAsShift, "a shift takes signed amounts; starting_at gives positions");
  static_assert(M != Mistake::UnsignedShift, "a shift is signed; negating an unsigned amount makes it huge");
  static_assert(M != Mistake::PaddedShift, "a negative amount is a shift backwards, not padding: drop SkipNegative");
  static_assert(M != Mistake::TableShift,
                "a caller's table may hold a gain, so it can neither shift keys nor be undone");
  static_assert(M != Mistake::TableAxes, "a caller's table has one axis; make M-RoPE rows with write_rows");
  static_assert(M != Mistake::ConstDestination,
                "a view that is written cannot be const; to keep the source, add into(destination)");
  static_assert(M != Mistake::NoDestination,
                "loaded_by only reads, so it needs into(view) or into(stored_by(...)) after it");
  static_assert(M != Mistake::SlotsInPlace,
                "slots need a destination: apply(view, into(cache), positions, to_slots(...))");
  static_assert(M != Mistake::SlotType, "slots are 32- or 64-bit integers");
  static_assert(M != Mistake::MixedPrecision,
                "double views need a double rope, and the other types a float or half one");
  static_assert(M != Mistake::UnknownOption,
                "an argument after the positions is not an option; into(destination) goes before them");
  static_assert(M != Mistake::RepeatedOption, "an option is given twice");
  static_assert(M != Mistake::StepInQk,
                "apply_qk takes Direction, SkipNegative and Part; give Q and K their own steps with fused()");
  static_assert(M != Mistake::OptionInFused, "fused takes into(destination), then a norm, Scale and slots");
  static_assert(M != Mistake::OptionInWriteRows, "write_rows takes Direction and SkipNegative");
  static_assert(
      M != Mistake::NotRows,
      "write_rows fills separate_rows, cos_then_sin, cos_sin_pairs or full_rows of float, double or a half type");
  static_assert(M != Mistake::PreparedTemporary,
                "a prepared call keeps pointing to its positions and slots, so they cannot be a temporary");
  static_assert(M != Mistake::PreparedOption,
                "a prepared call does one head at a time, so it takes neither Part nor RmsNormAcrossHeads");
  static_assert(M != Mistake::GgmlTypes,
                "ggml's op writes the type that it reads, which is not quantised; a rope's apply converts");
  return {};
}

constexpr Mistake first_of(std::initializer_list<Mistake> mistakes) {
  for (const Mistake mistake : mistakes) {
    if (mistake != Mistake::Nothing) return mistake;
  }
  return Mistake::Nothing;
}
constexpr Mistake unless(bool allowed, Mistake mistake) { return allowed ? Mistake::Nothing : mistake; }

// The type of the numbers in any form of positions or slots, or void.
template <class Positions>
constexpr auto number_in() {
  using Form = decltype(as_positions(std::declval<const Positions&>()));
  if constexpr (is_listed<Form> || is_a<SameForAll, Form> || is_one_of<Form, Consecutive, RowPerToken>) {
    return As<PositionOf<Form>>{};
  } else {
    return As<void>{};
  }
}

// `Rows` is the rope's row source.
template <class Rows, class Positions, class Number>
constexpr Mistake mistake_in_list(As<Number> /*unused*/) {
  if constexpr (std::is_arithmetic_v<Number>) {
    return first_of({unless(sizeof(Number) > 1, Mistake::NotPositions),
                     unless(Rows::takes_fractions || std::is_integral_v<Number>, Mistake::Fractions),
                     unless(Rows::is_rotation || !is_a<PerAxis, Positions>, Mistake::TableAxes)});
  } else {
    return is_a<View, Positions> || is_a<StoredBy, Positions> ? Mistake::BareDestination : Mistake::NotPositions;
  }
}

template <class Number>
constexpr bool is_signed_number(As<Number> /*unused*/) {
  return std::is_signed_v<Number>;
}

template <class Rows, bool Padding, class Positions>
constexpr Mistake mistake_in_positions(As<Positions> /*unused*/) {
  return mistake_in_list<Rows, Positions>(number_in<Positions>());
}
template <class Rows, bool Padding, class Amounts>
constexpr Mistake mistake_in_positions(As<Shift<Amounts>> /*unused*/) {
  return first_of({unless(!is_one_of<Amounts, Consecutive, RowPerToken>, Mistake::PositionsAsShift),
                   mistake_in_positions<Rows, Padding>(As<Amounts>{}),
                   unless(is_signed_number(number_in<Amounts>()), Mistake::UnsignedShift),
                   unless(!Padding, Mistake::PaddedShift), unless(Rows::is_rotation, Mistake::TableShift)});
}
template <class Rows, bool Padding, class From, class Old, class New>
constexpr Mistake mistake_in_positions(As<Conversion<From, Old, New>> /*unused*/) {
  using OldRows = typename From::RowSource;
  return first_of({unless(OldRows::is_rotation, Mistake::TableShift),
                   unless(std::is_same_v<typename OldRows::Real, typename Rows::Real>, Mistake::MixedPrecision),
                   mistake_in_list<OldRows, Old>(number_in<Old>()), mistake_in_list<Rows, New>(number_in<New>())});
}

// `Real` is void where the rope is not known yet.
template <class Real, bool Written, class T>
constexpr Mistake mistake_in_tensor(As<View<T>> /*unused*/) {
  return first_of({unless(is_element<T>, Mistake::AlreadyReported),
                   unless(!Written || !std::is_const_v<T>, Mistake::ConstDestination),
                   unless(is_one_of<Real, void, RealOf<T>>, Mistake::MixedPrecision)});
}
template <class Real, bool Written, class Tensor>
constexpr Mistake mistake_in_tensor(As<Tensor> /*unused*/) {
  if (is_a<LoadedBy, Tensor>) return unless(!Written, Mistake::NoDestination);
  return std::is_same_v<Tensor, Mistaken> ? Mistake::AlreadyReported
                                          : unless(Written && is_a<StoredBy, Tensor>, Mistake::NotAView);
}

template <class Option>
inline constexpr bool has_right_slots = true;
template <class List>
inline constexpr bool has_right_slots<Slots<List>> = [] {
  using Number = decltype(number_in<List>());
  return is_one_of<Number, As<int>, As<long>, As<long long>, As<unsigned>, As<unsigned long>, As<unsigned long long>>;
}();

// `stray` is the mistake of an option outside the kinds `First` to `Last`.
template <OptionKind First, OptionKind Last, class... Options>
constexpr Mistake mistake_in_options([[maybe_unused]] Mistake stray) {
  return first_of({unless(kind_of<Options> >= First && kind_of<Options> <= Last, stray)...,
                   unless(count_of<kind_of<Options>, Options...> == 1, Mistake::RepeatedOption)...,
                   unless(has_right_slots<Options>, Mistake::SlotType)...});
}

template <class Real, class Source, class Destination, class... Options>
constexpr Mistake mistake_in_operand() {
  if constexpr (std::is_same_v<Destination, None>) {
    return first_of({unless(!is_a<StoredBy, Source>, Mistake::NotAView), mistake_in_tensor<Real, true>(As<Source>{}),
                     unless(count_of<OptionKind::Slots, Options...> == 0, Mistake::SlotsInPlace)});
  } else {
    return first_of({mistake_in_tensor<Real, false>(As<Source>{}), mistake_in_tensor<Real, true>(As<Destination>{})});
  }
}

// The arguments of `apply`, with None for a destination that was not given.
template <class Rows, class Source, class Destination, class Positions = None, class... Options>
constexpr Mistake mistake_in_call() {
  constexpr Mistake in_positions =
      mistake_in_positions<Rows, count_of<OptionKind::Padding, Options...> != 0>(As<Positions>{});
  return first_of({unless(in_positions != Mistake::BareDestination, in_positions),
                   mistake_in_operand<typename Rows::Real, Source, Destination, Options...>(),
                   unless(!std::is_same_v<Positions, None>, Mistake::NoPositions), in_positions,
                   mistake_in_options<OptionKind::Direction, OptionKind::Slots, Options...>(Mistake::UnknownOption)});
}

template <class Rows, class Source, class Second = None, class... Rest>
constexpr Mistake mistake_in_apply() {
  if constexpr (is_a<Into, Second>) {
    return mistake_in_call<Rows, Source, decltype(Second::tensor), Rest...>();
  } else {
    return mistake_in_call<Rows, Source, None, Second, Rest...>();
  }
}

template <class Real, class Tensor>
constexpr Mistake mistake_in_q_or_k() {
  if constexpr (is_a<Operand, Tensor>) {
    return mistake_in_operand<Real, decltype(Tensor::source), decltype(Tensor::destination)>();
  } else {
    return mistake_in_operand<Real, Tensor, None>();
  }
}

template <class Rows, class Q, class K, class Positions, class... Options>
constexpr Mistake mistake_in_apply_qk() {
  return first_of({mistake_in_q_or_k<typename Rows::Real, Q>(), mistake_in_q_or_k<typename Rows::Real, K>(),
                   unless(!std::is_same_v<Positions, None>, Mistake::NoPositions),
                   mistake_in_positions<Rows, count_of<OptionKind::Padding, Options...> != 0>(As<Positions>{}),
                   mistake_in_options<OptionKind::Direction, OptionKind::Part, Options...>(Mistake::StepInQk)});
}

template <class Source, class Destination, class... Steps>
constexpr Mistake mistake_in_fused() {
  return first_of({unless(!is_a<View, Steps>, Mistake::BareDestination)...,
                   mistake_in_operand<void, Source, Destination, Steps...>(),
                   mistake_in_options<OptionKind::Norm, OptionKind::Slots, Steps...>(Mistake::OptionInFused)});
}

template <class Rows, class Layout, class Positions, class... Options>
constexpr Mistake mistake_in_write_rows() {
  if constexpr (is_a<RowTable, Layout> || is_a<FullRows, Layout>) {
    using T = std::remove_pointer_t<decltype(Layout::cos)>;
    return first_of(
        {unless(is_one_of<T, float, double, float16, bfloat16>, Mistake::NotRows),
         unless(std::is_same_v<RealOf<T>, typename Rows::Real>, Mistake::MixedPrecision),
         mistake_in_positions<Rows, count_of<OptionKind::Padding, Options...> != 0>(As<Positions>{}),
         mistake_in_options<OptionKind::Direction, OptionKind::Padding, Options...>(Mistake::OptionInWriteRows)});
  } else {
    return Mistake::NotRows;
  }
}

template <class Source, class Destination>
constexpr Mistake mistake_in_apply_ggml() {
  if constexpr (is_a<Into, Destination>) {
    using From = typename ElementIn<Source>::Type;
    using To = typename ElementIn<decltype(Destination::tensor)>::Type;
    return first_of(
        {mistake_in_operand<void, Source, decltype(Destination::tensor)>(),
         unless(std::is_same_v<From, To> && is_one_of<To, float, double, float16, bfloat16>, Mistake::GgmlTypes)});
  } else {
    return Mistake::BareDestination;
  }
}

// Whether a value holds positions or slots itself, and does not just point to them.
template <class T>
inline constexpr bool holds_list = is_temporary_owner<T>;
template <class List>
inline constexpr bool holds_list<Slots<List>> = holds_list<List>;
template <class List>
inline constexpr bool holds_list<Shift<List>> = holds_list<List>;
template <class From, class Old, class New>
inline constexpr bool holds_list<Conversion<From, Old, New>> = holds_list<Old> || holds_list<New>;

// `Arguments` were deduced through `Arguments&&`.
template <class Rows, class... Arguments>
constexpr Mistake mistake_in_prepare() {
  return first_of(
      {mistake_in_apply<Rows, Plain<Arguments>...>(),
       unless(std::is_lvalue_reference_v<Arguments> || !holds_list<Plain<Arguments>>, Mistake::PreparedTemporary)...,
       unless(!is_one_of<Plain<Arguments>, Part, RmsNormAcrossHeads>, Mistake::PreparedOption)...});
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
