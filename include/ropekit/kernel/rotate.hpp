// The one rotation loop, over any layer, pairing and element types.
#pragma once

#include <algorithm>
#include <utility>

#include "norm.hpp"
#include "step.hpp"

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

// A chunk is what the loop passes over more than once, so it has to stay in the first-level cache.
inline constexpr Index chunk_elements = 4096, max_chunk_heads = 128;

// Rotates `tokens` x `heads` heads: `group` heads at a time, token after token.
template <class Source, class Destination, RopeKind Kind, Work Does>
struct Rotate {
  using Real = RealOf<Source>;
  static constexpr bool split = Kind == RopeKind::SplitHalf, in_place = Does == Work::InPlace,
                        normed = Does == Work::Normed;

  // Whether two steps share their stores, to make whole vectors of bf16.
  static constexpr bool joins = split && std::is_same_v<Destination, bfloat16>;

  Heads<Byte*> destination;
  const Row<Real>* rows;
  Index tokens, heads, group, chunk_heads;
  Index offset, pairs;
  Index prefetch;  // Bytes from a head to one that is wanted soon, or 0.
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
    const bool one_pass = !normed && (in_place || !carries) && pairs <= 4 * lanes_of<Isa, Real>;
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

  // Covers the span with blocks of up to four steps. If the steps do not divide it, the last one moves back to end
  // with the span and overlaps the one before. That is quicker than a mask, whose store stalls the next head's load.
  template <class Isa>
  ROPEKIT_INLINE void rotate(const Chunk& chunk) const {
    constexpr Index lanes = lanes_of<Isa, Real>;
    for (Index pair = 0; pair < pairs;) {
      const Index left = pairs - pair;
      if (left == 4 * lanes || left >= 5 * lanes) {
        block<Isa, false, 0, 1, 2, 3>(chunk, pair, 0);
        pair += 4 * lanes;
      } else if (left > 2 * lanes && (left <= 3 * lanes || left > 4 * lanes)) {
        block<Isa, true, 0, 1, 2>(chunk, pair, std::max(3 * lanes - left, Index{0}));
        pair += 3 * lanes;
      } else if (left > 3 * lanes) {
        return block<Isa, true, 0, 1, 2, 3>(chunk, pair, 4 * lanes - left);
      } else if (left == 2 * lanes && joins) {
        return block<Isa, !joins, 0, 1>(chunk, pair, 0);
      } else if (left > lanes) {
        return block<Isa, true, 0, 1>(chunk, pair, 2 * lanes - left);
      } else {
        return block<Isa, false, 0>(chunk, pair, 0, static_cast<int>(left));
      }
    }
  }

  // For each token, holds its row for steps N... in registers and runs the heads past it. With `Overlaps`, the last
  // step lies `back` pairs early.
  template <class Isa, bool Overlaps, Index... N, class... Count>
  ROPEKIT_INLINE void block(const Chunk& chunk, Index pair, Index back, Count... count) const {
    constexpr Index lanes = lanes_of<Isa, Real>, last = sizeof...(N) - 1, per_pair = split ? 1 : 2;
    const Index first = offset + per_pair * pair, gap = split ? pairs : lanes;
    const Index to_stride = destination.head_stride, from_stride = in_place ? 0 : source.head_stride, ahead = prefetch;
    // Bytes from the block's start to step n, with `size` bytes for each pair.
    const Offsets<Overlaps, last, lanes> at{back};
    constexpr Index row_size = size_of<Real>, from_size = per_pair * size_of<Source>,
                    to_size = per_pair * size_of<Destination>;

    Byte* token_to = chunk.to + first * size_of<Destination>;
    const Byte* token_from = in_place ? nullptr : chunk.from + first * size_of<Source>;
    const Real* norms = chunk.norms;
    for (const Row<Real>*row = chunk.rows, *end = row + chunk.tokens;;) {
      if (row->cos != nullptr) {
        Step<Isa, Real, split> steps[sizeof...(N)];
        const Place<const Byte*> fine{opaque(row->cos + pair * row_size), opaque(row->sin + pair * row_size)};
        (steps[N].look_up(fine + at(N, row_size), count...), ...);
        if (row->factor != nullptr) {
          const Place<const Byte*> coarse{opaque(row->factor + pair * row_size),
                                          opaque(row->factor_sin() + pair * row_size)};
          (steps[N].add_row(coarse + at(N, row_size), count...), ...);
        }
        if (scales_rows) (row_scale.template apply<Isa>(steps[N].cos[0], steps[N].sin[0], row->sign), ...);
        (steps[N].spread(), ...);
        if constexpr (normed) {
          const auto weights = place<Real>(weight + first * size_of<Real>, gap);
          (steps[N].weigh(weights + at(N, per_pair * row_size), count...), ...);
        }

        Byte* head_to = token_to;
        const Byte* head_from = token_from;
        for (Index head = 0;; head_to += to_stride, head_from += from_stride) {
          const auto to = place<Destination>(head_to, gap);
          const auto from = in_place ? Place<const Byte*>{to.first, to.second} : place<Source>(head_from, gap);
          if (ahead != 0) {
            prefetch_lines<(last + 1) * lanes * from_size>(from.first, ahead);
            if constexpr (split) prefetch_lines<(last + 1) * lanes * from_size>(from.second, ahead);
          }
          // An overlapping step must read before its neighbour writes.
          if constexpr (Overlaps) steps[last].template turn<Source>(from + at(last, from_size));
          (((Overlaps && N == last ? void() : steps[N].template turn<Source>(from + at(N, from_size), count...)),
            finish < Isa, N,
            Overlaps ? last : last + 1 > (steps, normed ? norms[head] : 0, to + at(N, to_size), count...)),
           ...);
          if (++head == chunk.heads) break;
        }
      }
      if (++row == end) break;
      token_to += destination.token_stride;
      if constexpr (!in_place) token_from += source.token_stride;
      if constexpr (normed) norms += chunk.heads;
    }
  }

  template <bool Overlaps, Index Last, Index Lanes>
  struct Offsets {
    Index back;
    ROPEKIT_INLINE Index operator()(Index n, Index size) const {
      return (n * Lanes - (Overlaps && n == Last ? back : 0)) * size;
    }
  };

  // Stores step N. The first `InLine` steps follow each other in memory.
  template <class Isa, Index N, Index InLine, class Steps, class... Count>
  ROPEKIT_INLINE static void finish(Steps& steps, [[maybe_unused]] Real norm, [[maybe_unused]] const Place<Byte*>& to,
                                    Count... count) {
    if constexpr (normed) {
      Vec<Isa, Real> by;
      Isa::fill(by, norm);
      steps[N].multiply(steps[N].x, by, by);
    }
    if constexpr (!joins || (N | 1) >= InLine) {
      steps[N].template store<Destination>(to, count...);
    } else if constexpr (N % 2 == 1) {
      constexpr Index step_bytes = lanes_of<Isa, Real> * size_of<Destination>;
      Isa::store_bf16(steps[N - 1].x[0], steps[N].x[0], to.first - step_bytes);
      Isa::store_bf16(steps[N - 1].x[1], steps[N].x[1], to.second - step_bytes);
    }
  }

  template <class T, class Pointer>
  ROPEKIT_INLINE static Place<Pointer> place(Pointer first, Index gap) {
    first = opaque(first);
    return {first, split ? opaque(first + gap * size_of<T>) : first + gap * size_of<T>};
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
        Isa::store_bf16(x, x, out, out, std::pair{count, count}...);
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
