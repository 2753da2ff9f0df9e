// From a config to a frequency per pair and one gain, in double. Nothing later knows about scaling schemes.
#pragma once

#include <algorithm>
#include <cmath>

#include "../config.hpp"
#include "../kernel/math.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Real frequencies and gains are near or below 1. The cap keeps every angle finite and every gain an f32.
inline constexpr double max_magnitude = 1e9;

inline bool is_within_magnitude(const double& value) { return is_finite(value) && std::abs(value) <= max_magnitude; }

// `first` is the number of the first pair. Sizes are compared as integers, in which NaN is the largest; compilers
// vectorise that, and -ffast-math cannot fold it away.
inline bool check_magnitudes(Status& status, const double* frequencies, Index count, Index first = 0) {
  const auto excess = [&](Index j) {
    return bit_cast<Index>(max_magnitude) - (bit_cast<Index>(frequencies[j]) & INT64_MAX);
  };
  Index signs = 0, j = 0;
  for (; j + 8 <= count; j += 8) {
    frequencies = opaque(frequencies);  // Or Clang vectorises the outer loop too, at great length.
    for (Index i = 0; i < 8; ++i) signs |= excess(j + i);
  }
  for (j = signs < 0 ? 0 : j; j < count; ++j) {
    if (excess(j) < 0)
      return refuse(status, "pair {} has frequency {}; its size must be at most {}", first + j, frequencies[j],
                    max_magnitude);
  }
  return true;
}

ROPEKIT_NOINLINE inline bool check_axes(Status& status, const FrequencySpan& span) {
  if (span.axes < 1 || span.axes > max_axes || (span.axes > 1 && span.axis_of_pair == nullptr)) {
    return refuse(status, "axes is {}; it must be 1, or up to {} with an axis for each pair", span.axes, max_axes);
  }
  for (Index j = 0; span.axis_of_pair != nullptr && j < span.pairs; ++j) {
    if (span.axis_of_pair[j] >= span.axes) {
      return refuse(status, "pair {} has axis {}; there are {} axes", j, span.axis_of_pair[j], span.axes);
    }
  }
  return true;
}

inline bool check_frequencies(Status& status, const FrequencySpan& span, Index pairs) {
  if (span.pairs != pairs || span.per_pair == nullptr) {
    return refuse(status, "{} frequencies given; rotary_dim / 2 is {}", span.per_pair ? span.pairs : 0, pairs);
  }
  if (!is_finite(span.gain) || span.gain < 1 / max_magnitude || span.gain > max_magnitude) {
    return refuse(status, "gain is {}; it must be {} to {}", span.gain, 1 / max_magnitude, max_magnitude);
  }
  return check_magnitudes(status, span.per_pair, pairs) && check_axes(status, span);
}

// One call operator per scheme: checks its values, then rescales the plain frequencies in `out`.
struct Scaler {
  Status& status;
  const Config& config;
  double* out;
  FrequencySpan& span;

  // `std::visit` takes more code, and longer to compile.
  template <std::size_t Scheme = 0>
  ROPEKIT_INLINE bool apply(const Scaling& scaling) const {
    if constexpr (Scheme == std::variant_size_v<Scaling>) {
      return refuse(status, "scaling lost its value to an exception");
    } else {
      const auto* scheme = std::get_if<Scheme>(&scaling);
      return scheme != nullptr ? (*this)(*scheme) : apply<Scheme + 1>(scaling);
    }
  }

  bool operator()(const NoScaling& /*unused*/) const { return true; }

  bool operator()(const LinearScaling& linear) const {
    if (!positive("factor", linear.factor)) return false;
    divide_all(linear.factor);
    return true;
  }

  bool operator()(const NtkScaling& ntk) const {
    if (!positive("alpha", ntk.alpha)) return false;
    divide_by_falling_powers(ntk.alpha, 1);
    return true;
  }

  bool operator()(const DynamicNtkScaling& ntk) const {
    if (!extends(ntk.factor, ntk.original_max_position) || !has_length("dynamic NTK")) return false;
    const Index length = larger(*config.sequence_length, ntk.original_max_position);
    span.valid_length = ntk.doubles ? ntk.original_max_position : length;
    while (*span.valid_length < smaller(length, max_max_position)) *span.valid_length *= 2;
    return (*this)(
        NtkScaling{1 + rounded(ntk.factor * (real(*span.valid_length) / real(ntk.original_max_position) - 1))});
  }

