// Tails for instruction sets without masks: a vector's first bytes, moved as words so that no byte beyond is touched.
#pragma once

#include "../element.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Word `word` of a little-endian run of `bytes` bytes, an even number; zero where the run has ended.
inline std::uint64_t read_word(const Byte* from, int bytes, int word) {
  const int left = bytes - 8 * word;
  if (left <= 0) return 0;
  from += 8 * static_cast<Index>(word);
  if (left >= 8) return read<std::uint64_t>(from);
  const std::uint64_t low = (left & 4) != 0 ? read<std::uint32_t>(from) : 0;
  return (left & 2) != 0 ? low | std::uint64_t{read<std::uint16_t>(from + (left & 4))} << 8 * (left & 4) : low;
}

inline void write_word(Byte* to, int bytes, int word, std::uint64_t value) {
  const int left = bytes - 8 * word;
  if (left <= 0) return;
  to += 8 * static_cast<Index>(word);
  if (left >= 8) return write(to, value);
  if ((left & 4) != 0) write(to, static_cast<std::uint32_t>(value));
  if ((left & 2) != 0) write(to + (left & 4), static_cast<std::uint16_t>(value >> 8 * (left & 4)));
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
