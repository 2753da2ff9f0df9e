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

}  // namespace detail

/// Axis a drives the next `sections[a]` pairs (Qwen2-VL, GLM-4V).
inline Axes sectioned_axes(const std::vector<Index>& sections) {
  Axes axes = detail::blank_axes(sections);
  std::uint8_t* pair = axes.of_pair.data();
  std::uint8_t axis = 0;
  for (const Index section : sections) pair = std::fill_n(pair, section, axis++);
  return axes;
}

/// The axes take turns, and axis 0 takes the turns of one that has had its `sections[a]` pairs (Qwen3-VL).
/// `pairs` is the sections' sum unless given.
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

/// A vision tower's grid: the row (axis 0) drives the first half of the pairs and the column the second.
inline Axes grid_axes(Index pairs) {
  detail::require(pairs % 2 == 0, "there are {} pairs; a grid needs an even number", pairs);
  Axes axes = sectioned_axes({pairs / 2, pairs / 2});
  axes.spatial = true;
  return axes;
}

/// A stretch of a prompt. Grids count the language model's tokens, so after any merging of patches.
struct PromptPart {
  bool is_text = false;
  Index frames = 1;
  Index height = 1;
  Index width = 1;
  Index time_step = 1;
};

inline PromptPart text_run(Index tokens) { return {true, 1, 1, tokens, 1}; }
inline PromptPart image_grid(Index height, Index width) { return {false, 1, height, width, 1}; }
/// Frames lie `time_step` positions apart.
inline PromptPart video_grid(Index frames, Index height, Index width, Index time_step = 1) {
  return {false, frames, height, width, time_step};
}

struct PromptPositions {
  std::vector<Index> ids;  ///< [axes][seq]: time, height, width. For `per_axis(ids.data(), axes, seq)`.
  int axes = 3;
  Index seq = 0;
  Index next = 0;  ///< The position of the first generated token: one past the largest in `ids`.
};

/// Numbers a prompt from `first` as Qwen2-VL's `get_rope_index` does: text advances all axes together, and a grid
/// advances them by its longer side. Refuses over `max_prompt_tokens` tokens before it allocates.
inline PromptPositions prompt_positions(const std::vector<PromptPart>& parts, Index first = 0) {
  constexpr Index most = max_prompt_tokens;
  detail::require(first >= 0 && first < max_max_position, "first is {}; it must be 0 to {}", first,
                  max_max_position - 1);
  PromptPositions prompt{{}, 3, 0, first};
  for (const PromptPart& part : parts) {
    detail::require(part.frames > 0 && part.height > 0 && part.width >= (part.is_text ? 0 : 1),
                    "a prompt part is {} x {} x {}; its sides must be positive", part.frames, part.height, part.width);
    detail::require(part.time_step >= 0 && part.time_step <= most, "time_step is {}; it must be 0 to {}",
                    part.time_step, most);
    detail::require(part.height <= most / part.frames && part.width <= (most - prompt.seq) / part.frames / part.height,
                    "the prompt has over {} tokens", most);
    prompt.seq += part.frames * part.height * part.width;
  }
  prompt.ids.resize(static_cast<std::size_t>(3 * prompt.seq));
  Index* id = prompt.ids.data();
  for (const PromptPart& part : parts) {
    for (Index i = 0; i < part.frames * part.height * part.width; ++i, ++id) {
      const Index row = i / part.width, column = i % part.width;
      id[0] = first + (part.is_text ? column : row / part.height * part.time_step);
      id[prompt.seq] = first + (part.is_text ? column : row % part.height);
      id[2 * prompt.seq] = first + column;
    }
    first += part.is_text ? part.width : std::max(part.height, part.width);
  }
  for (const Index position : prompt.ids) prompt.next = std::max(prompt.next, position + 1);
  return prompt;
}

ROPEKIT_NAMESPACE_END
