// The one rotation loop, over any layer, pairing and element types.
#pragma once

#include <algorithm>
#include <utility>

#include "norm.hpp"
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

// Each includes the one before it.
enum class Work {
  InPlace,    // Touches the rotated span alone.
  WholeHead,  // Has a destination, and carries the other elements there.
  Normed,     // Begins with an RMS norm.
};

// The most heads in a chunk, which is what stays in the first-level cache between passes.
inline constexpr Index max_chunk_heads = 128;

// Rotates `tokens` x `heads` heads: `group` heads at a time, token after token.
template <class Source, class Destination, RopeKind Kind, Work Does>
struct Rotate {
  using Real = RealOf<Source>;
  static constexpr bool split = Kind == RopeKind::SplitHalf, in_place = Does == Work::InPlace,
                        normed = Does == Work::Normed;

  Heads<Byte*> destination;
  const Row<Real>* rows;
  Index tokens, heads, group, chunk_heads;
  Index offset, pairs;
  Index prefetch;  // Bytes from a head to one that is wanted soon.
  RowScale<Real> row_scale;
  bool scales_rows;

  // From Work::WholeHead on.
  bool carries;
  Real head_scale;
  Heads<const Byte*> source;
  Index head_dim;

  // For Work::Normed.
  const Byte* weight;  // A Real for each element.
  Real epsilon;        // Times head_dim, to go with a sum of squares.

  struct Chunk {
    const Row<Real>* rows;
    const Byte* from;
    Byte* to;
    Index tokens, heads;
    Real* norms;  // 1 / rms, as [tokens][heads].
  };

  template <class Isa>
  ROPEKIT_INLINE void run() const {
    const bool one_pass = !normed && (in_place || !carries) &&
                          (pairs <= 4 * lanes_of<Isa, Real>)&&(Isa::has_masks || pairs % lanes_of<Isa, Real> == 0);
    const Index span = one_pass || tokens == 1 ? tokens : std::max(chunk_heads / group, Index{1});
    alignas(64) Real norms[normed ? max_chunk_heads : 1];
    Index head = 0;
    do {
      Index token = 0;
      do {
        const Chunk chunk{rows + token,
                          in_place ? nullptr : source.at(head, token),
                          destination.at(head, token),
                          std::min(span, tokens - token),
                          std::min(group, heads - head),
                          norms};
        if constexpr (normed) measure<Isa>(chunk);
        rotate<Isa>(chunk);
        if constexpr (!in_place) {
          if (carries) carry<Isa>(chunk);
        }
      } while ((token += span) < tokens);
    } while ((head += group) < heads);
  }

  // A step is two vectors of a head: the same lanes of both halves, or two neighbours that hold whole pairs.
  // A block is up to four steps. With masks, the tail rides in the last block; without, it takes a pass of its own.
  template <class Isa>
  ROPEKIT_INLINE void rotate(const Chunk& chunk) const {
    constexpr Index lanes = lanes_of<Isa, Real>;
    Index pair = 0;
    for (; pair + 4 * lanes <= pairs; pair += 4 * lanes) block<Isa, 0, 1, 2, 3>(chunk, pair);
    if (pair == pairs) return;
    const int left = static_cast<int>(pairs - pair), tail = left % lanes;
    if constexpr (Isa::has_masks) {
      const int last = tail == 0 ? lanes : tail;
      if (left <= lanes) return block<Isa, 0>(chunk, pair, last);
      if (left <= 2 * lanes) return block<Isa, 0, 1>(chunk, pair, last);
      if (left <= 3 * lanes) return block<Isa, 0, 1, 2>(chunk, pair, last);
      block<Isa, 0, 1, 2, 3>(chunk, pair, last);
    } else {
      if ((left & 2 * lanes) != 0) block<Isa, 0, 1>(chunk, std::exchange(pair, pair + 2 * lanes));
      if ((left & lanes) != 0) block<Isa, 0>(chunk, std::exchange(pair, pair + lanes));
      if (tail != 0) block<Isa, 0>(chunk, pair, tail);
    }
  }

  // Where a block's first and second vectors start in one head.
  template <class T, class Pointer>
  struct Starts {
    Pointer first, second;

    ROPEKIT_INLINE Starts(Pointer at, Index gap)
        : first(opaque(at)), second(split ? opaque(first + gap * size_of<T>) : first + gap * size_of<T>) {}
  };

  // One step of a block: its part of the row, held in registers. `Partial` steps hold only `count` pairs.
  template <class Isa, Index Number, bool Partial>
  struct Step {
    using V = Vec<Isa, Real>;
    static constexpr int lanes = lanes_of<Isa, Real>;
    static constexpr Index first = Number * (split ? lanes : 2 * lanes);

