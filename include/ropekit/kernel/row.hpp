// A row: the cos and sin of every pair for one token. It is all that the kernel knows about positions.
#pragma once

#include "dispatch.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// (c, s) times (c2, s2), as complex numbers.
template <class Isa, class V>
ROPEKIT_INLINE void add_angles(V& c, V& s, const V& c2, const V& s2) {
  V cc, sc;
  Isa::mul(cc, c, c2);
  Isa::mul(sc, s, c2);
  Isa::mul_sub(cc, s, s2, cc);
  Isa::mul_add(s, c, s2, sc);
  c = cc;
}

template <class Real>
struct Row {
  const Byte* cos;  // Null for a padding token.
  const Byte* sin;
  const Byte* factor;  // If not null, the cos of a second row, laid out alike, whose angles add to this one's.
  Real sign;           // -1 turns the other way.

  const Byte* factor_sin() const { return factor + (sin - cos); }

  // Leaves `sign` to the caller, who can fold it into a multiplication that it does anyway.
  template <class Isa, class... Count>
  ROPEKIT_INLINE void load(Vec<Isa, Real>& c, Vec<Isa, Real>& s, Index pair, Count... count) const {
    const Index at = pair * size_of<Real>;
    Isa::template load<Real>(c, cos + at, count...);
    Isa::template load<Real>(s, sin + at, count...);
    if (factor == nullptr) return;
    Vec<Isa, Real> c2, s2;
    Isa::template load<Real>(c2, factor + at, count...);
    Isa::template load<Real>(s2, factor_sin() + at, count...);
    add_angles<Isa>(c, s, c2, s2);
  }
};

// What a call multiplies every row by: the gain, the query's scale and the direction.
template <class Real>
struct RowScale {
  Real cos, sin;

  template <class Isa>
  ROPEKIT_INLINE void apply(Vec<Isa, Real>& c, Vec<Isa, Real>& s, Real sign) const {
    Vec<Isa, Real> by;
    Isa::fill(by, cos);
    Isa::mul(c, c, by);
    Isa::fill(by, sin * sign);
    Isa::mul(s, s, by);
  }
};

// The bytes of half a row of ours, padded to whole cache lines.
template <class Real>
constexpr Index half_row_bytes(Index pairs) {
  return (pairs * size_of<Real> + 63) & ~Index{63};
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
