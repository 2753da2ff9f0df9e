// The ways to say where each token is. A verb also takes any contiguous range of integers.
// With batch > 1, `seq` positions are shared by the batch and `batch * seq` positions are one per token.
#pragma once

#include <limits>
#include <vector>  // For std::data and std::size; <iterator> would bring the streams.

#include "element.hpp"
#include "status.hpp"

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

template <class P>
struct PerAxis {
  const P* data = nullptr;
  Index axes = 0;
  Index count = 0;
  Index axis_stride = 0;

  P at(Index token, int axis) const { return data[axis * axis_stride + token]; }

  /// Tokens `first` to `first + length`, for chunked prefill.
  PerAxis slice(Index first, Index length) const {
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

template <class Amounts>
struct Shift {
  Amounts amounts;
};

namespace detail {

template <class P>
struct SameForAll {
  P value;

  P at(Index /*token*/, int /*axis*/) const { return value; }
};

template <template <class...> class Template, class T>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template, Template<Arguments...>> = true;

template <class Positions>
auto as_positions(const Positions& positions) {
  static_assert(!std::is_scalar_v<Positions>, "give starting_at(first), position_list(pointer, count) or a range");
  if constexpr (is_one_of<Positions, Consecutive, RowPerToken> || is_a<PositionList, Positions> ||
                is_a<PerAxis, Positions>) {
    return positions;
  } else {
    return position_list(std::data(positions), static_cast<Index>(std::size(positions)));
  }
}

// What a list of positions has to fit.
struct Tokens {
  Index batch, seq;
  int axes;
  bool spatial;
};

// Positions from `low` to `high`, and negative ones too when they mark padding. `high` is at least -1.
struct PositionRange {
  const char* name;
  Index low, high;
  const char* reason;
  bool padding = false;

  template <class P>
  ROPEKIT_INLINE bool holds(const P& value) const {
    if constexpr (std::is_floating_point_v<P>) {
      return high == std::numeric_limits<Index>::max() || value < static_cast<P>(high + 1);
    } else if constexpr (std::is_unsigned_v<P>) {
      return value < static_cast<std::uint64_t>(high) + 1;
    } else {
      return value <= high && (value >= low || padding);
    }
  }

  template <class P>
  ROPEKIT_INLINE bool check(Status& status, const P& value, Index token) const {
    if constexpr (std::is_floating_point_v<P>) {
      if (!is_finite(value)) return status.refuse("the {} of token {} is {}; it must be finite", name, token, value);
    }
    return holds(value) ||
           status.refuse("the {} of token {} is {}; it must be {} to {} ({})", name, token, value, low, high, reason);
  }
};

// How far along the list each batch item starts.
template <class Positions>
ROPEKIT_INLINE Index batch_step(const Positions& positions, Index seq) {
  if constexpr (std::is_same_v<Positions, RowPerToken>) {
    return seq;
  } else if constexpr (std::is_same_v<Positions, Consecutive> || is_a<SameForAll, Positions>) {
    return 0;
  } else {
    return positions.count == seq ? 0 : seq;
  }
}

template <class Positions>
ROPEKIT_INLINE bool check_positions(Status& status, const Positions& positions, const Tokens& tokens,
                                    const PositionRange& range) {
  using P = decltype(positions.at(0, 0));
  static_assert(std::is_arithmetic_v<P> && sizeof(P) > 1, "positions are numbers of 16 bits or more");
  if constexpr (is_a<PerAxis, Positions>) {
    if (positions.axes != tokens.axes) {
      return status.refuse("per_axis has {} axes; the config has {}", positions.axes, tokens.axes);
    }
  } else if (tokens.spatial && !is_a<SameForAll, Positions>) {
    return status.refuse("one list of positions was given; an image grid needs per_axis with {} axes", tokens.axes);
  }

  if constexpr (is_a<SameForAll, Positions>) {
    return range.check(status, positions.value, 0);
  } else if constexpr (std::is_same_v<Positions, RowPerToken>) {
    return range.check(status, tokens.batch * tokens.seq - 1, tokens.batch * tokens.seq - 1);
  } else if constexpr (std::is_same_v<Positions, Consecutive>) {
    if (positions.count != Consecutive::any_count && positions.count != tokens.seq) {
      return status.refuse("starting_at counts {} tokens; the view's seq is {}", positions.count, tokens.seq);
    }
    const Index last = tokens.seq - 1;
    if (positions.first > std::numeric_limits<Index>::max() - last) {
      return status.refuse("{} positions starting at {} overflow", last + 1, positions.first);
    }
    return range.check(status, positions.first, 0) && range.check(status, positions.first + last, last);
  } else {
    const Index count = positions.data == nullptr ? 0 : positions.count;
    if (count != tokens.seq && count != tokens.batch * tokens.seq) {
      return status.refuse("{} {}s given; the view needs seq ({}) or batch * seq ({})", count, range.name, tokens.seq,
                           tokens.batch * tokens.seq);
    }
    for (int axis = 0; axis < (is_a<PerAxis, Positions> ? tokens.axes : 1); ++axis) {
      for (Index token = 0; token < count; ++token) {
        if (!range.check(status, positions.at(token, axis), token)) return false;
      }
    }
    return true;
  }
}

// Whether a token is negative on any axis.
template <class Positions>
ROPEKIT_INLINE bool is_negative(const Positions& positions, Index token) {
  if constexpr (!std::is_unsigned_v<decltype(positions.at(0, 0))>) {
    if constexpr (is_a<PerAxis, Positions>) {
      for (int axis = 1; axis < positions.axes; ++axis) {
        if (positions.at(token, axis) < 0) return true;
      }
    }
    return positions.at(token, 0) < 0;
  } else {
    return false;
  }
}

}  // namespace detail

/// In place of positions: moves keys that are already rotated by one signed amount, a list of them or `per_axis`,
/// without applying the gain again.
template <class Amounts>
auto shifted_by(const Amounts& amounts) {
  static_assert(!detail::is_one_of<Amounts, Consecutive, RowPerToken>,
                "a shift takes signed amounts; starting_at gives positions");
  if constexpr (std::is_arithmetic_v<Amounts>) {
    static_assert(std::is_signed_v<Amounts>, "a shift is signed; negating an unsigned amount makes it huge");
    return Shift<detail::SameForAll<Amounts>>{{amounts}};
  } else {
    return Shift<decltype(detail::as_positions(amounts))>{detail::as_positions(amounts)};
  }
}

ROPEKIT_NAMESPACE_END
