// The layer in plain C++. It is also the contract for the others, which have the same members.
//
// Vectors go in and out by reference: by value, GCC 12 passes them wrongly between functions of different targets.
// An output may be the same object as an input.
#pragma once

#include <cmath>

#include "../element.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct Portable {
  template <class Real>
  struct Pair {
    Real low, high;
  };
  using F32 = Pair<float>;
  using F64 = Pair<double>;

  template <class Job>
  ROPEKIT_FLATTEN static void enter(const Job& job) {
    job.template run<Portable>();
  }

  // Moves the first `count` lanes, from none to all, converting from or to T. Lanes that are not loaded are zero.
  // F32 meets float and float16, and loads bfloat16; F64 meets double and stores to float.
  template <class T, class R>
  static void load(Pair<R>& r, const Byte* from, int count = 2) {
    r = {count > 0 ? static_cast<R>(read<T>(from)) : 0, count > 1 ? static_cast<R>(read<T>(from + sizeof(T))) : 0};
  }
  template <class T, class R>
  static void store(Byte* to, const Pair<R>& a, int count = 2) {
    if (count > 0) write(to, static_cast<T>(a.low));
    if (count > 1) write(to + sizeof(T), static_cast<T>(a.high));
  }

  // Two stores of bf16, which share the work of rounding. Any NaN must be quiet, as every result of arithmetic is.
  // They go to two places, with a std::pair of counts if given, or side by side to one.
  template <class... Count>
  static void store_bf16(const F32& a, const F32& b, Byte* first, Byte* second, Count... counts) {
    store<bfloat16>(first, a, counts.first...);
    store<bfloat16>(second, b, counts.second...);
  }
  static void store_bf16(const F32& a, const F32& b, Byte* to) { store_bf16(a, b, to, to + 2 * sizeof(bfloat16)); }

  // Set by a layer that widens bf16 faster into its even and its odd elements than in order. It then also has
  // `load_unzipped(even, odd, from)`, `store_zipped(to, even, odd)`, and `unzip(first, second)` for two F32 in place.
  static constexpr bool unzips_bf16 = false;

  template <class R>
  static void fill(Pair<R>& r, R value) {
    r = {value, value};
  }
  template <class V>
  static void mul(V& r, const V& a, const V& b) {
    r = {a.low * b.low, a.high * b.high};
  }
  template <class V>
  static void negate(V& r, const V& a) {
    r = {-a.low, -a.high};
  }
  // c + a * b and c - a * b. Vector layers round once.
  template <class V>
  static void mul_add(V& r, const V& a, const V& b, const V& c) {
    r = {c.low + a.low * b.low, c.high + a.high * b.high};
  }
  template <class V>
  static void mul_sub(V& r, const V& a, const V& b, const V& c) {
    r = {c.low - a.low * b.low, c.high - a.high * b.high};
  }
  template <class V>
  static void root_of_ratio(V& r, const V& a, const V& b) {
    r = {std::sqrt(a.low / b.low), std::sqrt(a.high / b.high)};
  }
  static void round(F64& r, const F64& a) { r = {std::rint(a.low), std::rint(a.high)}; }
  // Adds the upper half of the lanes to the lower until one is left.
  template <class R>
  static R sum(const Pair<R>& a) {
    return a.low + a.high;
  }

  // a1 a0 a3 a2 ...
  template <class V>
  static void swap_pairs(V& r, const V& a) {
    r = {a.high, a.low};
  }
  // a0 b0 a1 b1 ... across two outputs, which must not be inputs.
  template <class V>
  static void zip(V& first, V& second, const V& a, const V& b) {
    first = {a.low, b.low};
    second = {a.high, b.high};
  }
  // a0 a2 ... b0 b2 ...
  static void evens(F32& r, const F32& a, const F32& b) { r = {a.low, b.low}; }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
