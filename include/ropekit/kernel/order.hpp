// The order in which a job's heads are read, where a row is too long for the registers. Every order gives the same
// bits. `Fit` describes them.
#pragma once

#include "rotation.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class Real>
ROPEKIT_INLINE bool copies(const Rotation<Real>& job) {
  return job.from.data != job.to.data;
}

// How much of the caches a job takes.
template <class From, class Real>
ROPEKIT_INLINE Index footprint(const Rotation<Real>& job) {
  const Index heads = (job.starts_end - job.starts) * job.count.tokens * job.count.heads;
  return heads * job.pairs * (copies(job) ? 4 : 2) * size_of<From>;
}

// A job of this size stays in the second-level cache, with room to spare.
inline constexpr Index close_bytes = 256 << 10;

// Whether repeats beat several passes, which skip through memory. Wide vectors feel that as soon as the job overflows
// the first-level cache. Narrow ones feel it only beyond the second, and first in a copy.
template <class L, class From, class Real>
ROPEKIT_INLINE bool gains_from_repeats(const Rotation<Real>& job) {
  if (job.prefetch_bytes != 0) return true;
  if constexpr (L::tuning.vector_bytes > 16) return footprint<From>(job) > 32 << 10;
  return copies(job) && footprint<From>(job) > close_bytes;
}

// Stretches come back to each of a token's heads, so those must stay in the first-level cache. Heads that lie a
// multiple of 2^n bytes apart share its sets as if each were that long, up to a page.
template <class From, class Real>
ROPEKIT_NOINLINE bool suits_stretches(const Rotation<Real>& job) {
  const Index heads = job.count.heads, from = job.from.head_stride | 4096, to = job.to.head_stride | 4096;
  // `x & -x` is the largest power of two that divides x.
  const Index head_bytes = larger(larger(from & -from, to & -to), 2 * job.pairs * size_of<From>);
  if (heads * head_bytes > (copies(job) ? 8 : 20) << 10) return false;
  return (heads <= 8 && !copies(job)) || footprint<From>(job) <= close_bytes;
}

// A row on the stack costs each token the same, while reading out of order costs more with each head. Narrow vectors
// have more of the row to reload, and more time to wait for the caches.
template <class L, class From, class Real>
ROPEKIT_INLINE bool gains_from_stretches(const Rotation<Real>& job) {
  const Index heads = job.count.heads, few = L::tuning.vector_bytes > 16 ? 4 : 8;
  return heads <= 2 || (job.prefetch_bytes == 0 && (heads <= few || suits_stretches<From>(job)));
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
