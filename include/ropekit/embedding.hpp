// RotaryEmbedding: rows looked up in our own precomputed table.
#pragma once

#include "table.hpp"
#include "verbs.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// A model's rotation. Immutable: one object serves all layers and threads. `Verbs` lists its calls.
///
/// T is float, double, float16 or bfloat16. Half types compute in float and round once, so an embedding of any of the
/// three narrower types takes views of all three. Without `Kind`, the pairing comes from `Config::kind`.
///
/// A float result lies within 4e-7 x gain x the pair's length of the exact rotation at positions up to 2^27.
template <class T, RopeKind Kind = RopeKind::Unset>
class RotaryEmbedding : public Verbs<RotaryEmbedding<T, Kind>, T, Kind> {
  using Base = Verbs<RotaryEmbedding, T, Kind>;
  using Real = detail::RealOf<T>;
  friend Base;

 public:
  /// Builds the table. Throws `Error` for a config that `check_config` refuses.
  explicit RotaryEmbedding(const Config& config) : Base(config), max_position_(config.max_position) {
    Status status;
    FrequencySpan span;
    if (!check_rest(status, config, frequencies_.per_pair, span)) detail::fail(status.message());
    frequencies_.gain = span.gain;
    frequencies_.softmax_factor = span.softmax_factor;
    valid_length_ = std::min(max_position_, span.valid_length.value_or(max_position_));
    axes_ = span.axes;
    spatial_ = span.spatial;
    table_ = detail::Table<Real>(span, max_position_);
  }

  /// Whether the constructor would accept `config`.
  static Status check_config(const Config& config) {
    Status status;
    std::vector<double> per_pair;
    FrequencySpan span;
    if (detail::check_geometry(status, config, Kind)) check_rest(status, config, per_pair, span);
    return status;
  }

  const Frequencies& frequencies() const { return frequencies_; }
  Index table_bytes() const { return table_.bytes(); }

 private:
  static bool check_rest(Status& status, const Config& config, std::vector<double>& per_pair, FrequencySpan& span) {
    if (config.max_position < 1 || config.max_position > max_max_position) {
      return status.refuse("max_position is {}; it must be 1 to {}", config.max_position, max_max_position);
    }
    per_pair = std::vector<double>(static_cast<std::size_t>(detail::rotary_dim_of(config) / 2));
    if (!detail::compute_frequencies(status, config, per_pair.data(), span)) return false;
    const Index bytes = detail::Table<Real>::bytes_for(span.pairs, config.max_position, span.axes);
    return bytes <= max_table_bytes ||
           status.refuse("max_position {} needs a table of {} bytes, over the limit of {}; ComputedRope needs none",
                         config.max_position, bytes, max_table_bytes);
  }

  template <bool Shifting, class Positions>
  struct Rows {
    using Real = detail::RealOf<T>;
    static constexpr bool per_axis = detail::is_a<PerAxis, Positions>, is_signed = Shifting, is_rotation = true;
    static constexpr Index scratch_rows = per_axis ? 1 : 0;

    const RotaryEmbedding& rope;
    Positions positions;
    bool padding;
    double gain;

    ROPEKIT_INLINE bool check(Status& status, Index batch, Index seq) const {
      static_assert(std::is_integral_v<decltype(positions.at(0, 0))>, "a table has whole positions; see ComputedRope");
      const Index last = rope.max_position_ - 1;
      const char* reason = rope.valid_length_ == rope.max_position_
                               ? "below max_position"
                               : "the frequencies that sequence_length chose hold no further";
      return detail::check_positions(
          status, positions, {batch, seq, rope.axes_, rope.spatial_},
          Shifting ? detail::PositionRange{"shift", -last, last, "less than max_position in size"}
                   : detail::PositionRange{"position", 0, rope.valid_length_ - 1, reason, padding});
    }

    ROPEKIT_INLINE detail::Row<Real> at(Index batch, Index token, Index seq,
                                        [[maybe_unused]] detail::Byte* scratch) const {
      token += batch * detail::batch_step(positions, seq);
      if (padding && detail::is_negative(positions, token)) return {};
      if constexpr (per_axis) {
        return rope.table_.template row<Shifting>(positions, token, rope.path(), scratch);
      } else {
        return rope.table_.template row<Shifting>(static_cast<Index>(positions.at(token, 0)));
      }
    }
  };

  template <bool Shifting, class Positions>
  ROPEKIT_INLINE Rows<Shifting, Positions> rows(const Positions& positions, bool padding) const {
    return {*this, positions, padding, Shifting ? 1 : frequencies_.gain};
  }

  Frequencies frequencies_;
  detail::Table<Real> table_;
  Index max_position_, valid_length_ = 0;
  int axes_ = 1;
  bool spatial_ = false;
};

ROPEKIT_NAMESPACE_END
