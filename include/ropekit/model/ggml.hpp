// The rotation that a call of ggml_rope_ext or ggml_rope_multi describes.
#pragma once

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
  Index n_freq_factors = 0;             ///< and its length: at least one value for each pair.
  int n_offs = 0;                       ///< From ggml_rope_set_offset.
  bool backward = false;                ///< The _back op: it turns the other way and keeps the gain.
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
  const bool is_vision = args.mode == GgmlRope::vision;
  const int* sections = args.sections;
  bool valid = sections[0] > 0 || sections[1] > 0 || sections[2] > 0;
  for (int k = 0; k < 4; ++k) {
    // After an empty section, ggml's vision mode fails to restart the frequencies.
    const bool follows_gap = is_vision && k > 0 && sections[k] > 0 && sections[k - 1] == 0;
    valid = valid && sections[k] >= 0 && sections[k] <= max_head_dim && !follows_gap;
  }
  require(valid,
          "sections is [{}, {}, {}, {}]; each must be 0 to {}, one of the first three positive, and for vision none "
          "used after a 0",
          sections[0], sections[1], sections[2], sections[3], max_head_dim);
}

// The pairs between which YaRN's blend runs.
inline void ggml_blend_range(const GgmlRope& args, double& low, double& high) {
  low = high = 0;
  if (args.ext_factor == 0 || args.n_ctx_orig == 0) return;
  const double base = args.freq_base, fast = args.beta_fast, slow = args.beta_slow;
  require(args.n_ctx_orig > 0 && base > 1 && is_positive(fast) && is_positive(slow),
          "n_ctx_orig is {}, freq_base {}, beta_fast {} and beta_slow {}; with ext_factor all must be positive and "
          "freq_base above 1",
          args.n_ctx_orig, base, fast, slow);
  const auto pair_turning = [&](double turns) {
    return args.n_dims * std::log(args.n_ctx_orig / (turns * two_pi)) / (2 * std::log(base));
  };
  low = std::max(0.0, std::floor(pair_turning(fast)));
  high = std::min(args.n_dims - 1.0, std::ceil(pair_turning(slow)));
}

}  // namespace detail

/// Writes the call's frequencies to `out`, and for the four-axis modes each pair's axis to `axis_out`, without
/// allocating. Both hold `capacity` values, the result points into them, and a refusal leaves them untouched.
inline FrequencySpan write_frequencies(const GgmlRope& args, double* out, std::uint8_t* axis_out, Index capacity) {
  using detail::require;
  const Index pairs = detail::ggml_pairs(args);
  const bool is_multi = (args.mode & GgmlRope::mrope) != 0, is_vision = args.mode == GgmlRope::vision;
  const double base = args.freq_base, scale = args.freq_scale, extend = args.ext_factor;
  require(detail::is_positive(base) && detail::is_positive(scale) && detail::is_finite(extend),
          "freq_base is {}, freq_scale {} and ext_factor {}; all must be finite and the first two positive", base,
          scale, extend);
  require(out != nullptr && (axis_out != nullptr || !is_multi) && capacity >= pairs,
          "out, and axis_out for a mode with sections, need room for {} values; capacity is {}", pairs, capacity);
  require(args.freq_factors == nullptr || args.n_freq_factors >= pairs, "n_freq_factors is {}; there are {} pairs",
          args.n_freq_factors, pairs);
  if (is_multi) detail::check_ggml_sections(args);
  double low = 0, high = 0;
  detail::ggml_blend_range(args, low, high);

  double staged[max_head_dim / 2];
  for (Index j = 0; j < pairs; ++j) {
    Index step = j;
    if (is_vision) detail::ggml_axis(args, j, step);
    const double divisor = args.freq_factors != nullptr ? args.freq_factors[j] : 1.0f;
    require(detail::is_positive(divisor), "freq_factors[{}] is {}; it must be finite and positive", j, divisor);
    const double kept =
        extend * (1 - std::clamp((static_cast<double>(j) - low) / std::max(0.001, high - low), 0.0, 1.0));
    const double plain = std::pow(base, -2 * static_cast<double>(step) / args.n_dims) / divisor;
    staged[j] = (args.backward ? -plain : plain) * (scale * (1 - kept) + kept);
  }
  FrequencySpan span{staged, pairs, args.attn_factor * (extend != 0 ? 1 - 0.1 * std::log(scale) : 1)};
  Status status;
  if (!detail::check_frequencies(status, span, pairs)) detail::fail(status.message());

  span.per_pair = out;
  std::copy_n(staged, pairs, out);
  if (!is_multi) return span;
  for (Index j = 0, place = 0; j < pairs; ++j) axis_out[j] = detail::ggml_axis(args, j, place);
  span.axis_of_pair = axis_out;
  span.axes = 4;
  span.spatial = is_vision;
  return span;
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
  double values[max_head_dim / 2];
  std::uint8_t axes[max_head_dim / 2];
  const FrequencySpan span = write_frequencies(args, values, axes, max_head_dim / 2);
  std::get_if<CustomFrequencies>(&config.scaling)->per_pair = std::vector<double>(values, values + span.pairs);
  if (span.axes > 1) config.axes = {span.axes, {axes, axes + span.pairs}, span.spatial};
  config.gain = span.gain;
  config.max_position = max_position;
  return config;
}

ROPEKIT_NAMESPACE_END