    V cos[2], sin[2];  // What each vector, and each vector's partner, is multiplied by.
    int count, counts[2];

    ROPEKIT_INLINE explicit Step(int held = lanes)
        : count(held), counts{split ? held : std::min(2 * held, lanes), split ? held : std::max(2 * held - lanes, 0)} {}

    template <class T>
    ROPEKIT_INLINE static void load(V& r, const Byte* from, [[maybe_unused]] int elements) {
      if constexpr (Partial) {
        Isa::template load<T>(r, from, elements);
      } else {
        Isa::template load<T>(r, from);
      }
    }
    template <class T>
    ROPEKIT_INLINE void load_both(V (&x)[2], V (&partner)[2], const Starts<T, const Byte*>& from) const {
      load<T>(x[0], from.first + first * size_of<T>, counts[0]);
      load<T>(x[1], from.second + first * size_of<T>, counts[1]);
      if constexpr (split) {
        partner[0] = x[1];
        partner[1] = x[0];
      } else {
        Isa::swap_pairs(partner[0], x[0]);
        Isa::swap_pairs(partner[1], x[1]);
      }
    }

    ROPEKIT_INLINE void look_up(const Byte* cos_row, const Byte* sin_row, int which) {
      load<Real>(cos[which], cos_row + Number * size_of<V>, count);
      load<Real>(sin[which], sin_row + Number * size_of<V>, count);
    }

    // From a value per pair in cos[0] and sin[0] to a value per element, with the norm's weight folded in.
    ROPEKIT_INLINE void spread([[maybe_unused]] const Byte* weights, [[maybe_unused]] Index gap) {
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
      if constexpr (normed) {
        V own[2], partner[2];
        load_both<Real>(own, partner, {weights, gap});
        multiply(cos, own[0], own[1]);
        multiply(sin, partner[0], partner[1]);
      }
    }

    // Both pairings round x * cos and then fuse in partner * sin, so their bits agree.
    ROPEKIT_INLINE void turn(const Starts<Source, const Byte*>& from, const Starts<Destination, Byte*>& to,
                             [[maybe_unused]] const V& norm) const {
      V x[2], partner[2];
      load_both<Source>(x, partner, from);
      multiply(x, cos[0], cos[1]);
      if constexpr (split) {
        Isa::mul_sub(x[0], partner[0], sin[0], x[0]);
      } else {
        Isa::mul_add(x[0], partner[0], sin[0], x[0]);
      }
      Isa::mul_add(x[1], partner[1], sin[1], x[1]);
      if constexpr (normed) multiply(x, norm, norm);
      constexpr Index at = first * size_of<Destination>;
      if constexpr (Partial) {
        store_two<Isa, Destination>(to.first + at, x[0], to.second + at, x[1], std::pair{counts[0], counts[1]});
      } else {
        store_two<Isa, Destination>(to.first + at, x[0], to.second + at, x[1]);
      }
    }

    // Asks for each cache line that starts in this step.
    template <class T>
    ROPEKIT_INLINE static void fetch(const Starts<T, Index>& soon) {
      if constexpr (first * size_of<T> % 64 == 0) {
        prefetch_line(static_cast<std::uintptr_t>(soon.first + first * size_of<T>));
        if constexpr (split || lanes * size_of<T> == 64)
          prefetch_line(static_cast<std::uintptr_t>(soon.second + first * size_of<T>));
      }
    }

    ROPEKIT_INLINE static void multiply(V (&x)[2], const V& a, const V& b) {
      Isa::mul(x[0], x[0], a);
      Isa::mul(x[1], x[1], b);
    }
  };

  // `last` is given when the last step is partial.
  template <class Isa, Index... Number, class... Last>
  ROPEKIT_INLINE void block(const Chunk& chunk, Index pair, Last... last) const {
    constexpr Index final = sizeof...(Number) - 1;
    pass<Isa>(chunk, pair, Step < Isa, Number, sizeof...(Last) == 1 && Number == final > (last...)...);
  }

