// The adapter between a call's positions and a row source. It does batches, padding and checks for all of them.
//
// A row source has:
//
//   Real                     the type of its values
//   takes_fractions          whether positions may be fractional
//   is_rotation              whether its rows are true rotations of a known gain, so that it can shift and invert
//   domain                   its `Domain`
//   row_bytes()              the room that one row takes in scratch space
//   may_look_up, looks_up()  whether rows can lie ready in memory, and whether they do
//   look_up(position, tokens, step)   the run of up to `tokens` rows from `position`, whose positions rise by `step`
//   longest_run              the most tokens in such a run; needed only where positions may have several axes
//   writes<Positions>        whether a row may have to be made, which `write(positions, token, out)` then does
//
// One that is no rotation reads the caller's memory, and also has `per_element` and `all_arrays`.
#pragma once

#include "../call/geometry.hpp"
#include "../call/overlap.hpp"
#include "../kernel/row.hpp"
#include "position_checks.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// The positions that a row source accepts, and the gain that goes with its rows.
struct Domain {
  Index lowest = 0, highest = -1, largest_shift = 0;
  const char* reason = "";  // Why a position past `highest` is refused.
  double gain = 1;
  int axes = 1;
  bool spatial = false;
};

inline constexpr const char* outgrown_frequencies = "the frequencies that sequence_length chose hold no further";

// As many as a decode step has, with speculation or a small batch.
inline constexpr Index few_tokens = 8;

// Space in which rows are made.
struct RowScratch {
  Byte* data;
  Index bytes;
  Byte* spare;  // As many bytes again, for use only while a run is made. Ask for it with `needs_spare`.
};

// With `Shifting`, the positions are amounts to shift by.
template <class Source, class Positions, bool Shifting, bool Padding>
struct TokenRows {
  using Real = typename Source::Real;
  static constexpr bool is_rotation = Source::is_rotation, has_padding = Padding;
  static constexpr bool may_look_up = Source::may_look_up, may_be_per_element = !is_rotation, needs_spare = false;
  static constexpr bool may_all_lie_ready = may_look_up && !is_a<PerAxis, Positions>;
  // Whether `list` can make one run of unrelated positions.
  static constexpr bool may_list = may_look_up && is_a<PositionList, Positions>;
  // How many rows each token may need in scratch space. A row with a value per element counts twice, unless it is
  // of doubles, which are read where they lie.
  static constexpr Index scratch_rows =
      !Source::template writes<Positions> ? 0 : (may_be_per_element && std::is_same_v<Real, float> ? 2 : 1);
  // What is expected from one token to the next: a prompt counts up, and a shift moves its keys alike.
  static constexpr int step = Shifting ? 0 : 1;

  const Source& source;
  Positions positions;
  // Every position is `step` past the last. `check` finds that out for a long list, and believes it if it is set.
  bool unbroken = !is_listed<Positions>;

  ROPEKIT_INLINE double gain() const { return Shifting ? 1 : source.domain.gain; }
  ROPEKIT_INLINE bool per_element() const {
    if constexpr (may_be_per_element) return source.per_element;
    return false;
  }

  template <class Report>
  ROPEKIT_INLINE bool check(Report& report, Index batch, Index seq) {
    const Domain& domain = source.domain;
    const Tokens tokens{batch, seq, domain.axes, domain.spatial};
    const PositionRange range =
        Shifting ? PositionRange{"shift", -domain.largest_shift, domain.largest_shift, "less than max_position in size"}
                 : PositionRange{"position", domain.lowest, domain.highest, domain.reason, Padding};
    if (!check_position_count(report, positions, tokens, range.name)) return false;
    if constexpr (is_a<PositionList, Positions> && may_look_up) {
      if (!unbroken && positions.count > few_tokens)
        unbroken = stretch_length<step>(positions.data, positions.count) == positions.count;
    }
    return check_position_values(report, positions, tokens, range, unbroken);
  }

  // Whether an unchecked list has `count` positions, each `step` past the last.
  ROPEKIT_INLINE bool counts_evenly(Index count) const {
    if (ROPEKIT_UNLIKELY(positions.data == nullptr || positions.count != count)) return false;
    // That function compares a vector at a time, but takes longer to start.
    if (count >= 32) return stretch_length<step>(positions.data, count) == count;
    auto expected = static_cast<std::uint64_t>(positions.data[0]);
    for (Index i = 1; i < count; ++i) {
      expected += step;
      if (static_cast<std::uint64_t>(positions.data[i]) != expected) return false;
    }
    return true;
  }

