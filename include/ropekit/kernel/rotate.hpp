// The one rotation loop, over any layer, pairing and element types.
#pragma once

#include <algorithm>
#include <utility>

#include "row.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Heads in memory, with strides in bytes.
template <class Pointer>
struct Heads {
  Pointer data;
  Index head_stride, token_stride;

  Pointer at(Index head, Index token) const { return data + head * head_stride + token * token_stride; }
};

// The most heads that pass one token's row together.
inline constexpr Index max_group = 128;

// Rotates `tokens` x `heads` heads. With `Normed`, an RMS norm comes first.
template <class Source, class Destination, RopeKind Kind, bool Normed>
struct Rotate {
  using Real = RealOf<Source>;
  static constexpr bool split = Kind == RopeKind::SplitHalf;

  Heads<const Byte*> source;
  Heads<Byte*> destination;
  const Row<Real>* rows;
  Index tokens, heads, group;
  Index head_dim, offset, pairs;
  Index prefetch;  // Bytes from a head to the one that is wanted soon.
  RowScale<Real> row_scale;
  Real head_scale;
  bool scales_rows, carries;
  const Byte* weight;  // A Real for each element.
  Real epsilon;        // Times head_dim, to go with a sum of squares.

  // One token's row and the heads that pass it.
  struct Pass {
    Row<Real> row;
    const Byte* from;
    Byte* to;
    Index heads;
    const Real* norms;
  };

  template <class Isa>
  ROPEKIT_INLINE void run() const {
    for (Index head = 0; head < heads; head += group) {
      const Index count = (std::min)(group, heads - head);
      const Byte* from = source.at(head, 0);
      Byte* to = destination.at(head, 0);
      for (Index token = 0; token < tokens; ++token) {
        alignas(64) Real norms[Normed ? max_group : 1];
        const Pass pass{rows[token], from + token * source.token_stride, to + token * destination.token_stride, count,
                        norms};
        if (pass.row.cos != nullptr) {
          if constexpr (Normed) measure<Isa>(pass, norms);
          rotate<Isa>(pass);
        }
        if (carries) carry<Isa>(pass);
      }
    }
  }

  // A step is two vectors of a head: the same lanes of both halves, or two neighbours that hold whole pairs.
  template <class Isa>
  ROPEKIT_INLINE void rotate(const Pass& pass) const {
    constexpr Index lanes = lanes_of<Isa, Real>;
    Index pair = 0;
    for (; pair + 4 * lanes <= pairs; pair += 4 * lanes) block<Isa>(pass, pair, std::make_index_sequence<4>{});
    if (pair == pairs) return;
    if (pair + 2 * lanes <= pairs)
      block<Isa>(pass, std::exchange(pair, pair + 2 * lanes), std::make_index_sequence<2>{});
    if (pair + lanes <= pairs) block<Isa>(pass, std::exchange(pair, pair + lanes), std::make_index_sequence<1>{});
    if (pair < pairs) block<Isa>(pass, pair, std::make_index_sequence<1>{}, static_cast<int>(pairs - pair));
  }

  // What one step multiplies each vector, and each vector's partner, by.
  template <class V>
  struct Turn {
    V cos[2], sin[2];
  };

  // Keeps a few steps of the row in registers and runs the heads past them. `count` is given for a tail.
  template <class Isa, std::size_t... Step, class... Count>
  ROPEKIT_INLINE void block(const Pass& pass, Index pair, std::index_sequence<Step...> /*steps*/,
                            Count... count) const {
    constexpr Index lanes = lanes_of<Isa, Real>, advance = split ? lanes : 2 * lanes;
    const Index first = offset + (split ? pair : 2 * pair), gap = split ? pairs : lanes;
    Turn<Vec<Isa, Real>> turns[sizeof...(Step)];
    (pass.row.template load<Isa>(turns[Step].cos[0], turns[Step].sin[0], pair + Index{Step} * lanes, count...), ...);
    if (scales_rows) (row_scale.template apply<Isa>(turns[Step].cos[0], turns[Step].sin[0], pass.row.sign), ...);
    (spread<Isa>(turns[Step], first + Index{Step} * advance, gap, count...), ...);

    const Byte* from = pass.from + first * size_of<Source>;
    Byte* to = pass.to + first * size_of<Destination>;
    const Index from_stride = source.head_stride, to_stride = destination.head_stride, ahead = prefetch;
    for (Index head = 0;; from += from_stride, to += to_stride) {
      Vec<Isa, Real> norm;
      if constexpr (Normed) Isa::fill(norm, pass.norms[head]);
      (fetch<Isa, Step>(from, ahead, gap), ...);
      (turn<Isa>(from + Index{Step} * advance * size_of<Source>, to + Index{Step} * advance * size_of<Destination>, gap,
                 turns[Step], norm, count...),
       ...);
      if (++head == pass.heads) break;
    }
  }

