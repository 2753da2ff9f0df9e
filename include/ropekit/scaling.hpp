// The context-extension schemes, as values for `Config::scaling`. frequencies.hpp holds their formulas.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "version.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Pair j has frequency base^(-2j / rotary_dim). Su et al., "RoFormer", arXiv:2104.09864.
struct NoScaling {};

/// Divides every frequency by `factor`: Chen et al.'s positional interpolation, arXiv:2306.15595.
struct LinearScaling {
  double factor = 0;
};

/// Static NTK: multiplies the base by alpha^(d / (d - 2)), where d is the rotary width, or twice an axis's pairs
/// under `axial_axes`. The YaRN paper (below) has it as "NTK-aware".
struct NtkScaling {
  double alpha = 0;
};

/// NTK whose alpha grows once `Config::sequence_length`, which must be set, passes the trained length:
/// alpha = 1 + factor * (sequence_length / original_max_position - 1), as in transformers.
struct DynamicNtkScaling {
  double factor = 0;
  Index original_max_position = 0;
  bool doubles = false;  ///< Round the length up to the trained one times a power of two, as Qwen 1 does.
};

/// Keeps pairs that turn over `beta_fast` times in the trained length, divides those under `beta_slow` by `factor`
/// and blends the rest. Peng et al., "YaRN", arXiv:2309.00071.
struct YarnScaling {
  double factor = 0;
  Index original_max_position = 0;
  double beta_fast = 32;
  double beta_slow = 1;
  bool truncate = true;                      ///< Round the blend's ends outwards to whole pairs.
  std::optional<double> attention_factor{};  ///< The gain, in place of the formula's.
  double mscale = 0;                         ///< DeepSeek's gain; used when both of these are non-zero.
  double mscale_all_dim = 0;
  bool scales_softmax = true;  ///< Whether the model turns `mscale_all_dim` into a softmax factor, as DeepSeek does.
};

/// Per-pair divisors: the long ones when `Config::sequence_length`, which must be set, passes the trained length.
/// Ding et al., "LongRoPE", arXiv:2402.13753.
struct LongRopeScaling {
  std::vector<double> short_factor{};
  std::vector<double> long_factor{};
  Index original_max_position = 0;
  double factor = 0;                              ///< Extended over trained length; sets the gain.
  std::optional<double> attention_factor{};       ///< The gain, in place of the formula's.
  std::optional<double> long_attention_factor{};  ///< The gain with `long_factor`, where it differs (PhiMoE).
};

/// Keeps pairs that turn over `high_freq_factor` times in the trained length, divides those under `low_freq_factor`
/// by `factor` and blends the rest, as Llama 3.1 does in transformers.
struct Llama3Scaling {
  double factor = 0;
  Index original_max_position = 0;
  double low_freq_factor = 1;
  double high_freq_factor = 4;
};

/// Gemma 4: the first `fraction` of the pairs keep their frequency over `factor`, and the others stand still.
/// This is the p-RoPE of Barbero et al., "Round and Round We Go!", arXiv:2410.06205.
struct ProportionalScaling {
  double fraction = 0;
  double factor = 1;
};

/// Divides each pair's frequency by its own value (GGUF's `rope_freqs`).
struct DivisorScaling {
  std::vector<double> divisors{};
};

/// The caller's own frequency for each pair, in radians per position. `Config::base` plays no part.
struct CustomFrequencies {
  std::vector<double> per_pair{};
};

using Scaling = std::variant<NoScaling, LinearScaling, NtkScaling, DynamicNtkScaling, YarnScaling, LongRopeScaling,
                             Llama3Scaling, ProportionalScaling, DivisorScaling, CustomFrequencies>;

ROPEKIT_NAMESPACE_END