  ROPEKIT_COLD bool operator()(const YarnScaling& yarn) const {
    if (!extends(yarn.factor, yarn.original_max_position) || !positive("beta_fast", yarn.beta_fast) ||
        !positive("beta_slow", yarn.beta_slow) || !runs_once("YaRN")) {
      return false;
    }
    if (yarn.beta_fast < yarn.beta_slow) {
      return refuse(status, "beta_fast is {}; it must be at least beta_slow ({}). Are they swapped?", yarn.beta_fast,
                    yarn.beta_slow);
    }
    if (config.base <= 1) return refuse(status, "base is {}; YaRN needs it above 1", config.base);
    if (!is_finite(yarn.mscale) || !is_finite(yarn.mscale_all_dim)) {
      return refuse(status, "mscale is {} and mscale_all_dim is {}; both must be finite", yarn.mscale,
                    yarn.mscale_all_dim);
    }
    const auto pair_turning = [&](double turns) {
      return real(span.pairs) * natural_log(real(yarn.original_max_position) / (turns * two_pi)) /
             natural_log(config.base);
    };
    double low = pair_turning(yarn.beta_fast), high = pair_turning(yarn.beta_slow);
    low = std::max(yarn.truncate ? std::floor(low) : low, 0.0);
    high = std::min(yarn.truncate ? std::ceil(high) : high, real(2 * span.pairs - 1));
    const double width = high == low ? 0.001 : high - low;
    for (Index j = 0; j < span.pairs; ++j) blend(j, yarn.factor, (real(j) - low) / width);

    const auto magnitude = [&](double m) {
      return yarn.factor <= 1 ? 1 : 1 + rounded(0.1 * m * natural_log(yarn.factor));
    };
    const bool ratio = yarn.mscale != 0 && yarn.mscale_all_dim != 0;
    const double all_dim = magnitude(yarn.mscale_all_dim);
    span.gain *= yarn.attention_factor.value_or(ratio ? magnitude(yarn.mscale) / all_dim : magnitude(1));
    if (yarn.scales_softmax) span.softmax_factor = all_dim * all_dim;
    return true;
  }

  ROPEKIT_COLD bool operator()(const LongRopeScaling& rope) const {
    const bool needs_no_factor = rope.attention_factor && is_finite(rope.factor) && rope.factor == 0;
    if (!extends(needs_no_factor ? 1 : rope.factor, rope.original_max_position) || !has_length("LongRoPE") ||
        !divisors("short_factor", rope.short_factor) || !divisors("long_factor", rope.long_factor)) {
      return false;
    }
    if (rope.short_factor != rope.long_factor &&
        std::equal(rope.short_factor.begin(), rope.short_factor.end(), rope.long_factor.begin(),
                   [](double in_short, double in_long) { return in_short >= in_long; })) {
      return refuse(status, "short_factor stretches positions more than long_factor does. Are they swapped?");
    }
    const bool is_long = *config.sequence_length > rope.original_max_position;
    if (!is_long) span.valid_length = rope.original_max_position;
    const double formula =
        rope.factor <= 1 ? 1 : std::sqrt(1 + natural_log(rope.factor) / natural_log(real(rope.original_max_position)));
    const double gain = rope.attention_factor.value_or(formula);
    span.gain *= is_long ? rope.long_attention_factor.value_or(gain) : gain;
    return divide(is_long ? rope.long_factor : rope.short_factor);
  }

  ROPEKIT_COLD bool operator()(const Llama3Scaling& llama) const {
    const double &low = llama.low_freq_factor, &high = llama.high_freq_factor;
    if (!extends(llama.factor, llama.original_max_position) || !positive("low_freq_factor", low) ||
        !positive("high_freq_factor", high)) {
      return false;
    }
    if (high < low)
      return refuse(status, "high_freq_factor is {}; it must be at least low_freq_factor ({})", high, low);
    for (Index j = 0; j < span.pairs; ++j) {
      const double turns = real(llama.original_max_position) * out[j] / two_pi;
      if (turns < high) blend(j, llama.factor, turns <= low ? 1 : (high - turns) / (high - low));
    }
    return true;
  }

  bool operator()(const ProportionalScaling& part) const {
    if (!is_finite(part.fraction) || part.fraction <= 0 || part.fraction > 1) {
      return refuse(status, "the proportional fraction is {}; it must be above 0 and at most 1", part.fraction);
    }
    if (!runs_once("proportional scaling")) return false;
    std::fill(out + static_cast<Index>(part.fraction * real(span.pairs)), out + span.pairs, 0.0);
    return (*this)(LinearScaling{part.factor});
  }

  ROPEKIT_COLD bool operator()(const DivisorScaling& scaling) const {
    return divisors("divisors", scaling.divisors) && divide(scaling.divisors);
  }

  bool operator()(const CustomFrequencies& custom) const {
    if (!one_per_pair("per_pair", custom.per_pair.size())) return false;
    std::copy(custom.per_pair.begin(), custom.per_pair.end(), out);
    return true;
  }

  static double real(Index value) { return static_cast<double>(value); }

  bool restarts() const { return config.axes.restarts && span.axes > 1; }