  template <class Isa, std::size_t Step>
  ROPEKIT_INLINE static void fetch(const Byte* from, Index ahead, Index gap) {
    constexpr Index bytes = lanes_of<Isa, Real> * size_of<Source>, at = Index{Step} * bytes * (split ? 1 : 2);
    if constexpr (at % 64 == 0) {
      __builtin_prefetch(from + ahead + at);
      if constexpr (split || bytes == 64) __builtin_prefetch(from + ahead + at + gap * size_of<Source>);
    }
  }

  // How many elements of a tail of `count` pairs lie in a step's first or second vector.
  template <class Isa>
  static int share(int vector, int count) {
    const int first = (std::min)(2 * count, lanes_of<Isa, Real>);
    return split ? count : (vector == 0 ? first : 2 * count - first);
  }

  template <class Isa, class V>
  ROPEKIT_INLINE static void partners(V (&y)[2], const V (&x)[2]) {
    if constexpr (split) {
      y[0] = x[1];
      y[1] = x[0];
    } else {
      Isa::swap_pairs(y[0], x[0]);
      Isa::swap_pairs(y[1], x[1]);
    }
  }

  // From a value per pair in cos[0] and sin[0] to a value per element, with the norm's weight folded in.
  template <class Isa, class V, class... Count>
  ROPEKIT_INLINE void spread(Turn<V>& t, [[maybe_unused]] Index first, [[maybe_unused]] Index gap,
                             [[maybe_unused]] Count... count) const {
    const V c = t.cos[0], s = t.sin[0];
    if constexpr (split) {
      t.cos[1] = c;
      t.sin[1] = s;
    } else {
      V negated;
      Isa::fill(negated, Real{-1});
      Isa::mul(negated, negated, s);
      Isa::zip(t.cos[0], t.cos[1], c, c);
      Isa::zip(t.sin[0], t.sin[1], negated, s);
    }
    if constexpr (Normed) {
      V own[2], partner[2];
      load_weight<Isa>(own[0], first, share<Isa>(0, count)...);
      load_weight<Isa>(own[1], first + gap, share<Isa>(1, count)...);
      partners<Isa>(partner, own);
      Isa::mul(t.cos[0], t.cos[0], own[0]);
      Isa::mul(t.cos[1], t.cos[1], own[1]);
      Isa::mul(t.sin[0], t.sin[0], partner[0]);
      Isa::mul(t.sin[1], t.sin[1], partner[1]);
    }
  }

  // Both pairings round x * cos and then fuse in partner * sin, so their bits agree.
  template <class Isa, class V, class... Count>
  ROPEKIT_INLINE static void turn(const Byte* from, Byte* to, Index gap, const Turn<V>& t,
                                  [[maybe_unused]] const V& norm, Count... count) {
    V x[2], y[2];
    Isa::template load<Source>(x[0], from, share<Isa>(0, count)...);
    Isa::template load<Source>(x[1], from + gap * size_of<Source>, share<Isa>(1, count)...);
    if constexpr (Normed) {
      Isa::mul(x[0], x[0], norm);
      Isa::mul(x[1], x[1], norm);
    }
    partners<Isa>(y, x);
    Isa::mul(x[0], x[0], t.cos[0]);
    Isa::mul(x[1], x[1], t.cos[1]);
    if constexpr (split) {
      Isa::mul_sub(x[0], y[0], t.sin[0], x[0]);
    } else {
      Isa::mul_add(x[0], y[0], t.sin[0], x[0]);
    }
    Isa::mul_add(x[1], y[1], t.sin[1], x[1]);
    Isa::template store<Destination>(to, x[0], share<Isa>(0, count)...);
    Isa::template store<Destination>(to + gap * size_of<Destination>, x[1], share<Isa>(1, count)...);
  }

