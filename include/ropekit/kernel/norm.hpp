// The measuring half of an RMS norm. The rotation loop applies the result.
#pragma once

#include <algorithm>
#include <utility>

#include "dispatch.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Every layer sums 64 bytes of lanes in the same order, so that their bits agree.
template <class Isa, class T, std::size_t... Part>
ROPEKIT_INLINE RealOf<T> sum_of_squares(const Byte* head, Index length, std::index_sequence<Part...> /*parts*/) {
  using Real = RealOf<T>;
  constexpr Index lanes = lanes_of<Isa, Real>, parts = sizeof...(Part), stride = parts * lanes;
  Vec<Isa, Real> sums[sizeof...(Part)], x, one;
  (Isa::fill(sums[Part], Real{0}), ...);
  for (; length >= stride; length -= stride, head += stride * size_of<T>) {
    ((Isa::template load<T>(x, head + Index{Part} * lanes * size_of<T>), Isa::mul_add(sums[Part], x, x, sums[Part])),
     ...);
  }
  if (length > 0) {
    ((Isa::template load<T>(x, head + Index{Part} * lanes * size_of<T>,
                            static_cast<int>(std::clamp(length - Index{Part} * lanes, Index{0}, lanes))),
      Isa::mul_add(sums[Part], x, x, sums[Part])),
     ...);
  }
  Isa::fill(one, Real{1});
  // Adds the upper half of the parts to the lower, until one is left.
  ((Part + 4 < parts ? Isa::mul_add(sums[Part], one, sums[(Part + 4) % parts], sums[Part]) : void()), ...);
  ((Part < 2 && parts > 2 ? Isa::mul_add(sums[Part], one, sums[(Part + 2) % parts], sums[Part]) : void()), ...);
  if constexpr (parts > 1) Isa::mul_add(sums[0], one, sums[1], sums[0]);
  return Isa::sum(sums[0]);
}

// Turns each of `count` sums into sqrt(width / sum). `sums` has room for whole vectors.
template <class Isa, class Real>
ROPEKIT_INLINE void to_inverse_rms(Real* sums, Index count, Real width) {
  Vec<Isa, Real> widths, x;
  Isa::fill(widths, width);
  for (Index i = count; i % lanes_of<Isa, Real> != 0; ++i) sums[i] = width;
  for (Index i = 0; i < count; i += lanes_of<Isa, Real>) {
    Isa::template load<Real>(x, bytes_of(sums + i));
    Isa::root_of_ratio(x, widths, x);
    Isa::template store<Real>(bytes_of(sums + i), x);
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
