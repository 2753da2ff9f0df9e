// What describes a model's rotation, and the limits on it.
#pragma once

#include <optional>
#include <vector>

#include "host/refuse.hpp"
#include "scaling.hpp"

ROPEKIT_NAMESPACE_BEGIN

inline constexpr Index max_head_dim = 4096;
inline constexpr Index max_max_position = Index{1} << 31;
inline constexpr Index max_table_bytes = Index{1} << 30;
inline constexpr int max_axes = 8;

/// Which two elements of the rotated span form pair j. There is no default: the wrong one fails silently.
enum class RopeKind {
  Unset,
  Interleaved,  ///< (2j, 2j + 1)
  SplitHalf,    ///< (j, j + rotary_dim / 2)
};

inline const char* name(RopeKind kind) {
  return kind == RopeKind::Interleaved ? "Interleaved" : (kind == RopeKind::SplitHalf ? "SplitHalf" : "Unset");
}

/// The instruction set that rotates.
enum class Path { Portable, Avx2, Avx512, Avx512Bf16, Neon, NeonBf16 };

inline const char* name(Path path) {
  constexpr const char* names[] = {"portable", "avx2", "avx512", "avx512-bf16", "neon", "neon-bf16"};
  return static_cast<std::size_t>(path) < std::size(names) ? names[static_cast<std::size_t>(path)] : "unknown";
}

/// Which position axis drives each pair. axes.hpp builds the usual patterns.
struct Axes {
  int count = 1;
  std::vector<std::uint8_t> of_pair{};  ///< One axis per pair; empty when there is a single axis.
  bool spatial = false;                 ///< An image grid, for which one list of positions is refused.
  bool restarts = false;  ///< Each axis has the frequencies of a head of its own pairs alone (axial RoPE).
};

struct Config {
  Index head_dim = 0;
  double base = 10000;
  Index max_position = 0;             ///< Positions lie in [0, max_position).
  std::optional<Index> rotary_dim{};  ///< Width of the rotated span; the whole head if unset.
  Index rotary_offset = 0;            ///< First rotated element of a head.
  RopeKind kind = RopeKind::Unset;    ///< Needed unless the pairing is a template argument.
  Scaling scaling{};
  std::optional<Index> sequence_length{};  ///< Largest position + 1; dynamic NTK and LongRoPE need it.
  double gain = 1;                         ///< Multiplies the rotated span, on top of the scaling's own gain.
  bool reversed = false;                   ///< Turn the other way.
  Axes axes{};
  std::optional<Path> path{};  ///< The fastest that the CPU has if unset.
};

/// Frequencies in someone else's memory, and what goes with them.
struct FrequencySpan {
  const double* per_pair = nullptr;  ///< Radians per position.
  Index pairs = 0;
  double gain = 1;                             ///< Multiplies the rotated span.
  const std::uint8_t* axis_of_pair = nullptr;  ///< As in `Axes`.
  int axes = 1;
  bool spatial = false;
  double softmax_factor = 1;            ///< What the engine must multiply its softmax scale by (DeepSeek).
  std::optional<Index> valid_length{};  ///< Dynamic NTK and short LongRoPE hold only for positions below this.
};

namespace detail {

// No published model has a wider head. Up to this, a call stays within 16 KiB of stack.
inline constexpr Index usual_head_dim = 512;

inline Index rotary_dim_of(const Config& config) { return config.rotary_dim.value_or(config.head_dim); }

inline bool check_span(Status& status, const Config& config) {
  const Index head = config.head_dim, rotary = rotary_dim_of(config), offset = config.rotary_offset;
  if (head < 2 || head > max_head_dim) return refuse(status, "head_dim is {}; it must be 2 to {}", head, max_head_dim);
  if (rotary < 2 || rotary > head || rotary % 2 != 0) {
    return refuse(status, "rotary_dim is {}; it must be even and 2 to head_dim ({})", rotary, head);
  }
  return (offset >= 0 && offset <= head - rotary) ||
         refuse(status, "rotary_offset is {}; it must be 0 to head_dim - rotary_dim ({})", offset, head - rotary);
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