  template <class Isa, class V, class... Count>
  ROPEKIT_INLINE void load_weight(V& w, Index first, Count... count) const {
    Isa::template load<Real>(w, weight + first * size_of<Real>, count...);
  }

  // Each head's 1 / rms. Every layer sums 64 bytes of lanes in the same order, so that their bits agree.
  template <class Isa>
  ROPEKIT_INLINE void measure(const Pass& pass, Real* norms) const {
    using V = Vec<Isa, Real>;
    const auto width = static_cast<Real>(head_dim);
    for (Index head = 0; head < pass.heads; ++head) {
      norms[head] = epsilon + sum_of_squares<Isa>(pass.from + head * source.head_stride,
                                                  std::make_index_sequence<64 / sizeof(V)>{});
    }
    V count, sums;
    Isa::fill(count, width);
    std::fill_n(norms + pass.heads, -pass.heads & (lanes_of<Isa, Real> - 1), width);
    for (Index head = 0; head < pass.heads; head += lanes_of<Isa, Real>) {
      Isa::template load<Real>(sums, bytes_of(norms + head));
      Isa::root_of_ratio(sums, count, sums);
      Isa::template store<Real>(bytes_of(norms + head), sums);
    }
  }

  template <class Isa, std::size_t... Part>
  ROPEKIT_INLINE Real sum_of_squares(const Byte* from, std::index_sequence<Part...> /*parts*/) const {
    constexpr Index lanes = lanes_of<Isa, Real>, parts = sizeof...(Part);
    Vec<Isa, Real> sums[parts], x, one;
    (Isa::fill(sums[Part], Real{0}), ...);
    Index i = 0;
    for (; i + parts * lanes <= head_dim; i += parts * lanes) {
      ((Isa::template load<Source>(x, from + (i + Index{Part} * lanes) * size_of<Source>),
        Isa::mul_add(sums[Part], x, x, sums[Part])),
       ...);
    }
    if (i < head_dim) {
      ((Isa::template load<Source>(x, from + (i + Index{Part} * lanes) * size_of<Source>,
                                   static_cast<int>(std::clamp(head_dim - i - Index{Part} * lanes, Index{0}, lanes))),
        Isa::mul_add(sums[Part], x, x, sums[Part])),
       ...);
    }
    Isa::fill(one, Real{1});
    for (Index half = parts / 2; half > 0; half /= 2) {
      for (Index part = 0; part < half; ++part) Isa::mul_add(sums[part], one, sums[part + half], sums[part]);
    }
    return Isa::sum(sums[0]);
  }

  // The elements outside the rotated span, or all of a padding token's.
  template <class Isa>
  ROPEKIT_INLINE void carry(const Pass& pass) const {
    const bool padding = pass.row.cos == nullptr;
    const Index rest = padding ? 0 : offset + 2 * pairs;
    for (int side = padding || offset == 0 ? 1 : 0; side < 2; ++side) {
      const Index first = side == 0 ? 0 : rest, length = side == 0 ? offset : head_dim - rest;
      for (Index head = 0; length > 0 && head < pass.heads; ++head) {
        const Byte* from = pass.from + head * source.head_stride + first * size_of<Source>;
        Byte* to = pass.to + head * destination.head_stride + first * size_of<Destination>;
        if (std::is_same_v<Source, Destination> && (padding || (!Normed && head_scale == 1))) {
          if (from != to) std::memcpy(to, from, static_cast<std::size_t>(length) * sizeof(Source));
        } else {
          const Real scale = padding ? 1 : (Normed ? head_scale * pass.norms[head] : head_scale);
          const bool weighted = !padding;
          for_each_vector<Isa, Real>(*this, length, from, to, first, scale, weighted);
        }
      }
    }
  }

  template <class Isa, class... Count>
  ROPEKIT_INLINE void step(const Byte* from, Byte* to, [[maybe_unused]] Index first, Real scale,
                           [[maybe_unused]] bool weighted, Index i, Count... count) const {
    Vec<Isa, Real> x, by;
    Isa::template load<Source>(x, from + i * size_of<Source>, count...);
    Isa::fill(by, scale);
    Isa::mul(x, x, by);
    if constexpr (Normed) {
      if (weighted) {
        load_weight<Isa>(by, first + i, count...);
        Isa::mul(x, x, by);
      }
    }
    Isa::template store<Destination>(to + i * size_of<Destination>, x, count...);
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
