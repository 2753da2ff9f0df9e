// What a config's base and scaling come to: a frequency for each pair, and one gain.
#pragma once

#include <vector>

#include "rows/scaler.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Writes the config's frequencies to `out`, which holds `capacity` values, without allocating. The result points
/// into `out` and into `config.axes`, and a refusal leaves `out` untouched. Needs neither a pairing nor `max_position`.
inline FrequencySpan write_frequencies(const Config& config, double* out, Index capacity) {
  Status status;
  if (!detail::check_span(status, config)) detail::fail(status.message());
  const Index pairs = detail::rotary_dim_of(config) / 2;
  detail::require(out != nullptr && capacity >= pairs, "out has room for {} frequencies; the config has {}",
                  out != nullptr ? capacity : 0, pairs);
  return detail::write_if_accepted(pairs, out, [&](double* values) { return detail::frequencies_in(values, config); });
}

FrequencySpan write_frequencies(const Config&& temporary, double* out, Index capacity) = delete;

/// What a config's scaling comes to.
struct Frequencies {
  std::vector<double> per_pair;  ///< Radians per position.
  double gain = 1;               ///< Multiplies the rotated span.
  double softmax_factor = 1;     ///< What the engine must multiply its softmax scale by (DeepSeek).
};

/// Needs neither a pairing nor `max_position`.
inline Frequencies frequencies(const Config& config) {
  Status status;
  if (!detail::check_span(status, config)) detail::fail(status.message());
  std::vector<double> values(static_cast<std::size_t>(detail::rotary_dim_of(config) / 2));
  const FrequencySpan span = detail::frequencies_in(values.data(), config);
  return {std::move(values), span.gain, span.softmax_factor};
}

ROPEKIT_NAMESPACE_END
