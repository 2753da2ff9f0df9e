// Moving elements that do not turn: the same stretch of each head.
#pragma once

#include "walk.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// As bytes, so that NaN payloads and quantised blocks survive. Source and destination do not overlap.
template <class L>
ROPEKIT_INLINE void copy_bytes(const Byte* in, Byte* out, Index bytes, Index prefetch_bytes) {
  constexpr Index vector = size_of<typename L::F32>, line = widest_vector;
  if (ROPEKIT_UNLIKELY(bytes < vector)) return void(std::memcpy(out, in, static_cast<std::size_t>(bytes)));
  const auto copy = [&](Index at) ROPEKIT_LAMBDA { L::store(As<float>{}, out + at, L::load(As<float>{}, in + at)); };
  Index at = 0;
  for (; at <= bytes - line; at += line) {
    if (prefetch_bytes != 0) prefetch<1>(in + at, prefetch_bytes);
    repeat<line / vector>([&](Index i) ROPEKIT_LAMBDA { copy(at + i * vector); });
  }
  for (; at < bytes; at += vector) copy(smaller(at, bytes - vector));
}

template <class L, class From, class To>
ROPEKIT_INLINE void convert_elements(const Byte* in, Byte* out, Index length, RealOf<From> scale,
                                     Index prefetch_bytes) {
  constexpr Index lanes = lanes_of<L, RealOf<From>>;
  const auto factor = L::fill(scale);
  Index at = 0;
  for (; at <= length - 2 * lanes; at += 2 * lanes) {
    if (prefetch_bytes != 0) prefetch<2 * lanes * size_of<From>>(in + at * size_of<From>, prefetch_bytes);
    const auto both = Format<L, From>::load_two(in + at * size_of<From>);
    Format<L, To>::store_two(out + at * size_of<To>, L::mul(both.first, factor), L::mul(both.second, factor));
  }
  if (at == length) return;
  // Out of place, the last vector may overlap what is done.
  if (in != out) at = larger(smaller(at, length - lanes), 0);
  for_each_vector<lanes>(length - at, in != out, [&](Index i, auto count) ROPEKIT_LAMBDA {
    store_at<L, To>(out, at + i, L::mul(load_at<L, From>(in, at + i, count), factor), count);
  });
}

struct CopyBytes {
  template <class L>
  ROPEKIT_INLINE static void run(const Heads<const Byte*>* source, const Heads<Byte*>* destination, HeadCount count,
                                 Index bytes) {
    const auto from = *source;
    const auto to = *destination;
    for_each_head(count, [&](Index token, Index head)
                             ROPEKIT_LAMBDA { copy_bytes<L>(from.at(token, head), to.at(token, head), bytes, 0); });
  }
};

template <class From, class To>
struct Convert {
  template <class L>
  ROPEKIT_INLINE static void run(const Heads<const Byte*>* source, const Heads<Byte*>* destination, HeadCount count,
                                 Index length, RealOf<From> scale) {
    const auto from = *source;
    const auto to = *destination;
    for_each_head(count, [&](Index token, Index head) ROPEKIT_LAMBDA {
      convert_elements<L, From, To>(from.at(token, head), to.at(token, head), length, scale, 0);
    });
  }
};

// Carries elements `first` to `end` of each head over, times `scale`.
template <class From, class To>
ROPEKIT_NOINLINE void carry(Path path, const Heads<const Byte*>& source, const Heads<Byte*>& destination,
                            HeadCount count, Index first, Index end, RealOf<From> scale) {
  if (first == end) return;
  const auto from = source + bytes_in<From>(first);
  const auto to = destination + bytes_in<To>(first);
  if (std::is_same_v<From, To> && scale == 1) {
    if (from.data != to.data) run_job<CopyBytes>(path, &from, &to, count, bytes_in<From>(end - first));
  } else if constexpr (block_of<From> == 1) {
    run_job<Convert<From, To>, To>(path, &from, &to, count, end - first, scale);
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
