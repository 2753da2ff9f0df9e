// Writing a destination that is too large for the caches. An ordinary store first reads its cache line from memory,
// and these stores do not.
#pragma once

#include "walk.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Their addresses and sizes are multiples of this, as malloc's are.
inline constexpr Index stream_unit = 16;

#ifdef ROPEKIT_X86
inline constexpr bool can_stream = true;

// Copies `count` packed stretches of `bytes` each to addresses that are `stride` apart.
inline void stream_out(const Byte* from, Byte* to, Index count, Index bytes, Index stride) {
  for (Index stretch = 0; stretch < count; ++stretch, from += bytes) {
    auto* out = reinterpret_cast<__m128i*>(to + stretch * stride);
    const auto* in = reinterpret_cast<const __m128i*>(from);
    ROPEKIT_UNROLL
    for (Index i = 0; i < bytes / stream_unit; ++i) _mm_stream_si128(out + i, _mm_load_si128(in + i));
  }
}

// The same for one short stretch, which compilers then keep in registers.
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
void stream_out(const Byte* from, Byte* to, Index count, Index bytes, Index stride);
template <Index Bytes>
void stream_out(const Byte* from, Byte* to);
void finish_streaming();
#endif

}  // namespace detail
ROPEKIT_NAMESPACE_END
