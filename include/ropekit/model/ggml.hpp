// The rotation that a call of ggml_rope_ext or ggml_rope_multi describes.
#pragma once

#include <cstring>

#include "../frequencies.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// The arguments, by ggml's names.
struct GgmlRope {
  enum Mode { normal = 0, neox = 2, mrope = 8, vision = 24, imrope = 40 };

  int n_dims = 0;
  int mode = -1;  ///< A `Mode` or a GGML_ROPE_TYPE_*. It sets the pairing, so there is no default.
  int n_ctx_orig = 0;
  float freq_base = 10000;
  float freq_scale = 1;
  float ext_factor = 0;
  float attn_factor = 1;
  float beta_fast = 32;
  float beta_slow = 1;
  int sections[4] = {};                 ///< For mrope, imrope and vision, which always have four axes.
  const float* freq_factors = nullptr;  ///< The data of tensor `c`, if any,
  Index n_freq_factors = 0;             ///< and its length: at least one value for each pair. Infinity stills a pair.
  int n_offs = 0;                       ///< From ggml_rope_set_offset.
  bool backward = false;                ///< The _back op: it turns the other way and keeps the gain.
  bool truncate = true;                 ///< From ggml_rope_set_truncate: round YaRN's blend outwards to whole pairs.
};

namespace detail {

// A vision call turns twice n_dims elements.
inline Index ggml_pairs(const GgmlRope& args) {
  const bool is_vision = args.mode == GgmlRope::vision;
  require(args.mode == GgmlRope::normal || args.mode == GgmlRope::neox || args.mode == GgmlRope::mrope ||
              args.mode == GgmlRope::imrope || is_vision,
          "mode is {}; it must be 0 (normal), 2 (neox), 8 (mrope), 24 (vision) or 40 (imrope)", args.mode);
  const Index most = is_vision ? max_head_dim / 2 : max_head_dim;
  require(args.n_dims >= 2 && args.n_dims <= most && args.n_dims % 2 == 0, "n_dims is {}; it must be even and 2 to {}",
          args.n_dims, most);
  return is_vision ? args.n_dims : args.n_dims / 2;
}

// The sections repeat if they hold fewer pairs than there are. Returns pair j's axis, and its place in that section.
inline std::uint8_t ggml_axis(const GgmlRope& args, Index j, Index& place) {
  const int* sections = args.sections;
  place = j % (sections[0] + sections[1] + sections[2] + sections[3]);
  if (args.mode == GgmlRope::imrope) return static_cast<std::uint8_t>(place / 3 < sections[place % 3] ? place % 3 : 3);
  std::uint8_t axis = 0;
  while (place >= sections[axis]) place -= sections[axis++];
  return axis;
}

inline void check_ggml_sections(const GgmlRope& args) {
  const int* sections = args.sections;
  bool valid = sections[0] > 0 || sections[1] > 0 || sections[2] > 0;
  for (const int section : args.sections) valid = valid && section >= 0 && section <= max_head_dim;
  require(valid, "sections is [{}, {}, {}, {}]; each must be 0 to {}, and one of the first three positive", sections[0],
          sections[1], sections[2], sections[3], max_head_dim);
}

// The pairs between which YaRN's blend runs.
struct GgmlBlend {
  double low = 0, high = 0;
};

inline GgmlBlend ggml_blend(const GgmlRope& args) {
  if (args.ext_factor == 0) return {};
  const double base = args.freq_base, fast = args.beta_fast, slow = args.beta_slow;
  require(args.n_ctx_orig >= 0 && is_finite(fast) && fast >= 0 && is_finite(slow) && slow >= 0,
          "n_ctx_orig is {}, beta_fast {} and beta_slow {}; with ext_factor all must be finite and at least 0",
          args.n_ctx_orig, fast, slow);
  // A length of 0, a beta of 0 or a base of 1 puts an end at infinity in ggml. -ffast-math needs a finite stand-in.
  constexpr double far_away = 1e30;
  const auto pair_turning = [&](double turns) {
    const double length = args.n_ctx_orig;
    const double log_ratio = length == 0 ? -far_away : turns == 0 ? far_away : std::log(length / (turns * two_pi));
    return args.n_dims * log_ratio / (base == 1 ? 1 / far_away : 2 * std::log(base));
  };
  const double low = pair_turning(fast), high = pair_turning(slow);
  return {std::max(0.0, args.truncate ? std::floor(low) : low),
          std::min(args.n_dims - 1.0, args.truncate ? std::ceil(high) : high)};
}

// 1 / freq_factors[j]. The bits are read because -ffast-math assumes that no value is infinite.
inline double ggml_multiplier(const GgmlRope& args, Index j) {
  if (args.freq_factors == nullptr) return 1;
  std::uint32_t bits = 0;
  std::memcpy(&bits, args.freq_factors + j, sizeof bits);
  const std::uint32_t size = bits & 0x7fffffffU, infinity = 0x7f800000U;
  require(size != 0 && size <= infinity, "freq_factors[{}] is {}; it must not be 0 or NaN", j, args.freq_factors[j]);
  return size == infinity ? 0 : 1.0 / args.freq_factors[j];
}

inline double ggml_frequency(const GgmlRope& args, const GgmlBlend& blend, Index j) {
  Index step = j;
  if (args.mode == GgmlRope::vision) {
    // Each section starts the frequencies again, but ggml's CPU op skips that after an empty section.
    const std::uint8_t axis = ggml_axis(args, j, step);
    if (axis > 0 && args.sections[axis - 1] == 0) step = j;
  }
  const double plain = std::pow(double{args.freq_base}, -2 * static_cast<double>(step) / args.n_dims);
  const double share = (static_cast<double>(j) - blend.low) / std::max(0.001, blend.high - blend.low);
  const double kept = args.ext_factor * (1 - std::clamp(share, 0.0, 1.0));
  return (args.backward ? -plain : plain) * ggml_multiplier(args, j) * (args.freq_scale * (1 - kept) + kept);
}

}  // namespace detail

