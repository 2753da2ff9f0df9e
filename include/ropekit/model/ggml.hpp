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
  Index n_freq_factors = 0;             ///< and its length: at least one value for each pair. Infinity stills a pair.
  int n_offs = 0;                       ///< From ggml_rope_set_offset.
  bool backward = false;                ///< The _back op: it turns the other way and keeps the gain.
  bool truncate = true;                 ///< From ggml_rope_set_truncate: round YaRN's blend outwards to whole pairs.
};

namespace detail {

// A vision call turns twice n_dims elements.
ROPEKIT_INLINE Index ggml_pairs(const GgmlRope& args) {
  const bool is_vision = args.mode == GgmlRope::vision;
  require(args.mode == GgmlRope::normal || args.mode == GgmlRope::neox || args.mode == GgmlRope::mrope ||
              args.mode == GgmlRope::imrope || is_vision,
          "mode is {}; it must be 0 (normal), 2 (neox), 8 (mrope), 24 (vision) or 40 (imrope)", args.mode);
  require(args.n_dims >= 2 && args.n_dims % 2 == 0, "n_dims is {}; it must be even and at least 2", args.n_dims);
  return is_vision ? args.n_dims : args.n_dims / 2;
}

// A call's frequencies and axes, for any stretch of its pairs. Making one checks the arguments.
class GgmlFrequencies {
 public:
  explicit GgmlFrequencies(const GgmlRope& args) : pairs(ggml_pairs(args)), args_(args), base_(checked_base(args)) {
    require(args.freq_factors == nullptr || args.n_freq_factors >= pairs, "n_freq_factors is {}; there are {} pairs",
            args.n_freq_factors, pairs);
    if (has_axes()) check_sections();
    if (args.ext_factor != 0) {
      find_blend();
      gain_ *= 1 - rounded(0.1 * natural_log(args.freq_scale));
    }
    require(is_within_magnitude(gain_) && gain_ >= 1 / max_magnitude,
            "attn_factor gives a gain of {}; it must be {} to {}", gain_, 1 / max_magnitude, max_magnitude);
  }

  bool has_axes() const { return (args_.mode & GgmlRope::mrope) != 0; }

  // Writes `count` pairs from `first`, and their axes if there are any. Throws if a frequency is unusable.
  FrequencySpan write(Index first, Index count, double* out, std::uint8_t* axis_out) const {
    const bool is_vision = args_.mode == GgmlRope::vision;
    const double sign = args_.backward ? -1 : 1, scale = args_.freq_scale;
    for (Index j = 0; j < count; ++j) out[j] = sign * scale;
    for (Index j = 0; args_.ext_factor != 0 && j < count; ++j) {
      const double share = (static_cast<double>(first + j) - blend_low_) / blend_width_;
      const double kept = rounded(args_.ext_factor * (1 - std::clamp(share, 0.0, 1.0)));
      out[j] = sign * (rounded(scale * (1 - kept)) + kept);
    }
    if (args_.freq_factors != nullptr) divide_by_factors(first, count, out);
    if (has_axes()) write_axes(first, count, axis_out, out);
    if (!is_vision) divide_by_powers(out, count, base_, args_.n_dims / 2, first);
    if (Status status; !check_magnitudes(status, out, count, first)) fail(status.message());
    if (!has_axes()) return {out, count, gain_};
    return {out, count, gain_, axis_out, 4, is_vision};
  }

  const Index pairs;

 private:
  static Logarithm checked_base(const GgmlRope& args) {
    const double base = args.freq_base, scale = args.freq_scale, extend = args.ext_factor;
    require(is_positive(base) && is_positive(scale) && is_finite(extend),
            "freq_base is {}, freq_scale {} and ext_factor {}; all must be finite and the first two positive", base,
            scale, extend);
    return Logarithm(base);
  }

  void check_sections() const {
    const int* sections = args_.sections;
    bool valid = sections[0] > 0 || sections[1] > 0 || sections[2] > 0;
    for (const int section : args_.sections) valid = valid && section >= 0;
    require(valid, "sections is [{}, {}, {}, {}]; none may be negative, and one of the first three must be positive",
            sections[0], sections[1], sections[2], sections[3]);
  }

