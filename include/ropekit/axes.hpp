// Several position axes: which one drives each pair, and the positions of a prompt with images.
#pragma once

#include <algorithm>
#include <vector>

#include "config.hpp"

ROPEKIT_NAMESPACE_BEGIN

inline constexpr Index max_prompt_tokens = Index{1} << 24;

namespace detail {

// `pairs` pairs, all on axis 0; as many as the sections hold if `pairs` is 0.
inline Axes blank_axes(const std::vector<Index>& sections, Index pairs = 0) {
  require(!sections.empty() && sections.size() <= max_axes, "there are {} sections; there must be 1 to {}",
          sections.size(), max_axes);
  Index sum = 0;
  for (const Index section : sections) {
    require(section >= 0 && section <= max_head_dim / 2, "a section has {} pairs; it must have 0 to {}", section,
            max_head_dim / 2);
    sum += section;
  }
  if (pairs == 0) pairs = sum;
  require(pairs > 0 && pairs <= max_head_dim / 2, "there are {} pairs; there must be 1 to {}", pairs, max_head_dim / 2);
  return {static_cast<int>(sections.size()), std::vector<std::uint8_t>(static_cast<std::size_t>(pairs)), false};
}

// floor(frame * step), with the product rounded to f32 as in transformers, wherever f32 still holds whole numbers.
// So a step of 0.29 puts frame 100 at 29, although the product in double is just below that.
inline Index frame_time(Index frame, double step) {
  const double time = static_cast<double>(frame) * static_cast<float>(step);
  return static_cast<Index>(time < 0x1p24 ? static_cast<float>(time) : time);
}

}  // namespace detail

/// Axis a drives the next `sections[a]` pairs (Qwen2-VL, GLM-4V). The frequencies run on from axis to axis.
/// This is the M-RoPE of Wang et al., "Qwen2-VL", arXiv:2409.12191.
inline Axes sectioned_axes(const std::vector<Index>& sections) {
  Axes axes = detail::blank_axes(sections);
  std::uint8_t* pair = axes.of_pair.data();
  std::uint8_t axis = 0;
  for (const Index section : sections) pair = std::fill_n(pair, section, axis++);
  return axes;
}

/// The axes take turns, and axis 0 takes the turns of one that has had its `sections[a]` pairs (Qwen3-VL).
/// `pairs` is the sections' sum unless given. "Qwen3-VL Technical Report", arXiv:2511.21631.
inline Axes interleaved_axes(const std::vector<Index>& sections, Index pairs = 0) {
  Axes axes = detail::blank_axes(sections, pairs);
  for (std::size_t j = 0; j < axes.of_pair.size(); ++j) {
    const std::size_t axis = j % sections.size();
    if (static_cast<Index>(j / sections.size()) < sections[axis]) axes.of_pair[j] = static_cast<std::uint8_t>(axis);
  }
  return axes;
}

/// Height (axis 1) and width (axis 2) take turns, then time (axis 0) has the slowest pairs (ERNIE 4.5 VL).
inline Axes ernie_axes(Index height, Index width, Index time) {
  Axes axes = detail::blank_axes({height, width, time});
  detail::require(height == width, "the height and width sections are {} and {}; they must be equal", height, width);
  for (Index j = 0; j < height + width; ++j) axes.of_pair[static_cast<std::size_t>(j)] = j % 2 == 0 ? 1 : 2;
  return axes;
}

/// Axial RoPE, for image and video models: axis a drives the next `sections[a]` pairs, and the frequencies restart on
/// each axis, so its pair j of n turns by base^(-j / n). `CustomFrequencies` are taken as they are. YaRN and
/// proportional scaling are refused. Heo et al., "Rotary Position Embedding for Vision Transformer", arXiv:2403.13298.
inline Axes axial_axes(const std::vector<Index>& sections) {
  Axes axes = sectioned_axes(sections);
  axes.spatial = axes.count > 1;
  axes.restarts = true;
  return axes;
}

/// A vision tower's grid: `axial_axes` with the row (axis 0) on the first half of the pairs, the column on the second.
inline Axes grid_axes(Index pairs) {
  detail::require(pairs % 2 == 0, "there are {} pairs; a grid needs an even number", pairs);
  return axial_axes({pairs / 2, pairs / 2});
}

/// A stretch of a prompt. Grids count the language model's tokens, so after any merging of patches.
struct PromptPart {
  bool is_text = false;
  Index frames = 1;
  Index height = 1;
  Index width = 1;
  double time_step = 1;
};

inline PromptPart text_run(Index tokens) { return {true, 1, 1, tokens, 1}; }
inline PromptPart image_grid(Index height, Index width) { return {false, 1, height, width, 1}; }
/// Frame i is at floor(i * time_step). "Qwen2.5-VL Technical Report", arXiv:2502.13923.
inline PromptPart video_grid(Index frames, Index height, Index width, double time_step = 1) {
  return {false, frames, height, width, time_step};
}

struct PromptPositions {
  std::vector<Index> ids;  ///< [axes][seq]: time, height, width. For `per_axis(ids.data(), axes, seq)`.
  int axes = 3;
  Index seq = 0;
  Index next = 0;  ///< The position of the first generated token: one past the largest in `ids`.
};

/// Numbers a prompt from `first` as Qwen2-VL's `get_rope_index` does: text advances all axes together, and each part
/// starts one past the largest position so far. Refuses over `max_prompt_tokens` tokens before it allocates.
inline PromptPositions prompt_positions(const std::vector<PromptPart>& parts, Index first = 0) {
  constexpr Index most = max_prompt_tokens;
  detail::require(first >= 0 && first < max_max_position, "first is {}; it must be 0 to {}", first,
                  max_max_position - 1);
  PromptPositions prompt{{}, 3, 0, first};
  for (const PromptPart& part : parts) {
    detail::require(part.frames > 0 && part.height > 0 && part.width >= (part.is_text ? 0 : 1),
                    "a prompt part is {} x {} x {}; its sides must be positive", part.frames, part.height, part.width);
    detail::require(
        detail::is_finite(part.time_step) && part.time_step >= 0 && part.time_step <= static_cast<double>(most),
        "time_step is {}; it must be 0 to {}", part.time_step, most);
    detail::require(part.height <= most / part.frames && part.width <= (most - prompt.seq) / part.frames / part.height,
                    "the prompt has over {} tokens", most);
    prompt.seq += part.frames * part.height * part.width;
  }
  prompt.ids.resize(static_cast<std::size_t>(3 * prompt.seq));
  Index* id = prompt.ids.data();
  for (const PromptPart& part : parts) {
    for (Index i = 0; i < part.frames * part.height * part.width; ++i, ++id) {
      const Index row = i / part.width, column = i % part.width;
      id[0] = first + (part.is_text ? column : detail::frame_time(row / part.height, part.time_step));
      id[prompt.seq] = first + (part.is_text ? column : row % part.height);
      id[2 * prompt.seq] = first + column;
    }
    const Index duration = detail::frame_time(part.frames - 1, part.time_step) + 1;
    first += part.is_text ? part.width : std::max({duration, part.height, part.width});
  }
  prompt.next = first;
  return prompt;
}

ROPEKIT_NAMESPACE_END
