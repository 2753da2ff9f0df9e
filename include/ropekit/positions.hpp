// The ways to say where each token is. A call also takes any contiguous range of numbers.
// With batch > 1, `seq` positions are shared by the batch and `batch * seq` positions are one per token.
#pragma once

#include "host/refuse.hpp"
#include "host/traits.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Positions that count up from `first`.
struct Consecutive {
  static constexpr Index any_count = INT64_MIN;

  Index first = 0;
  Index count = any_count;

  Index at(Index token, int /*axis*/) const { return first + token; }
};

/// Token t of every batch item is at `first + t`. With `count`, the view must have that many tokens, which catches
/// swapped `seq` and `heads`.
template <class First, class Count = Index>
Consecutive starting_at(First first, Count count = Consecutive::any_count) {
  static_assert(!std::is_floating_point_v<First>, "starting_at takes a whole position; put fractional ones in a list");
  return {static_cast<Index>(first), static_cast<Index>(count)};
}

/// Token t of batch item b is at `b * seq + t`: for a caller's table that has a row per token.
struct RowPerToken {
  static Index at(Index token, int /*axis*/) { return token; }
};

/// Positions in the caller's memory.
template <class P>
struct PositionList {
  const P* data = nullptr;
  Index count = 0;

  P at(Index token, int /*axis*/) const { return data[token]; }
};

/// `count` positions, in any order.
template <class P>
PositionList<P> position_list(const P* data, Index count) {
  return {data, count};
}

/// A list of positions for each axis, in the caller's memory.
template <class P>
struct PerAxis {
  const P* data = nullptr;
  Index axes = 0;
  Index count = 0;
  Index axis_stride = 0;

  P at(Index token, int axis) const { return data[axis * axis_stride + token]; }

  /// Tokens `first` to `first + length`, for chunked prefill.
  [[nodiscard]] PerAxis slice(Index first, Index length) const {
    detail::require(first >= 0 && length >= 0 && first <= count && length <= count - first,
                    "the slice of {} tokens from {} leaves the {} positions", length, first, count);
    return {data + first, axes, length, axis_stride};
  }
};

/// M-RoPE and vision: `ids` points to `[axes][count]` positions.
template <class P>
PerAxis<P> per_axis(const P* ids, Index axes, Index count) {
  return {ids, axes, count, count};
}
template <class P, std::size_t Length>
PerAxis<P> per_axis(const P (*ids)[Length], Index axes, Index count) {
  return PerAxis<P>{ids[0], axes, Length, Length}.slice(0, count);
}

namespace detail {

template <class P>
struct SameForAll {
  P value;

  P at(Index /*token*/, int /*axis*/) const { return value; }
};

template <class Amounts>
struct Shift {
  Amounts amounts;
};

template <class From, class Old, class New>
struct Conversion {
  const From& from;
  Old old_positions;
  New new_positions;
};

// A range as a PositionList, and any other form as it is.
template <class Positions>
ROPEKIT_INLINE auto as_positions(const Positions& positions) {
  if constexpr (is_range<const Positions>) {
    return position_list(std::data(positions), static_cast<Index>(std::size(positions)));
  } else {
    return positions;
  }
}

// The same, for a value that may outlive the statement: it takes a temporary container along instead of pointing to it.
template <class Positions>
ROPEKIT_INLINE auto kept(Positions&& positions) {
  if constexpr (is_temporary_owner<Positions>) {
    return Plain<Positions>(std::forward<Positions>(positions));
  } else {
    return as_positions(positions);
  }
}

}  // namespace detail

/// In place of positions: moves keys that are already rotated by one signed amount, a list of them or `per_axis`,
/// without applying the gain again.
template <class Amounts>
auto shifted_by(Amounts&& amounts) {
  if constexpr (std::is_arithmetic_v<detail::Plain<Amounts>>) {
    return detail::Shift<detail::SameForAll<detail::Plain<Amounts>>>{{amounts}};
  } else {
    using Kept = decltype(detail::kept(std::forward<Amounts>(amounts)));
    return detail::Shift<Kept>{detail::kept(std::forward<Amounts>(amounts))};
  }
}

/// In place of positions: keys that the rope `from` rotated at `old_positions` become what this rope gives at
/// `new_positions`, gain included, in one rotation. Both ropes must pair the same elements.
template <class From, class Old, class New>
auto converted_from(From&& from, Old&& old_positions, New&& new_positions) {
  static_assert(std::is_lvalue_reference_v<From>,
                "converted_from keeps pointing to its rope, which cannot be a temporary: give the rope a name");
  auto before = detail::kept(std::forward<Old>(old_positions));
  auto after = detail::kept(std::forward<New>(new_positions));
  return detail::Conversion<detail::Plain<From>, decltype(before), decltype(after)>{from, std::move(before),
                                                                                    std::move(after)};
}

ROPEKIT_NAMESPACE_END
