// Moving elements that do not turn: the same stretch of each head.
#pragma once

#include "walk.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// As bytes, so that NaN payloads and quantised blocks survive. Source and destination do not overlap.
template <class L>
ROPEKIT_INLINE void copy_bytes(const Byte* in, Byte* out, Index bytes, Index prefetch_bytes) {
  constexpr Index vector = size_of<typename L::F32>, line = widest_vector;
  const auto copy = [&](Index at) ROPEKIT_LAMBDA { L::store(As<float>{}, out + at, L::load(As<float>{}, in + at)); };
  if (ROPEKIT_UNLIKELY(bytes < line)) {
    if (bytes < vector) return void(std::memcpy(out, in, static_cast<std::size_t>(bytes)));
    for (Index at = 0; at < bytes; at += vector) copy(smaller(at, bytes - vector));
    return;
  }
  const auto copy_line = [&](Index at) ROPEKIT_LAMBDA {
    if (prefetch_bytes != 0) prefetch<1>(in + at, prefetch_bytes);
    repeat<line / vector>([&](Index i) ROPEKIT_LAMBDA { copy(at + i * vector); });
  };
  for (Index at = 0; at < bytes - line; at += line) copy_line(at);
  copy_line(bytes - line);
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
                                 Index first, Index bytes) {
    for_each_head(*source + first, *destination + first, count,
                  [&](const Byte* in, Byte* out) ROPEKIT_LAMBDA { copy_bytes<L>(in, out, bytes, 0); });
  }
};

template <class From, class To>
struct Convert {
  template <class L>
  ROPEKIT_INLINE static void run(const Heads<const Byte*>* source, const Heads<Byte*>* destination, HeadCount count,
                                 Index first, Index length, RealOf<From> scale) {
    for_each_head(*source + bytes_in<From>(first), *destination + bytes_in<To>(first), count,
                  [&](const Byte* in, Byte* out)
                      ROPEKIT_LAMBDA { convert_elements<L, From, To>(in, out, length, scale, 0); });
  }
};

// Carries elements `first` to `end` of each head over, times `scale`.
template <class From, class To>
ROPEKIT_NOINLINE void carry(Path path, const Heads<const Byte*>& source, const Heads<Byte*>& destination,
                            HeadCount count, Index first, Index end, RealOf<From> scale) {
  if (first == end) return;
  if (std::is_same_v<From, To> && scale == 1) {
    if (source.data != destination.data)
      run_job<CopyBytes>(path, &source, &destination, count, bytes_in<From>(first), bytes_in<From>(end - first));
  } else if constexpr (block_of<From> == 1) {
    run_job<Convert<From, To>, To>(path, &source, &destination, count, first, end - first, scale);
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