  // Whether `visit(name, array)` holds for each array of the caller's that these rows are read from.
  template <class Visit>
  ROPEKIT_INLINE bool all_arrays(const Visit& visit) const {
    if constexpr (is_a<PerAxis, Positions>) {
      if (!visit("the positions", array_of(positions.data, positions.count, positions.axes, positions.axis_stride)))
        return false;
    } else if constexpr (is_listed<Positions>) {
      if (!visit("the positions", array_of(positions.data, positions.count))) return false;
    }
    if constexpr (!is_rotation) return source.all_arrays(visit);
    return true;
  }

  ROPEKIT_INLINE bool all_lie_ready() const { return may_all_lie_ready && source.looks_up(); }

  // The run that starts at a token if its rows lie ready in memory, or else one of no tokens.
  ROPEKIT_INLINE Run look_up(Index batch, Index token, Index seq, [[maybe_unused]] Index most) const {
    const Index index = batch * batch_step(positions, seq) + token;
    if (Padding && is_negative(positions, index)) return {nullptr, nullptr, 0, 0, 1, false};
    if constexpr (may_look_up) {
      if (is_ready(index))
        return source.look_up(static_cast<Index>(positions.at(index, 0)), stretch(index, most), step);
    }
    return {};
  }

  // The run of 1 to `most` tokens that starts at a token. It is valid until `scratch` is used again.
  ROPEKIT_INLINE Run run(Index batch, Index token, Index seq, Index most, [[maybe_unused]] RowScratch scratch) const {
    const Run ready = look_up(batch, token, seq, most);
    if constexpr (scratch_rows > 0) {
      if (ready.tokens == 0) return write_run(batch * batch_step(positions, seq) + token, most, scratch);
    }
    return ready;
  }

  // Makes `first`, which is a token's run, longer by listing the rows of up to `most` tokens. The list ends before
  // padding, and where a shift changes its direction.
  ROPEKIT_INLINE Run list(const Run& first, Index batch, Index token, Index seq, Index most, RowStart* room) const {
    const Index index = batch * batch_step(positions, seq) + token;
    Index tokens = 0;
    for (; tokens < most && (!(Padding || Shifting) || is_negative(positions, index + tokens) == first.backwards);
         ++tokens) {
      const Run row = row_at(index + tokens);
      room[tokens] = {row.cos, row.coarse};
    }
    return {bytes_of(room), first.coarse, first.to_sin, size_of<RowStart>, tokens, first.backwards, true};
  }

  ROPEKIT_INLINE Run row_at(Index index) const {
    return source.look_up(static_cast<Index>(positions.at(index, 0)), 1, step);
  }

 private:
  ROPEKIT_INLINE bool is_ready([[maybe_unused]] Index index) const {
    if constexpr (may_look_up) {
      for (int axis = 1; axis < axes_in(positions); ++axis) {
        if (positions.at(index, axis) != positions.at(index, 0)) return false;
      }
      return source.looks_up();
    } else {
      return false;
    }
  }

  // How many tokens from `index` on go up by `step`, on every axis.
  ROPEKIT_INLINE Index stretch([[maybe_unused]] Index index, Index most) const {
    if constexpr (is_a<PerAxis, Positions>) {
      most = smaller(most, Source::longest_run);
      for (int axis = 0; axis < positions.axes; ++axis) {
        most = stretch_length<step>(positions.data + axis * positions.axis_stride + index, most);
      }
    } else if constexpr (is_listed<Positions>) {
      if (!unbroken) return stretch_length<step>(positions.data + index, most);
    }
    return most;
  }

  ROPEKIT_INLINE Run write_run(Index index, Index most, RowScratch scratch) const {
    const Index stride = source.row_bytes();
    Run made{scratch.data, nullptr, stride / 2, stride, 1, false};
    source.write(positions, index, scratch.data);
    if constexpr (Shifting && !is_a<PerAxis, Positions>) {  // Equal amounts share the one row.
      while (made.tokens < most && positions.at(index + made.tokens, 0) == positions.at(index, 0)) ++made.tokens;
      if (made.tokens > 1) return {scratch.data, nullptr, stride / 2, 0, made.tokens, false};
    }
    for (; made.tokens < most && (made.tokens + 1) * stride <= scratch.bytes; ++made.tokens) {
      const Index next = index + made.tokens;
      if ((Padding && is_negative(positions, next)) || is_ready(next)) break;
      source.write(positions, next, scratch.data + made.tokens * stride);
    }
    return made;
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
