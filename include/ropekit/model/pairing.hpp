// Which pairing a model's weights have, and how to change it.
#pragma once

#include <cstddef>

#include "gguf_models.hpp"
#include "hf_families.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Llama is split-half in the first and interleaved in the second, because the converter reorders Q and K.
enum class WeightFormat { Safetensors, Gguf };

/// The pairing of a transformers `model_type` or a GGUF `general.architecture`. Throws Error if the name is unknown,
/// does not rotate or does not settle it. DeepSeek-V3's `rope_interleave` can change it; config_from_hf reads that.
inline RopeKind pairing_of(std::string_view architecture, WeightFormat format) {
  using namespace detail;
  std::string name(architecture);
  if (format == WeightFormat::Safetensors) {
    while (!hf::find_defaults(name) && hf::find_wrapper(name)) name = hf::find_wrapper(name)->text;
    hf::refuse_if_unreadable(name);
    require(!listed(name, hf::types_without_rope), "{} does not use RoPE", name.c_str());
    const hf::Defaults* model = hf::find_defaults(name);
    require(model != nullptr, "model_type \"{}\" is unknown; set Config::kind from the model's code", name.c_str());
    return (model->traits & hf::Adjacent) != 0 ? RopeKind::Interleaved : RopeKind::SplitHalf;
  }
  const gguf::Architecture* row = find_row(gguf::architectures, name);
  require(row != nullptr, "architecture \"{}\" is unknown; set Config::kind from the model's code", name.c_str());
  require(row->mode != gguf::no_rope, "{} does not use RoPE", name.c_str());
  require(!listed(name, "bailingmoe3 dflash glm4"), "the pairing of {} depends on its other keys; use config_from_gguf",
          name.c_str());
  return row->mode == GgmlRope::normal ? RopeKind::Interleaved : RopeKind::SplitHalf;
}

namespace detail {

// Follows each cycle of the permutation, a slice of the rows at a time, so that every byte moves once.
inline void permute_rows(unsigned char* rows, std::size_t count, std::size_t row_bytes, RopeKind to) {
  const std::size_t half = count / 2;
  const auto source_of = [&](std::size_t row) {
    return to == RopeKind::Interleaved ? row / 2 + row % 2 * half : row % half * 2 + row / half;
  };
  unsigned char held[16384];
  bool moved[max_head_dim];
  std::fill_n(moved, count, false);
  for (std::size_t start = 1; start + 1 < count; ++start) {  // The first and last rows stay.
    if (moved[start]) continue;
    for (std::size_t offset = 0; offset < row_bytes; offset += sizeof held) {
      const std::size_t bytes = std::min(sizeof held, row_bytes - offset);
      const auto slice = [&](std::size_t row) { return rows + row * row_bytes + offset; };
      std::size_t row = start;
      std::memcpy(held, slice(row), bytes);
      for (std::size_t source = source_of(row); source != start; row = source, source = source_of(row)) {
        std::memcpy(slice(row), slice(source), bytes);
        moved[source] = true;
      }
      std::memcpy(slice(row), held, bytes);
    }
  }
}

}  // namespace detail

/// Reorders a Q or K projection, `heads * config.head_dim` rows of `row_length` elements, from `config.kind` to the
/// pairing `to`, in place and without allocating. Attention scores stay the same once Q and K, their biases and any
/// per-element norm weights (`row_length` 1) are all converted. Pass quantised rows as blocks or bytes.
template <class T>
void convert_pairing(T* rows, Index heads, Index row_length, const Config& config, RopeKind to) {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>, "the rows must be writable plain data");
  Status status;
  if (!detail::check_span(status, config)) detail::fail(status.message());
  detail::require(config.kind != RopeKind::Unset && to != RopeKind::Unset,
                  "config.kind and `to` must each be Interleaved or SplitHalf");
  const Index most = PTRDIFF_MAX / static_cast<Index>(sizeof(T)) / config.head_dim;
  detail::require(heads >= 0 && row_length >= 0 && (row_length == 0 || heads <= most / row_length),
                  "heads is {} and row_length {}; they must be non-negative and fit in memory", heads, row_length);
  if (heads == 0 || row_length == 0) return;
  detail::require(rows != nullptr, "rows is null");
  for (Index head = 0; head < heads && to != config.kind; ++head) {
    T* span = rows + (head * config.head_dim + config.rotary_offset) * row_length;
    detail::permute_rows(reinterpret_cast<unsigned char*>(const_cast<std::remove_const_t<T>*>(span)),
                         static_cast<std::size_t>(detail::rotary_dim_of(config)),
                         static_cast<std::size_t>(row_length) * sizeof(T), to);
  }
}

ROPEKIT_NAMESPACE_END
