// Checking positions, and finding the stretches of a list that count evenly.
#pragma once

#include <limits>

#include "../positions.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class Positions>
using PositionOf = decltype(std::declval<const Positions&>().at(0, 0));

template <class Positions>
inline constexpr bool is_listed = is_a<PositionList, Positions> || is_a<PerAxis, Positions>;

template <class Positions>
ROPEKIT_INLINE int axes_in([[maybe_unused]] const Positions& positions) {
  if constexpr (is_a<PerAxis, Positions>) return static_cast<int>(positions.axes);
  return 1;
}

// How far along the list each batch item starts.
template <class Positions>
ROPEKIT_INLINE Index batch_step([[maybe_unused]] const Positions& positions, Index seq) {
  if constexpr (is_listed<Positions>) return positions.count == seq ? 0 : seq;
  return std::is_same_v<Positions, RowPerToken> ? seq : 0;
}

// Whether a token is negative on any axis.
template <class Positions>
ROPEKIT_INLINE bool is_negative([[maybe_unused]] const Positions& positions, [[maybe_unused]] Index token) {
  if constexpr (!std::is_unsigned_v<PositionOf<Positions>>) {
    for (int axis = 0; axis < axes_in(positions); ++axis) {
      if (positions.at(token, axis) < 0) return true;
    }
  }
  return false;
}

// How many of `most` integers, at least one, go up by `Step` each without overflowing.
template <int Step, class P>
ROPEKIT_INLINE Index stretch_length(const P* list, Index most) {
  using Word = std::make_unsigned_t<P>;
  const auto first = static_cast<Word>(list[0]);
  if (most == 1 || static_cast<Word>(list[1]) != static_cast<Word>(first + Step)) return 1;
  const auto room = static_cast<Word>(static_cast<Word>(std::numeric_limits<P>::max()) - first);
  if (Step != 0 && room < static_cast<std::uint64_t>(most)) most = static_cast<Index>(room) + 1;
  const auto expected = [&](Index i) { return static_cast<Word>(first + static_cast<Word>(i * Step)); };
  Index length = 0;
  for (; length + 16 <= most; length += 16) {  // Compilers vectorise a loop of fixed length that has no exit.
    Word strays = 0, next = expected(length);
    for (int i = 0; i < 16; ++i, next = static_cast<Word>(next + Step)) {
      strays = static_cast<Word>(strays | (static_cast<Word>(list[length + i]) ^ next));
    }
    if (strays != 0) break;
  }
  while (length < most && static_cast<Word>(list[length]) == expected(length)) ++length;
  return length;
}

// What positions have to fit.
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
      return is_finite(value) && (high == INT64_MAX || value < static_cast<P>(high + 1));
    } else if constexpr (std::is_unsigned_v<P>) {
      return value < static_cast<std::uint64_t>(high) + 1;
    } else {
      return value <= high && (value >= low || padding);
    }
  }

  template <class Report, class P>
  ROPEKIT_INLINE bool check(Report& report, const P& value, Index token) const {
    if constexpr (std::is_floating_point_v<P>) {
      if (!is_finite(value)) return refuse(report, "the {} of token {} is {}; it must be finite", name, token, value);
    }
    return holds(value) ||
           refuse(report, "the {} of token {} is {}; it must be {} to {} ({})", name, token, value, low, high, reason);
  }
};

template <class Report, class Positions>
ROPEKIT_INLINE bool check_position_count(Report& report, const Positions& positions, const Tokens& tokens,
                                         const char* name) {
  if constexpr (is_a<PerAxis, Positions>) {
    if (positions.axes != tokens.axes) {
      return refuse(report, "per_axis has {} axes; the config has {}", positions.axes, tokens.axes);
    }
  } else if (tokens.spatial && !is_a<SameForAll, Positions>) {
    return refuse(report, "one list of positions was given; an image grid needs per_axis with {} axes", tokens.axes);
  }
  if constexpr (is_listed<Positions>) {
    const Index count = positions.data == nullptr ? 0 : positions.count;
    return count == tokens.seq || count == tokens.batch * tokens.seq ||
           refuse(report, "{} {}s given; the view needs seq ({}) or batch * seq ({})", count, name, tokens.seq,
                  tokens.batch * tokens.seq);
  } else if constexpr (std::is_same_v<Positions, Consecutive>) {
    if (positions.count != Consecutive::any_count && positions.count != tokens.seq) {
      return refuse(report, "starting_at counts {} tokens; the view's seq is {}", positions.count, tokens.seq);
    }
    return positions.first <= INT64_MAX - (tokens.seq - 1) ||
           refuse(report, "{} positions starting at {} overflow", tokens.seq, positions.first);
  } else {
    return true;
  }
}

// The positions have passed `check_position_count`. `unbroken` says that a list counts evenly, so its ends speak for
// it.
template <class Report, class Positions>
ROPEKIT_INLINE bool check_position_values(Report& report, const Positions& positions, const Tokens& tokens,
                                          const PositionRange& range, bool unbroken) {
  const Index last = batch_step(positions, tokens.seq) * (tokens.batch - 1) + tokens.seq - 1;
  if constexpr (is_listed<Positions>) {
    if (unbroken && range.holds(positions.at(0, 0)) && range.holds(positions.at(last, 0))) return true;
    if (unbroken && std::is_same_v<Report, Glance>) return false;  // Only a message needs the token.
    for (int axis = 0; axis < axes_in(positions); ++axis) {
      for (Index token = 0; token <= last; ++token) {
        if (!range.check(report, positions.at(token, axis), token)) return false;
      }
    }
    return true;
  } else {
    return range.check(report, positions.at(0, 0), 0) && range.check(report, positions.at(last, 0), last);
  }
}

template <class Report, class Positions>
ROPEKIT_INLINE bool check_positions(Report& report, const Positions& positions, const Tokens& tokens,
                                    const PositionRange& range) {
  return check_position_count(report, positions, tokens, range.name) &&
         check_position_values(report, positions, tokens, range, false);
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