  // Divides pair j of n by base^(j / (n - fewer)). They are counted within each axis if the frequencies restart on
  // each, or else within the head.
  void divide_by_falling_powers(double base, Index fewer) const {
    const auto axis_of = [&](Index pair) { return restarts() ? span.axis_of_pair[pair] : 0; };
    const Logarithm logarithm(base);
    Index count[max_axes] = {}, seen[max_axes] = {};
    for (Index pair = 0; pair < span.pairs; ++pair) ++count[axis_of(pair)];
    for (Index first = 0, end = 0; first < span.pairs; first = end) {
      const int axis = axis_of(first);
      while (end < span.pairs && axis_of(end) == axis) ++end;
      divide_by_powers(out + first, end - first, logarithm, larger(count[axis] - fewer, 1), seen[axis]);
      seen[axis] += end - first;
    }
  }
  bool runs_once(const char* scheme) const {
    return !restarts() || refuse(status,
                                 "{} goes by a pair's place in the head, but these axes restart the frequencies. Give "
                                 "each pair's as CustomFrequencies",
                                 scheme);
  }

  // Moves pair j from its own frequency (share 0) to that over `factor` (share 1).
  void blend(Index j, double factor, double share) const {
    share = std::clamp(share, 0.0, 1.0);
    out[j] *= 1 - share + share / factor;
  }
  ROPEKIT_NOINLINE void divide_all(double by) const {
    for (Index j = 0; j < span.pairs; ++j) out[j] /= by;
  }
  bool divide(const std::vector<double>& by) const {
    for (std::size_t j = 0; j < by.size(); ++j) out[j] /= by[j];
    return true;
  }
  bool positive(const char* name, const double& value) const {
    return is_positive(value) || refuse(status, "{} is {}; it must be finite and positive", name, value);
  }
  bool extends(const double& factor, Index original) const {
    if (!positive("factor", factor)) return false;
    if (original <= 1) return refuse(status, "original_max_position is {}; it must be above 1", original);
    // From 512 on, a trained length is believed: Mistral Large 4 does stretch 512 positions 2,048 times.
    return factor <= real(original) || original >= 512 ||
           refuse(status, "factor is {}; it must be at most original_max_position ({}). Are they swapped?", factor,
                  original);
  }
  bool one_per_pair(const char* name, std::size_t size) const {
    return static_cast<Index>(size) == span.pairs ||
           refuse(status, "{} has {} values; it needs one for each of {} pairs", name, size, span.pairs);
  }
  bool divisors(const char* name, const std::vector<double>& values) const {
    for (const double& value : values) {
      if (!positive(name, value)) return false;
    }
    return one_per_pair(name, values.size());
  }
  bool has_length(const char* scheme) const {
    if (!config.sequence_length) {
      return refuse(
          status,
          "sequence_length is unset, and {} picks its frequencies by it. Set it to the longest sequence you will "
          "run, so that cached keys stay valid; or to the current length, as transformers does, and convert or "
          "recompute cached keys when the frequencies change",
          scheme);
    }
    return *config.sequence_length > 0 ||
           refuse(status, "sequence_length is {}; it must be positive", *config.sequence_length);
  }
};

// `out` has room for a frequency per pair of a config that passed check_span.
ROPEKIT_NOINLINE inline bool compute_frequencies(Status& status, const Config& config, double* out,
                                                 FrequencySpan& span) {
  const Index pairs = rotary_dim_of(config) / 2;
  const Axes& axes = config.axes;
  span = {out, pairs, config.gain, axes.of_pair.empty() ? nullptr : axes.of_pair.data(), axes.count, axes.spatial};
  const Scaler scaler{status, config, out, span};
  if (!scaler.positive("base", config.base)) return false;
  if (!axes.of_pair.empty() && !scaler.one_per_pair("axes.of_pair", axes.of_pair.size())) return false;
  if (!check_axes(status, span)) return false;
  std::fill_n(out, pairs, 1.0);
  scaler.divide_by_falling_powers(config.base, 0);
  if (!scaler.apply(config.scaling)) return false;
  if (config.reversed) scaler.divide_all(-1);
  return check_frequencies(status, span, pairs);
}

inline FrequencySpan frequencies_in(double* out, const Config& config) {
  Status status;
  FrequencySpan span;
  if (!compute_frequencies(status, config, out, span)) fail(status.message());
  return span;
}

// Calls `compute(values)` on a buffer, and copies that to `out` only if it returns. A wide span gets a larger frame.
template <Index Room = usual_head_dim / 2, class Compute>
ROPEKIT_NOINLINE FrequencySpan write_if_accepted(Index pairs, double* out, const Compute& compute) {
  if constexpr (Room < max_head_dim / 2) {
    if (pairs > Room) return write_if_accepted<max_head_dim / 2>(pairs, out, compute);
  }
  double values[Room];
  FrequencySpan span = compute(values);
  span.per_pair = static_cast<double*>(std::memcpy(out, values, static_cast<std::size_t>(pairs) * sizeof(double)));
  return span;
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
