// Block formats, whose elements share a scale and so cannot be stored a vector at a time. Whole heads are unpacked to
// floats that lie side by side, and packed from them. The rotation can also read blocks as they are.
#pragma once

#include "../config.hpp"
#include "walk.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class T>
struct Unpack;
template <class T>
struct Pack;

// Calls `visit(block)` on the first `blocks` blocks of each head. Heads that lie side by side are one long head.
template <class T, class Pointer, class Visit>
ROPEKIT_INLINE void for_each_block(const Heads<Pointer> heads, HeadCount count, Index blocks, const Visit& visit) {
  Index bytes = blocks * size_of<T>;
  if (heads.head_stride == bytes) bytes *= std::exchange(count.heads, 1);
  if (count.heads == 1 && heads.token_stride == bytes) bytes *= std::exchange(count.tokens, 1);
  for_each_head(count, [&](Index token, Index head) ROPEKIT_LAMBDA {
    const Pointer first = heads.at(token, head);
    for (Pointer block = first; block != first + bytes; block += sizeof(T)) visit(block);
  });
}

// Only for reading, and from a multiple of two vectors, which then share a block.
template <class L>
struct Format<L, q8_0> {
  using V = typename L::F32;
  static constexpr bool reorders = true;
  // The scales are read first, since a compiler would read them again after every store.
  template <std::size_t Blocks>
  struct Array {
    const Byte* data;
    V scales[Blocks];
  };
  struct Place {
    const Byte* values;
    V scale;
  };

  template <Index Elements>
  ROPEKIT_INLINE static Array<Elements / 32> open(const Byte* data) {
    Array<Elements / 32> array;
    array.data = data;
    repeat<Elements / 32>([&](Index i)
                              ROPEKIT_LAMBDA { array.scales[i] = L::fill(As<float16>{}, data + i * size_of<q8_0>); });
    return array;
  }
  template <std::size_t Blocks>
  ROPEKIT_INLINE static Place at(const Array<Blocks>& array, Index element) {
    return {array.data + element / 32 * size_of<q8_0> + 2 + element % 32, array.scales[element / 32]};
  }

  ROPEKIT_INLINE static V load(const Place& from) {
    return L::mul(L::to_float(L::load(As<std::int8_t>{}, from.values)), from.scale);
  }
  ROPEKIT_INLINE static Two<V> load_two(const Place& from) {
    return {load(from), load({from.values + lanes_of<L, float>, from.scale})};
  }
  ROPEKIT_INLINE static Two<V> load_unzipped(const Place& from) {
    const Two<V> both = load_two(from);
    return L::unzip(both.first, both.second);
  }
};

template <>
struct Unpack<q8_0> {
  template <class L>
  ROPEKIT_INLINE static void run(const Heads<const Byte*>* source, HeadCount count, Index blocks, Index ahead,
                                 Byte* out) {
    for_each_block<q8_0>(*source, count, blocks, [&](const Byte* block) ROPEKIT_LAMBDA {
      prefetch<1>(block, ahead);
      const auto array = Format<L, q8_0>::template open<32>(block);
      ROPEKIT_UNROLL
      for (Index i = 0; i < 32; i += lanes_of<L, float>)
        store_at<L, float>(out, i, Format<L, q8_0>::load(Format<L, q8_0>::at(array, i)));
      out += 32 * sizeof(float);
    });
  }
};

template <class L>
using Quantises = decltype(L::quantise(nullptr, nullptr, typename L::F32()));

// As ggml's reference quantiser: scale = largest size / 127, and each value times 1 / scale rounds half away from zero.
template <>
struct Pack<q8_0> {
  static constexpr Index block_bytes = 32 * sizeof(float);
  static constexpr Index most_blocks = max_head_dim / 32;  // No stage holds more.

  // `in` is the stage. `measure` writes past its last block, up to a multiple of the lanes, for which it has room.
  template <class L>
  ROPEKIT_INLINE static void run(Byte* in, const Heads<Byte*>* destination, HeadCount count, Index blocks) {
    // Scales are worked out ahead of the values, many at a time, since each needs two slow divisions.
    float16 scales[most_blocks];
    float multipliers[most_blocks];
    measure<L>(in, count.tokens * count.heads * blocks, scales, multipliers);
    Index next = 0;
    for_each_block<q8_0>(*destination, count, blocks, [&](Byte* block) ROPEKIT_LAMBDA {
      write(block, scales[next]);
      const auto multiplier = L::fill(multipliers[next++]);
      if constexpr (compiles<Quantises, L>) {
        L::quantise(block + 2, in, multiplier);
      } else {
        ROPEKIT_UNROLL
        for (Index i = 0; i < 32; i += lanes_of<L, float>) {
          L::store(As<std::int8_t>{}, block + 2 + i, L::round_away(L::mul(load_at<L, float>(in, i), multiplier)));
        }
      }
      in += block_bytes;
    });
  }

  // Sizes are compared as integers, in which a NaN is the largest, so that it reaches the scale on every layer.
  template <class L>
  ROPEKIT_INLINE static void measure(Byte* in, Index blocks, float16* scales, float* multipliers) {
    using V = typename L::F32;
    constexpr Index lanes = lanes_of<L, float>;
    const auto greater = [](const V& a, const V& b)
                             ROPEKIT_LAMBDA { return L::from_bits(L::greater(L::bits(a), L::bits(b))); };
    const auto sizes_in = [&](Index block) ROPEKIT_LAMBDA {
      const Byte* values = in + block * block_bytes;
      auto most = L::bit_and(L::bits(load_at<L, float>(values, 0)), L::fill(INT32_MAX));
      ROPEKIT_UNROLL
      for (Index i = lanes; i < 32; i += lanes) {
        most = L::greater(most, L::bit_and(L::bits(load_at<L, float>(values, i)), L::fill(INT32_MAX)));
      }
      return L::from_bits(most);
    };
    // Each lane measures one block, so spare lanes get blocks of ones.
    for (Index i = 32 * blocks; i % (32 * lanes) != 0; i += lanes) store_at<L, float>(in, i, L::fill(1.0F));
    // The divisions have a loop of their own, so that the processor can start the next ones while it waits.
    for (Index first = 0; first < blocks; first += lanes)
      store_at<L, float>(bytes_of(multipliers), first, combine_neighbours<L, float, lanes>(first, sizes_in, greater));
    for (Index first = 0; first < blocks; first += lanes) {
      const V scale = L::div(load_at<L, float>(bytes_of(multipliers), first), L::fill(127.0F));
      // A scale too small to divide by, an infinity and a NaN all give values of 0.
      const auto bits = L::bits(scale), zero = L::fill(0), inverse = L::bits(L::div(L::fill(1.0F), scale));
      const auto multiplier =
          L::if_less(bits, L::fill(0x00800000), zero, L::if_less(bits, L::fill(0x7f800000), inverse, zero));
      store_at<L, float16>(bytes_of(scales), first, scale);
      store_at<L, float>(bytes_of(multipliers), first, L::from_bits(multiplier));
    }
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
