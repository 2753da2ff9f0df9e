// ComputedRope: rows worked out as they are needed.
#pragma once

#include <limits>

#include "verbs.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Rotates at any finite position, fractional or negative, with no table; `Verbs` lists its calls. It allocates
/// nothing and is cheap enough to make for each call. Positions may also be float or double.
template <class T, RopeKind Kind = RopeKind::Unset>
class ComputedRope : public Verbs<ComputedRope<T, Kind>, T, Kind> {
  using Base = Verbs<ComputedRope, T, Kind>;
  friend Base;

 public:
  /// Takes the head, span, pairing and path from `config`, and all else from `frequencies` (see `write_frequencies`),
  /// whose memory must outlive this object.
  ComputedRope(const Config& config, const FrequencySpan& frequencies) : Base(config), frequencies_(frequencies) {
    Status status;
    if (!detail::check_frequencies(status, frequencies, this->geometry().pairs)) detail::fail(status.message());
  }

 private:
  template <bool Shifting, class Positions>
  struct Rows {
    using Real = detail::RealOf<T>;
    static constexpr bool is_signed = false, is_rotation = true;
    static constexpr Index scratch_rows = 1;

    const ComputedRope& rope;
    Positions positions;
    bool padding;
    double gain;

    bool check(Status& status, Index batch, Index seq) const {
      using Limits = std::numeric_limits<Index>;
      const FrequencySpan& span = rope.frequencies_;
      const bool limited = !Shifting && span.valid_length;
      return detail::check_positions(
          status, positions, {batch, seq, span.axes, span.spatial},
          {Shifting ? "shift" : "position", Limits::min(),
           limited ? std::max(*span.valid_length, Index{0}) - 1 : Limits::max(),
           limited ? "the frequencies that sequence_length chose hold no further" : "a signed 64-bit integer"});
    }

    detail::Row<Real> at(Index batch, Index token, Index seq, detail::Byte* scratch) const {
      constexpr bool per_axis = detail::is_a<PerAxis, Positions>;
      token += batch * detail::batch_step(positions, seq);
      if (padding && detail::is_negative(positions, token)) return {};
      const FrequencySpan& span = rope.frequencies_;
      detail::Byte* sin = scratch + detail::half_row_bytes<Real>(span.pairs);
      detail::ComputeRow<Real> job{{}, per_axis ? span.axis_of_pair : nullptr, span.per_pair, scratch, sin, span.pairs};
      for (int axis = 0; axis < (per_axis ? span.axes : 1); ++axis) {
        // Keeps position x frequency finite. An angle has lost its last digit long before this.
        job.positions[axis] = std::clamp(static_cast<double>(positions.at(token, axis)), -1e290, 1e290);
      }
      detail::dispatch<Real>(rope.path(), job);
      return {scratch, sin, nullptr, 1};
    }
  };

  template <bool Shifting, class Positions>
  Rows<Shifting, Positions> rows(const Positions& positions, bool padding) const {
    return {*this, positions, padding, Shifting ? 1 : frequencies_.gain};
  }

  FrequencySpan frequencies_;
};

ROPEKIT_NAMESPACE_END
