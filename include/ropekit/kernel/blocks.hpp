// Block formats, whose elements share a scale and so cannot be stored a vector at a time. Whole heads are unpacked to
// floats that lie side by side, and packed from them.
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

template <>
struct Unpack<q8_0> {
  template <class L>
  ROPEKIT_INLINE static void run(const Heads<const Byte*>* source, HeadCount count, Index blocks, Index ahead,
                                 Byte* out) {
    for_each_block<q8_0>(*source, count, blocks, [&](const Byte* block) ROPEKIT_LAMBDA {
      prefetch<1>(block, ahead);
      const auto scale = L::fill(As<float16>{}, block);
      ROPEKIT_UNROLL
      for (Index i = 0; i < 32; i += lanes_of<L, float>) {
        store_at<L, float>(out, i, L::mul(L::to_float(L::load(As<std::int8_t>{}, block + 2 + i)), scale));
      }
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
