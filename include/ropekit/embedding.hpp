// RotaryEmbedding: rows looked up in a table that it builds once.
#pragma once

#include "calls.hpp"
#include "rows/table.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// A model's rotation. Immutable: one object serves all layers and threads. calls.hpp lists its calls.
///
/// A `double` rope takes `double` views. With any other element type for T it takes views of all the others, computes
/// in float and rounds once. Without `Kind`, the pairing comes from `Config::kind`.
///
/// A float result lies within 4e-7 x gain x the pair's length of the exact rotation at positions up to 2^27.
template <class T, RopeKind Kind = RopeKind::Unset>
class RotaryEmbedding : public detail::Calls<detail::Table<detail::RealOf<T>>, Kind> {
  using Table = detail::Table<detail::RealOf<T>>;
  static_assert(std::is_trivially_copyable_v<View<T>>);  // View refuses other types, with a message.

 public:
  /// Builds the table. Throws `Error` for a config that `check_config` refuses.
  explicit RotaryEmbedding(const Config& config) : detail::Calls<Table, Kind>(config) {
    Status status;
    FrequencySpan span;
    if (!check_rest(status, config, frequencies_.per_pair, span)) detail::fail(status.message());
    frequencies_.gain = span.gain;
    frequencies_.softmax_factor = span.softmax_factor;
    this->source_ = Table(span, config.max_position, this->path());
  }

  /// Whether the constructor would accept `config`.
  static Status check_config(const Config& config) {
    Status status;
    std::vector<double> per_pair;
    FrequencySpan span;
    if (detail::check_geometry(status, config, Kind)) check_rest(status, config, per_pair, span);
    return status;
  }

  const Frequencies& frequencies() const& { return frequencies_; }
  Frequencies frequencies() const&& { return frequencies_; }
  Index table_bytes() const { return this->source_.bytes(); }

 private:
  static bool check_rest(Status& status, const Config& config, std::vector<double>& per_pair, FrequencySpan& span) {
    if (config.max_position < 1 || config.max_position > max_max_position) {
      return detail::refuse(status, "max_position is {}; it must be 1 to {}", config.max_position, max_max_position);
    }
    per_pair = std::vector<double>(static_cast<std::size_t>(detail::rotary_dim_of(config) / 2));
    if (!detail::compute_frequencies(status, config, per_pair.data(), span)) return false;
    const Index bytes = Table::bytes_for(span.pairs, config.max_position, span.axes);
    return bytes <= max_table_bytes ||
           detail::refuse(status,
                          "max_position {} needs a table of {} bytes, over the limit of {}; ComputedRope needs none",
                          config.max_position, bytes, max_table_bytes);
  }

  Frequencies frequencies_;
};

ROPEKIT_NAMESPACE_END
