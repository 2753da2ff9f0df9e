// One step of the rotation: two vectors of a head, and their part of a row held in registers.
//
//   SplitHalf    x[0] = a0 a1 a2 a3    x[1] = b0 b1 b2 b3    each is the other's partner
//   Interleaved  x[0] = a0 b0 a1 b1    x[1] = a2 b2 a3 b3    a partner has its neighbours swapped
#pragma once

#include <algorithm>
#include <utility>

#include "row.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Where a step's two vectors are.
template <class Pointer>
struct Place {
  Pointer first, second;

  ROPEKIT_INLINE Place operator+(Index bytes) const { return {first + bytes, second + bytes}; }
};

// `count`, where it is given, is the number of pairs in a step that is not full.
template <class Isa, class Real, bool Split>
struct Step {
  using V = Vec<Isa, Real>;
  static constexpr int lanes = lanes_of<Isa, Real>;

  V cos[2], sin[2];  // What each vector, and each vector's partner, is multiplied by.
  V x[2];

  ROPEKIT_INLINE static std::pair<int, int> elements(int count) {
    const int first = std::min(2 * count, int{lanes});
    return Split ? std::pair{count, count} : std::pair{first, 2 * count - first};
  }

  template <class... Count>
  ROPEKIT_INLINE void look_up(const Place<const Byte*>& row, Count... count) {
    Isa::template load<Real>(cos[0], row.first, count...);
    Isa::template load<Real>(sin[0], row.second, count...);
  }
  template <class... Count>
  ROPEKIT_INLINE void add_row(const Place<const Byte*>& row, Count... count) {
    Isa::template load<Real>(cos[1], row.first, count...);
    Isa::template load<Real>(sin[1], row.second, count...);
    add_angles<Isa>(cos[0], sin[0], cos[1], sin[1]);
  }

  // From a value per pair to a value per element.
  ROPEKIT_INLINE void spread() {
    const V c = cos[0], s = sin[0];
    if constexpr (Split) {
      cos[1] = c;
      sin[1] = s;
    } else {
      V negated;
      Isa::negate(negated, s);
      Isa::zip(cos[0], cos[1], c, c);
      Isa::zip(sin[0], sin[1], negated, s);
    }
  }

  // Folds a norm's weights into the row, where they cost nothing per head.
  template <class... Count>
  ROPEKIT_INLINE void weigh(const Place<const Byte*>& weights, Count... count) {
    V partner[2];
    load<Real>(partner, weights, count...);
    multiply(cos, x[0], x[1]);
    multiply(sin, partner[0], partner[1]);
  }

  // Both pairings round x * cos and then fuse in partner * sin, so their bits agree.
  template <class T, class... Count>
  ROPEKIT_INLINE void turn(const Place<const Byte*>& from, Count... count) {
    V partner[2];
    load<T>(partner, from, count...);
    multiply(x, cos[0], cos[1]);
    if constexpr (Split) {
      Isa::mul_sub(x[0], partner[0], sin[0], x[0]);
    } else {
      Isa::mul_add(x[0], partner[0], sin[0], x[0]);
    }
    Isa::mul_add(x[1], partner[1], sin[1], x[1]);
  }

  ROPEKIT_INLINE void scale(Real factor) {
    V by;
    Isa::fill(by, factor);
    multiply(x, by, by);
  }

  template <class T, class... Count>
  ROPEKIT_INLINE void store(const Place<Byte*>& to, Count... count) const {
    if constexpr (!Split && sizeof...(Count) == 0 && std::is_same_v<T, bfloat16>) {
      Isa::store_bf16(x[0], x[1], to.first);
    } else {
      store_two<Isa, T>(to.first, x[0], to.second, x[1], elements(count)...);
    }
  }

  template <class T, class... Count>
  ROPEKIT_INLINE void load(V (&partner)[2], const Place<const Byte*>& from, Count... count) {
    Isa::template load<T>(x[0], from.first, elements(count).first...);
    Isa::template load<T>(x[1], from.second, elements(count).second...);
    if constexpr (Split) {
      partner[0] = x[1];
      partner[1] = x[0];
    } else {
      Isa::swap_pairs(partner[0], x[0]);
      Isa::swap_pairs(partner[1], x[1]);
    }
  }

  ROPEKIT_INLINE static void multiply(V (&both)[2], const V& a, const V& b) {
    Isa::mul(both[0], both[0], a);
    Isa::mul(both[1], both[1], b);
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
