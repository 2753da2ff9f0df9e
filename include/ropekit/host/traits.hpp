// Questions about types, the user's containers among them.
#pragma once

#include <type_traits>
#include <utility>
#include <vector>  // For std::data and std::size; <iterator> would bring the streams.

#include "../version.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Stands for an argument that was not given.
struct None {};

template <class T>
using Plain = std::remove_cv_t<std::remove_reference_t<T>>;

template <class T, class... Others>
inline constexpr bool is_one_of = (std::is_same_v<T, Others> || ...);

template <template <class...> class Template, class T>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template, Template<Arguments...>> = true;

// Whether `Expression<Arguments...>` compiles.
template <class Void, template <class...> class Expression, class... Arguments>
inline constexpr bool detected = false;
template <template <class...> class Expression, class... Arguments>
inline constexpr bool detected<std::void_t<Expression<Arguments...>>, Expression, Arguments...> = true;
template <template <class...> class Expression, class... Arguments>
inline constexpr bool compiles = detected<void, Expression, Arguments...>;

template <class Range>
using DataOf = decltype(std::size(std::declval<Range&>()), std::data(std::declval<Range&>()));
template <class Range>
using MemberDataOf = decltype(std::declval<Range&>().data());
template <class Array>
using TupleSizeOf = decltype(std::tuple_size<Array>::value);

template <class T>
inline constexpr bool is_range = compiles<DataOf, T>;

// Whether a range is like std::span, which points to elements that outlive it. A container gives itself away by
// having a destructor, by passing its own constness on to its elements, or by being a std::array.
template <class Range>
constexpr bool borrows() {
  if constexpr (compiles<MemberDataOf, const Range> && !compiles<TupleSizeOf, Range>) {
    return std::is_trivially_destructible_v<Range> && std::is_same_v<MemberDataOf<Range>, MemberDataOf<const Range>>;
  } else {
    return false;
  }
}

// Whether an argument whose type was deduced through `Argument&&` is a container that dies with the statement.
template <class Argument>
inline constexpr bool is_temporary_owner =
    !std::is_lvalue_reference_v<Argument> && is_range<Plain<Argument>> && !borrows<Plain<Argument>>();

}  // namespace detail
ROPEKIT_NAMESPACE_END
