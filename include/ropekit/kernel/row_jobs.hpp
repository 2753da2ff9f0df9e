// The vector loops that make a row in a block of memory, when no table holds it as it is.
#pragma once

#include <algorithm>

#include "row.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Works a row out and stores it as T.
template <class T>
struct StoreRow {
  using Real = RealOf<T>;

  Row<Real> row;
  RowScale<Real> scale;
  Byte *cos, *sin;
  Index pairs;

  template <class Isa>
  ROPEKIT_INLINE void run() const {
    for_each_vector<Isa, Real>(*this, pairs);
  }
  template <class Isa, class... Count>
  ROPEKIT_INLINE void step(Index pair, Count... count) const {
    Vec<Isa, Real> c, s;
    row.template load<Isa>(c, s, pair, count...);
    scale.template apply<Isa>(c, s, row.sign);
    store_two<Isa, T>(cos + pair * size_of<T>, c, sin + pair * size_of<T>, s, std::pair{count, count}...);
  }
};

// Several axes: takes each pair from its own axis's row, as a sum weighted by 0 or 1. All rows here are padded.
template <class Real>
struct SelectRows {
  Row<Real> rows[max_axes];
  int axes;
  const Byte* weights;  // Half a row for each axis.
  Byte* out;
  Index half_row;

  template <class Isa>
  ROPEKIT_INLINE void run() const {
    for (Index at = 0; at < half_row; at += size_of<Vec<Isa, Real>>) {
      Vec<Isa, Real> cos, sin, c, s, weight, sign;
      Isa::fill(cos, Real{0});
      Isa::fill(sin, Real{0});
      for (int axis = 0; axis < axes; ++axis) {
        rows[axis].template load<Isa>(c, s, at / size_of<Real>);
        Isa::template load<Real>(weight, weights + axis * half_row + at);
        Isa::mul_add(cos, c, weight, cos);
        Isa::fill(sign, rows[axis].sign);
        Isa::mul(weight, weight, sign);
        Isa::mul_add(sin, s, weight, sin);
      }
      Isa::template store<Real>(out + at, cos);
      Isa::template store<Real>(out + half_row + at, sin);
    }
  }
};

// Every `stride`th value of T, packed as Real with `add` added.
template <class T, class Real>
struct Gather {
  const Byte* from;
  Index stride, length;
  Real add;
  Byte* out;

  template <class Isa>
  ROPEKIT_INLINE void run() const {
    if constexpr (std::is_same_v<RealOf<T>, float> && std::is_same_v<Real, float>) {
      if (stride == 1 || stride == 2) return for_each_vector<Isa, Real>(*this, length);
    }
    for (Index i = 0; i < length; ++i) {
      const auto value = static_cast<RealOf<T>>(read<T>(from + i * stride * size_of<T>));
      write<Real>(out + i * size_of<Real>, static_cast<Real>(value) + add);
    }
  }
  template <class Isa, class... Count>
  ROPEKIT_INLINE void step(Index i, Count... count) const {
    constexpr int lanes = lanes_of<Isa, Real>;
    const Byte* at = from + i * stride * size_of<T>;
    Vec<Isa, Real> x, next, one;
    if (stride == 1) {
      Isa::template load<T>(x, at, count...);
    } else if (i + lanes <= length) {  // One element early, since the gap after the last value is not ours to read.
      Isa::template load<T>(x, at);
      Isa::template load<T>(next, at + (lanes - 1) * size_of<T>);
      Isa::swap_pairs(next, next);
      Isa::evens(x, x, next);
    } else {
      const Index left = 2 * (length - i) - 1;
      Isa::template load<T>(x, at, static_cast<int>(std::min(left, Index{lanes})));
      Isa::template load<T>(next, at + lanes * size_of<T>, static_cast<int>(std::clamp<Index>(left - lanes, 0, lanes)));
      Isa::evens(x, x, next);
    }
    Isa::fill(one, Real{1});
    Isa::fill(next, add);
    Isa::mul_add(x, x, one, next);
    Isa::template store<Real>(out + i * size_of<Real>, x, count...);
  }
};

// cos and sin of position * frequency, worked out in double.
template <class Real>
struct ComputeRow {
  double positions[max_axes];
  const std::uint8_t* axis_of_pair;  // Null when positions[0] drives every pair.
  const double* frequencies;
  Byte *cos, *sin;
  Index pairs;

  template <class Isa>
  ROPEKIT_INLINE void run() const {
    for_each_vector<Isa, double>(*this, pairs);
  }

  template <class Isa, class... Count>
  ROPEKIT_INLINE void step(Index pair, Count... count) const {
    typename Isa::F64 position, x, t, c, s, one;
    Isa::fill(position, positions[0]);
    if (axis_of_pair != nullptr) {
      double own[lanes_of<Isa, double>] = {};
      for (Index i = 0; i < std::min({lanes_of<Isa, double>, count...}); ++i)
        own[i] = positions[axis_of_pair[pair + i]];
      Isa::template load<double>(position, bytes_of(own));
    }
    // Count in turns, and drop the whole ones. The second pass matters only past 2^52 turns.
    Isa::fill(one, 1.0);
    Isa::template load<double>(x, bytes_of(frequencies + pair), count...);
    Isa::fill(t, -1 / two_pi);
    Isa::mul(x, x, t);
    Isa::mul(t, x, position);
    Isa::round(t, t);
    Isa::mul_sub(x, x, position, t);
    Isa::round(t, x);
    Isa::mul_sub(x, one, t, x);
    // A quarter of the angle lies within pi / 4, where the series are short. Doubling it twice needs no quadrants.
    Isa::fill(t, two_pi / 4);
    Isa::mul(x, x, t);
    Isa::mul(t, x, x);
    series<Isa, 0>(c, t);
    series<Isa, 1>(s, t);
    Isa::mul(s, s, x);
    double_angle<Isa>(c, s);
    double_angle<Isa>(c, s);
    Isa::template store<Real>(cos + pair * size_of<Real>, c, count...);
    Isa::template store<Real>(sin + pair * size_of<Real>, s, count...);
  }

  // 1/N! - x^2/(N+2)! + ..., which is cos x from N = 0 and sin x / x from N = 1.
  template <class Isa, int N, class V>
  ROPEKIT_INLINE static void series(V& sum, const V& square) {
    constexpr double coefficient = 1 / factorial(N);
    V term;
    Isa::fill(term, coefficient);
    if constexpr (N < (std::is_same_v<Real, double> ? 16 : 10)) {
      series<Isa, N + 2>(sum, square);
      Isa::mul_sub(term, sum, square, term);
    }
    sum = term;
  }
  static constexpr double factorial(int n) { return n == 0 ? 1 : n * factorial(n - 1); }

  template <class Isa, class V>
  ROPEKIT_INLINE static void double_angle(V& c, V& s) {
    V twice;
    Isa::fill(twice, 2.0);
    Isa::mul(twice, twice, c);
    Isa::mul(c, c, c);
    Isa::mul_sub(c, s, s, c);
    Isa::mul(s, s, twice);
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
