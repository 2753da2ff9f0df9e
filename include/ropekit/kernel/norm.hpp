// The measuring half of an RMS norm. The rotation loop applies the result.
#pragma once

#include <algorithm>
#include <utility>

#include "chunk.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// One head's sum of squares. Every layer keeps 64 bytes of lanes and adds them in one order, so their bits agree.
template <class Isa, class T, class Parts = std::make_integer_sequence<Index, 64 / sizeof(Vec<Isa, RealOf<T>>)>>
struct Squares;

template <class Isa, class T, Index... Part>
struct Squares<Isa, T, std::integer_sequence<Index, Part...>> {
  using Real = RealOf<T>;
  static constexpr Index lanes = lanes_of<Isa, Real>, parts = sizeof...(Part), width = parts * lanes;

  const Byte* head;
  Vec<Isa, Real> sums[sizeof...(Part)];

  ROPEKIT_INLINE explicit Squares(const Byte* first) : head(first) { (Isa::fill(sums[Part], Real{0}), ...); }

  // Adds `width` elements from `first`, or only `count` of them.
  template <class... Count>
  ROPEKIT_INLINE void add(Index first, Count... count) {
    (add_part<Part>(head + (first + Part * lanes) * size_of<T>, count...), ...);
  }
  template <Index P, class... Count>
  ROPEKIT_INLINE void add_part(const Byte* from, Count... count) {
    Vec<Isa, Real> x;
    Isa::template load<T>(x, from, static_cast<int>(std::clamp(count - P * lanes, Index{0}, lanes))...);
    Isa::mul_add(sums[P], x, x, sums[P]);
  }

  template <Index Half = parts / 2>
  ROPEKIT_INLINE Real total() {
    if constexpr (Half == 0) {
      return Isa::sum(sums[0]);
    } else {
      Vec<Isa, Real> one;
      Isa::fill(one, Real{1});
      ((Part < Half ? Isa::mul_add(sums[Part], one, sums[(Part + Half) % parts], sums[Part]) : void()), ...);
      return total<Half / 2>();
    }
  }
};

// Writes each head's 1 / rms to `norms`, as [tokens][heads]. It has room for max_chunk_heads and one vector more.
template <class Isa, class T, class Real>
ROPEKIT_INLINE void measure_norms(const Chunk<Real>& chunk, Real* norms) {
  using Sum = Squares<Isa, T>;
  const Index length = chunk.head_dim, last = chunk.heads - 1, count = chunk.tokens * chunk.heads;
  for (Index token = 0; token < chunk.tokens; ++token) {
    // Two heads at a time, since each sum is one long chain of additions. An odd last head is done twice.
    for (Index head = 0; head <= last; head += 2) {
      Sum a(chunk.source.at(head, token)), b(chunk.source.at(std::min(head + 1, last), token));
      Index i = 0;
      for (; i + Sum::width <= length; i += Sum::width) {
        a.add(i);
        b.add(i);
      }
      if (i < length) {
        a.add(i, length - i);
        b.add(i, length - i);
      }
      norms[token * chunk.heads + head] = a.total();
      norms[token * chunk.heads + head + 1] = b.total();
    }
  }

  Vec<Isa, Real> x, one, width, epsilon;
  Isa::fill(one, Real{1});
  Isa::fill(width, static_cast<Real>(length));
  Isa::fill(epsilon, chunk.epsilon);
  Isa::template store<Real>(bytes_of(norms + count), one);
  for (Index i = 0; i < count; i += Sum::lanes) {
    Isa::template load<Real>(x, bytes_of(norms + i));
    Isa::mul_add(x, x, one, epsilon);
    Isa::root_of_ratio(x, width, x);
    Isa::template store<Real>(bytes_of(norms + i), x);
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
