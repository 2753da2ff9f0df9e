// Writing a destination that is too large for the caches. An ordinary store first reads its cache line from memory,
// and these stores do not. A line that they write in two parts, with other lines in between, takes several times as
// long as a whole one.
#pragma once

#include "walk.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Their addresses and sizes are multiples of this, as malloc's are.
inline constexpr Index stream_unit = 16;
inline constexpr Index cache_line = 64;

// How far an address lies past the start of its cache line.
ROPEKIT_INLINE Index into_line(const Byte* address) {
  return static_cast<Index>(reinterpret_cast<std::uintptr_t>(address) % cache_line);
}

#ifdef ROPEKIT_X86
inline constexpr bool can_stream = true;

// Copies a short stretch, which compilers can then keep in registers.
template <Index Bytes>
ROPEKIT_INLINE void stream_out(const Byte* from, Byte* to) {
  ROPEKIT_UNROLL
  for (Index at = 0; at < Bytes; at += stream_unit) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at), _mm_load_si128(reinterpret_cast<const __m128i*>(from + at)));
    keep_store_order();
  }
}

// Until this, another thread could see later stores and not those.
inline void finish_streaming() { _mm_sfence(); }
#else  // Arm processors skip the read by themselves.
inline constexpr bool can_stream = false;
template <Index Bytes>
void stream_out(const Byte* from, Byte* to);
void finish_streaming();
#endif

// Copies `count` packed stretches of `bytes` each to addresses that are `stride` apart. If `scattered`, what follows
// each is written only later, so the lines that it shares with its neighbours get ordinary stores.
inline void stream_stretches(const Byte* from, Byte* to, Index count, Index bytes, Index stride, bool scattered) {
  for (Index stretch = 0; stretch < count; ++stretch, from += bytes) {
    Byte* const out = to + stretch * stride;
    const Index first = scattered ? smaller((cache_line - into_line(out)) % cache_line, bytes) : 0;
    const Index end = scattered ? bytes - into_line(out + bytes) : bytes;
    if (end != bytes) prefetch<1>(out, 2 * bytes);  // Where the next stretch will end.
    Index at = 0;
    for (; at < first; at += stream_unit) std::memcpy(out + at, from + at, stream_unit);
    for (; at + cache_line <= end; at += cache_line) stream_out<cache_line>(from + at, out + at);
    for (; at < end; at += stream_unit) stream_out<stream_unit>(from + at, out + at);
    for (; at < bytes; at += stream_unit) std::memcpy(out + at, from + at, stream_unit);
  }
}

// The part of a cache line in which a head ends. With heads first it waits here for the head's next token, which fills
// the rest of the line.
class HeldLine {
 public:
  // Streams `Bytes` bytes as far as the end of their last whole line, and keeps the rest.
  template <Index Bytes>
  ROPEKIT_INLINE void stream_and_hold(const Byte* from, Byte* to) {
    static_assert(Bytes >= room);
    stream_out<Bytes - room>(from, to);
    const Index end = Bytes - into_line(to + Bytes);
    ROPEKIT_UNROLL
    for (Index at = Bytes - room; at < Bytes; at += stream_unit) {
      std::memcpy(held_ + (at - (Bytes - room)), from + at, stream_unit);
      if (at < end) stream_out<stream_unit>(from + at, to + at);
    }
  }

  // Streams what was kept, which reaches as far as `end`.
  ROPEKIT_INLINE void release(Byte* end) const {
    for (Index left = into_line(end); left != 0; left -= stream_unit)
      stream_out<stream_unit>(held_ + room - left, end - left);
  }

 private:
  static constexpr Index room = cache_line - stream_unit;
  alignas(stream_unit) Byte held_[room];
};

// The most heads whose lines the loop can hold within a call's 16 KiB of stack.
inline constexpr Index most_held_lines = 40;

}  // namespace detail
ROPEKIT_NAMESPACE_END
