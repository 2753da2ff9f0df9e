// Moving elements that do not turn: the same `length` of each head.
#pragma once

#include "walk.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// As bytes, so that NaN payloads and quantised blocks survive. Source and destination do not overlap.
struct CopyBytes {
  template <class L>
  ROPEKIT_INLINE static void run(const Heads<const Byte*>* source, const Heads<Byte*>* destination, HeadCount count,
                                 Index bytes) {
    const auto from = *source;
    const auto to = *destination;
    constexpr Index vector = size_of<typename L::F32>;
    for_each_head(count, [&](Index token, Index head) ROPEKIT_LAMBDA {
      const Byte* in = from.at(token, head);
      Byte* out = to.at(token, head);
      if (bytes < vector) return void(std::memcpy(out, in, static_cast<std::size_t>(bytes)));
      for (Index at = 0; at < bytes - vector; at += vector)
        L::store(As<float>{}, out + at, L::load(As<float>{}, in + at));
      L::store(As<float>{}, out + bytes - vector, L::load(As<float>{}, in + bytes - vector));
    });
  }
};

template <class From, class To>
struct Convert {
  template <class L, class Real = RealOf<From>>
  ROPEKIT_INLINE static void run(const Heads<const Byte*>* source, const Heads<Byte*>* destination, HeadCount count,
                                 Index length, RealOf<From> scale) {
    const auto from = *source;
    const auto to = *destination;
    for_each_head(count, [&](Index token, Index head) ROPEKIT_LAMBDA {
      const Byte* in = from.at(token, head);
      Byte* out = to.at(token, head);
      for_each_vector<lanes_of<L, Real>>(length, in != out, [&](Index i, auto lanes) ROPEKIT_LAMBDA {
        store_at<L, To>(out, i, L::mul(load_at<L, From>(in, i, lanes), L::fill(scale)), lanes);
      });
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
