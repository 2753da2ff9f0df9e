// Formats: how each element type goes between memory and a layer's vectors. A type without one does not compile.
#pragma once

#include "../simd/layers.hpp"
#include "../simd/small_float.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class L, class T>
struct Format;

template <class L, class T>
using LoadsTwo = decltype(L::load_two(As<T>{}, nullptr));
template <class L, class T>
using StoresTwo = decltype(L::store_two(As<T>{}, nullptr, typename L::F32(), typename L::F32()));

template <class L, class T>
using LoadsUnzipped = decltype(L::load_unzipped(As<T>{}, nullptr));
template <class L, class T>
using StoresZipped = decltype(L::store_zipped(As<T>{}, nullptr, typename L::F32(), typename L::F32()));

// Every member of a format, for a type that the layer L converts by itself. A format replaces those that differ.
template <class L, class T>
struct BasicFormat {
  using V = VectorOf<L, RealOf<T>>;
  static constexpr Index vector_bytes = lanes_of<L, RealOf<T>> * size_of<T>;

  // The rotation reads `Elements` of an array with `load_two(at(open(array), element))`. Here both are only addresses;
  // a block format also keeps its scales in them.
  template <Index Elements>
  ROPEKIT_INLINE static const Byte* open(const Byte* array) {
    return array;
  }
  ROPEKIT_INLINE static const Byte* at(const Byte* array, Index element) { return array + element * size_of<T>; }

  ROPEKIT_INLINE static V load(const Byte* from) { return L::load(As<T>{}, from); }
  ROPEKIT_INLINE static void store(Byte* to, const V& values) { L::store(As<T>{}, to, values); }

  // Two vectors that lie side by side.
  ROPEKIT_INLINE static Two<V> load_two(const Byte* from) {
    if constexpr (compiles<LoadsTwo, L, T>) {
      return L::load_two(As<T>{}, from);
    } else {
      return {Format<L, T>::load(from), Format<L, T>::load(from + vector_bytes)};
    }
  }
  ROPEKIT_INLINE static void store_two(Byte* to, const V& first, const V& second) {
    if constexpr (compiles<StoresTwo, L, T>) {
      L::store_two(As<T>{}, to, first, second);
    } else {
      Format<L, T>::store(to, first);
      Format<L, T>::store(to + vector_bytes, second);
    }
  }

  // The same memory as its even and its odd elements. `reorders` says that the lanes are then in the order of the
  // layer's `unzip`, and not in the natural one.
  static constexpr bool reorders = true;
  ROPEKIT_INLINE static Two<V> load_unzipped(const Byte* from) {
    if constexpr (compiles<LoadsUnzipped, L, T>) {
      return L::load_unzipped(As<T>{}, from);
    } else {
      Two<V> both = load_two(from);
      return L::unzip(both.first, both.second);
    }
  }
  ROPEKIT_INLINE static void store_zipped(Byte* to, const V& even, const V& odd) {
    if constexpr (compiles<StoresZipped, L, T>) {
      L::store_zipped(As<T>{}, to, even, odd);
    } else {
      Two<V> both = L::zip(even, odd);
      store_two(to, both.first, both.second);
    }
  }
};

// Takes a vector between two lane orders, each that of the layer's `unzip` (true) or the natural one (false).
template <class L, bool From, bool To, class V>
ROPEKIT_INLINE V reordered(const V& values) {
  if constexpr (From == To) {
    return values;
  } else {
    return L::template reorder<From>(values);
  }
}

template <class L>
struct Format<L, float> : BasicFormat<L, float> {};
template <class L>
struct Format<L, double> : BasicFormat<L, double> {};
template <class L>
struct Format<L, float16> : BasicFormat<L, float16> {};

// Two bf16 make one float's worth of bits, so a shift and a mask unzip them with no shuffle.
template <class L>
struct Format<L, bfloat16> : BasicFormat<L, bfloat16> {
  using V = typename L::F32;
  // A layer of one lane may be big-endian, and has nothing to shuffle.
  static constexpr bool reorders = lanes_of<L, float> == 1;

  ROPEKIT_INLINE static Two<V> load_unzipped(const Byte* from) {
    if constexpr (reorders) return Format::load_two(from);
    const auto words = L::bits(L::load(As<float>{}, from));
    return {L::from_bits(L::template shift_left<16>(words)), L::from_bits(L::bit_and(words, L::fill(-0x10000)))};
  }
  ROPEKIT_INLINE static void store_zipped(Byte* to, const V& even, const V& odd) {
    if constexpr (reorders) return Format::store_two(to, even, odd);
    L::store_zipped(As<bfloat16>{}, to, even, odd);
  }
};

template <class L>
struct Format<L, float8_e4m3> : BasicFormat<L, float8_e4m3> {
  ROPEKIT_INLINE static typename L::F32 load(const Byte* from) {
    return widen_small<L, E4m3>(L::load(As<std::int8_t>{}, from));
  }
  ROPEKIT_INLINE static void store(Byte* to, const typename L::F32& values) {
    L::store(As<std::int8_t>{}, to, narrow_small<L, E4m3>(values));
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