/// Writes the call's frequencies to `out`, and for the four-axis modes each pair's axis to `axis_out`, without
/// allocating. Both hold `capacity` values, the result points into them, and a refusal leaves them untouched.
inline FrequencySpan write_frequencies(const GgmlRope& args, double* out, std::uint8_t* axis_out, Index capacity) {
  using detail::max_magnitude, detail::require;
  const Index pairs = detail::ggml_pairs(args);
  const bool is_multi = (args.mode & GgmlRope::mrope) != 0;
  const double base = args.freq_base, scale = args.freq_scale, extend = args.ext_factor;
  require(detail::is_positive(base) && detail::is_positive(scale) && detail::is_finite(extend),
          "freq_base is {}, freq_scale {} and ext_factor {}; all must be finite and the first two positive", base,
          scale, extend);
  require(out != nullptr && (axis_out != nullptr || !is_multi) && capacity >= pairs,
          "out, and axis_out for a mode with sections, need room for {} values; capacity is {}", pairs, capacity);
  require(args.freq_factors == nullptr || args.n_freq_factors >= pairs, "n_freq_factors is {}; there are {} pairs",
          args.n_freq_factors, pairs);
  if (is_multi) detail::check_ggml_sections(args);
  const double gain = args.attn_factor * (extend != 0 ? 1 - 0.1 * std::log(scale) : 1);
  require(detail::is_finite(gain) && gain >= 1 / max_magnitude && gain <= max_magnitude,
          "attn_factor gives a gain of {}; it must be {} to {}", gain, 1 / max_magnitude, max_magnitude);
  const detail::GgmlBlend blend = detail::ggml_blend(args);
  for (Index j = 0; j < pairs; ++j) {
    const double frequency = detail::ggml_frequency(args, blend, j);
    require(std::abs(frequency) <= max_magnitude, "pair {} has frequency {}; its size must be at most {}", j, frequency,
            max_magnitude);
  }

  for (Index j = 0; j < pairs; ++j) out[j] = detail::ggml_frequency(args, blend, j);
  if (!is_multi) return {out, pairs, gain};
  for (Index j = 0, place = 0; j < pairs; ++j) axis_out[j] = detail::ggml_axis(args, j, place);
  return {out, pairs, gain, axis_out, 4, args.mode == GgmlRope::vision};
}

/// Only the call's pairing and rotated span, without allocating: for use beside `write_frequencies`. It holds no
/// frequencies, so anything that needs them refuses it.
inline Config layout_from_ggml(const GgmlRope& args, Index head_dim) {
  const RopeKind kind = args.mode == GgmlRope::normal ? RopeKind::Interleaved : RopeKind::SplitHalf;
  const Index rotary_dim = 2 * detail::ggml_pairs(args);
  detail::require(args.mode != GgmlRope::vision || rotary_dim == head_dim,
                  "n_dims is {}; the vision mode needs half of head_dim ({})", args.n_dims, head_dim);
  Config config{head_dim, args.freq_base, 0, rotary_dim, args.n_offs, kind, CustomFrequencies{}};
  Status status;
  if (!detail::check_span(status, config)) detail::fail(status.message());
  return config;
}

/// The call's whole rotation, for heads of `head_dim` (the tensor's ne[0]) and positions below `max_position`.
inline Config config_from_ggml(const GgmlRope& args, Index head_dim, Index max_position) {
  Config config = layout_from_ggml(args, head_dim);
  std::vector<double>& values = std::get_if<CustomFrequencies>(&config.scaling)->per_pair;
  values.resize(static_cast<std::size_t>(*config.rotary_dim / 2));
  std::vector<std::uint8_t> axes(values.size());
  const FrequencySpan span = write_frequencies(args, values.data(), axes.data(), *config.rotary_dim / 2);
  if (span.axes > 1) config.axes = {span.axes, std::move(axes), span.spatial};
  config.gain = span.gain;
  config.max_position = max_position;
  return config;
}

ROPEKIT_NAMESPACE_END