  // For each token, loads the steps' part of its row and runs the heads past it.
  template <class Isa, class... Steps>
  ROPEKIT_INLINE void pass(const Chunk& chunk, Index pair, Steps&&... steps) const {
    const Index first = offset + (split ? pair : 2 * pair), gap = split ? pairs : lanes_of<Isa, Real>;
    const Index to_stride = destination.head_stride, from_stride = in_place ? to_stride : source.head_stride,
                ahead = prefetch, at = pair * size_of<Real>;
    Byte* token_to = chunk.to + first * size_of<Destination>;
    const Byte* token_from = in_place ? nullptr : chunk.from + first * size_of<Source>;
    const Real* norms = chunk.norms;
    for (const Row<Real>*row = chunk.rows, *end = row + chunk.tokens; row != end; ++row) {
      if (row->cos != nullptr) {
        const Byte *cos = opaque(row->cos + at), *sin = opaque(row->sin + at);
        (steps.look_up(cos, sin, 0), ...);
        if (row->factor != nullptr) {
          cos = opaque(row->factor + at);
          sin = opaque(row->factor_sin() + at);
          ((steps.look_up(cos, sin, 1), add_angles<Isa>(steps.cos[0], steps.sin[0], steps.cos[1], steps.sin[1])), ...);
        }
        if (scales_rows) (row_scale.template apply<Isa>(steps.cos[0], steps.sin[0], row->sign), ...);
        (steps.spread(normed ? weight + first * size_of<Real> : nullptr, gap), ...);

        Byte* to = token_to;
        const Byte* from = token_from;
        for (Index head = 0;; to += to_stride) {
          Vec<Isa, Real> norm;
          if constexpr (normed) Isa::fill(norm, norms[head]);
          if (ahead != 0) {
            (steps.fetch(Starts<Destination, Index>(reinterpret_cast<std::intptr_t>(to) + ahead, gap)), ...);
            if constexpr (!in_place)
              (steps.fetch(Starts<Source, Index>(reinterpret_cast<std::intptr_t>(from) + ahead, gap)), ...);
          }
          (steps.turn({in_place ? to : from, gap}, {to, gap}, norm), ...);
          if (++head == chunk.heads) break;
          if constexpr (!in_place) from += from_stride;
        }
      }
      if (row + 1 == end) break;
      token_to += destination.token_stride;
      if constexpr (!in_place) token_from += source.token_stride;
      if constexpr (normed) norms += chunk.heads;
    }
  }

  template <class Isa>
  ROPEKIT_INLINE void measure(const Chunk& chunk) const {
    Real* out = chunk.norms;
    for (Index token = 0; token < chunk.tokens; ++token) {
      for (Index head = 0; head < chunk.heads; ++head) {
        const Byte* from = chunk.from + token * source.token_stride + head * source.head_stride;
        *out++ = epsilon +
                 sum_of_squares<Isa, Source>(from, head_dim, std::make_index_sequence<64 / sizeof(Vec<Isa, Real>)>{});
      }
    }
    to_inverse_rms<Isa>(chunk.norms, out - chunk.norms, static_cast<Real>(head_dim));
  }

  // Elements that do not turn: converted, scaled and weighted as the call asks.
  struct Carry {
    const Byte* from;
    Byte* to;
    const Byte* weight;
    Real scale;

    template <class Isa, class... Count>
    ROPEKIT_INLINE void step(Index i, Count... count) const {
      Vec<Isa, Real> x, by;
      Isa::template load<Source>(x, from + i * size_of<Source>, count...);
      Isa::fill(by, scale);
      Isa::mul(x, x, by);
      if (normed && weight != nullptr) {
        Isa::template load<Real>(by, weight + i * size_of<Real>, count...);
        Isa::mul(x, x, by);
      }
      Byte* out = to + i * size_of<Destination>;
      if constexpr (std::is_same_v<Destination, bfloat16>) {
        Isa::store_bf16(out, x, out, x, std::pair{count, count}...);
      } else {
        Isa::template store<Destination>(out, x, count...);
      }
    }
  };

  // The elements before and after the rotated span, or all of a padding token's.
  template <class Isa>
  ROPEKIT_INLINE void carry(const Chunk& chunk) const {
    for (Index token = 0; token < chunk.tokens; ++token) {
      const bool padding = chunk.rows[token].cos == nullptr;
      const Index rest = padding ? 0 : offset + 2 * pairs, ends[2][2] = {{0, padding ? 0 : offset}, {rest, head_dim}};
      for (const auto& [first, end] : ends) {
        for (Index head = 0; first < end && head < chunk.heads; ++head) {
          Carry job{chunk.from + token * source.token_stride + head * source.head_stride + first * size_of<Source>,
                    chunk.to + token * destination.token_stride + head * destination.head_stride +
                        first * size_of<Destination>,
                    nullptr, padding ? 1 : head_scale};
          if (normed && !padding) {
            job.weight = weight + first * size_of<Real>;
            job.scale *= chunk.norms[token * chunk.heads + head];
          }
          if (!std::is_same_v<Source, Destination> || job.weight != nullptr || job.scale != 1) {
            for_each_vector<Isa, Real>(job, end - first);
          } else if (job.from != job.to) {  // Bytes, so that NaN payloads survive.
            std::memcpy(job.to, job.from, static_cast<std::size_t>(end - first) * sizeof(Source));
          }
        }
      }
    }
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
