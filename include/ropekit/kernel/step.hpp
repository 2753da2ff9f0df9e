// One step of the rotation: two vectors of a head, and their part of a row held in registers.
//
//   SplitHalf    x[0] = a0 a1 a2 a3    x[1] = b0 b1 b2 b3    each is the other's partner
//   Interleaved  x[0] = a0 b0 a1 b1    x[1] = a2 b2 a3 b3    a partner has its neighbours swapped
//
// Unzipping interleaved elements gives the first form.
#pragma once

#include <algorithm>
#include <utility>

#include "../config.hpp"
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
template <class Isa, class Real, RopeKind Kind, bool Unzips>
struct Step {
  using V = Vec<Isa, Real>;
  static constexpr bool unzipped = Unzips && Kind == RopeKind::Interleaved;
  static constexpr bool split = unzipped || Kind == RopeKind::SplitHalf;
  static constexpr int lanes = lanes_of<Isa, Real>;

  V cos[2], sin[2];  // What each vector, and each vector's partner, is multiplied by.
  V x[2];

  ROPEKIT_INLINE static std::pair<int, int> elements(int count) {
    const int first = std::min(2 * count, int{lanes});
    return split ? std::pair{count, count} : std::pair{first, 2 * count - first};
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
    if constexpr (split) {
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
    load<Real>(weights, count...);
    find_partners(partner);
    multiply(cos, x[0], x[1]);
    multiply(sin, partner[0], partner[1]);
  }

  // Takes the even pairs of two steps' rows, and leaves the odd ones to `next`.
  ROPEKIT_INLINE void unzip_row(Step& next) {
    Isa::unzip(cos[0], next.cos[0]);
    Isa::unzip(cos[1], next.cos[1]);
    Isa::unzip(sin[0], next.sin[0]);
    Isa::unzip(sin[1], next.sin[1]);
  }

  template <class T, class... Count>
  ROPEKIT_INLINE void load(const Place<const Byte*>& from, Count... count) {
    if constexpr (unzipped && std::is_same_v<T, bfloat16>) {
      Isa::load_unzipped(x[0], x[1], from.first);
    } else {
      Isa::template load<T>(x[0], from.first, elements(count).first...);
      Isa::template load<T>(x[1], from.second, elements(count).second...);
      if constexpr (unzipped) Isa::unzip(x[0], x[1]);
    }
  }

  // Both pairings round x * cos and then fuse in partner * sin, so their bits agree.
  ROPEKIT_INLINE void turn() {
    V partner[2];
    find_partners(partner);
    multiply(x, cos[0], cos[1]);
    if constexpr (split) {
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
    if constexpr (Kind == RopeKind::Interleaved && sizeof...(Count) == 0) {
      store_run<T>(to.first, x[0], x[1]);
    } else {
      store_two<Isa, T>(to.first, x[0], to.second, x[1], elements(count)...);
    }
  }

  // Two vectors' worth of consecutive elements.
  template <class T>
  ROPEKIT_INLINE static void store_run(Byte* to, const V& a, const V& b) {
    if constexpr (Unzips) {
      Isa::store_zipped(to, a, b);
    } else if constexpr (std::is_same_v<T, bfloat16>) {
      Isa::store_bf16(a, b, to);
    } else {
      store_two<Isa, T>(to, a, to + lanes * size_of<T>, b);
    }
  }

  ROPEKIT_INLINE void find_partners(V (&partner)[2]) const {
    if constexpr (split) {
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