  // The pairs between which YaRN's blend runs.
  void find_blend() {
    const double fast = args_.beta_fast, slow = args_.beta_slow, length = args_.n_ctx_orig;
    require(length >= 0 && is_finite(fast) && fast >= 0 && is_finite(slow) && slow >= 0,
            "n_ctx_orig is {}, beta_fast {} and beta_slow {}; with ext_factor all must be finite and at least 0",
            args_.n_ctx_orig, fast, slow);
    // A length of 0, a beta of 0 or a base of 1 puts an end at infinity in ggml. -ffast-math needs a finite stand-in.
    constexpr double far_away = 1e30;
    const auto pair_turning = [&](double turns) {
      const double log_ratio = length == 0 ? -far_away : turns == 0 ? far_away : natural_log(length / (turns * two_pi));
      return args_.n_dims * log_ratio / (args_.freq_base == 1 ? 1 / far_away : 2 * base_.natural());
    };
    const double low = pair_turning(fast), high = pair_turning(slow);
    blend_low_ = std::max(0.0, args_.truncate ? std::floor(low) : low);
    blend_width_ = std::max(0.001, std::min(args_.n_dims - 1.0, args_.truncate ? std::ceil(high) : high) - blend_low_);
  }

  // The bits are read because -ffast-math assumes that no value is infinite.
  void divide_by_factors(Index first, Index count, double* out) const {
    for (Index j = 0; j < count; ++j) {
      const float& factor = args_.freq_factors[first + j];
      const std::uint32_t size = bit_cast<std::uint32_t>(factor) & 0x7fffffffU, infinity = 0x7f800000U;
      require(size != 0 && size <= infinity, "freq_factors[{}] is {}; it must not be 0 or NaN", first + j, factor);
      out[j] = size == infinity ? 0 : out[j] / factor;
    }
  }

  // The sections repeat if they hold fewer pairs than there are. In the vision mode each starts the frequencies again,
  // except that ggml's CPU op skips that after an empty one.
  void write_axes(Index first, Index count, std::uint8_t* axis_out, double* out) const {
    const int* sections = args_.sections;
    const Index period = Index{sections[0]} + sections[1] + sections[2] + sections[3];
    for (Index j = 0, place = first % period, length = 1; j < count; j += length) {
      Index within = place;
      std::uint8_t axis = 0;
      if (args_.mode == GgmlRope::imrope) {
        axis_out[j] = static_cast<std::uint8_t>(place / 3 < sections[place % 3] ? place % 3 : 3);
      } else {
        while (within >= sections[axis]) within -= sections[axis++];
        length = smaller(sections[axis] - within, count - j);
        std::fill_n(axis_out + j, length, axis);
      }
      if (args_.mode == GgmlRope::vision) {
        divide_by_powers(out + j, length, base_, args_.n_dims / 2,
                         axis > 0 && sections[axis - 1] == 0 ? first + j : within);
      }
      place = place + length == period ? 0 : place + length;
    }
  }

  const GgmlRope& args_;
  Logarithm base_;
  double gain_ = args_.attn_factor, blend_low_ = 0, blend_width_ = 1;
};

inline RopeKind ggml_pairing(const GgmlRope& args) {
  return args.mode == GgmlRope::normal ? RopeKind::Interleaved : RopeKind::SplitHalf;
}

}  // namespace detail

/// Writes the call's frequencies to `out`, and for the four-axis modes each pair's axis to `axis_out`, without
/// allocating. Both hold `capacity` values, the result points into them, and a refusal leaves them untouched.
inline FrequencySpan write_frequencies(const GgmlRope& args, double* out, std::uint8_t* axis_out, Index capacity) {
  const detail::GgmlFrequencies frequencies(args);
  const Index pairs = frequencies.pairs;
  detail::require(pairs <= max_head_dim / 2, "n_dims is {}; a rope may have at most {} pairs", args.n_dims,
                  max_head_dim / 2);
  detail::require(out != nullptr && (axis_out != nullptr || !frequencies.has_axes()) && capacity >= pairs,
                  "out, and axis_out for a mode with sections, need room for {} values; capacity is {}", pairs,
                  capacity);
  std::uint8_t axes[max_head_dim / 2];
  FrequencySpan span =
      detail::write_if_accepted(pairs, out, [&](double* values) { return frequencies.write(0, pairs, values, axes); });
  if (frequencies.has_axes()) span.axis_of_pair = std::copy_n(axes, pairs, axis_out) - pairs;
  return span;
}

/// Only the call's pairing and rotated span, without allocating: for use beside `write_frequencies`. It holds no
/// frequencies, so anything that needs them refuses it.
inline Config layout_from_ggml(const GgmlRope& args, Index head_dim) {
  const Index rotary_dim = 2 * detail::ggml_pairs(args);
  detail::require(args.mode != GgmlRope::vision || rotary_dim == head_dim,
                  "n_dims is {}; the vision mode needs half of head_dim ({})", args.n_dims, head_dim);
  Config config{head_dim, args.freq_base, 0, rotary_dim, args.n_offs, detail::ggml_pairing(args), CustomFrequencies{}};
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
