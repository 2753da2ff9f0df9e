// The one rotation loop, over any layer, pairing and element types.
#pragma once

#include "carry.hpp"
#include "norm.hpp"
#include "step.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// The most steps whose part of a row stays in registers.
inline constexpr Index block_steps = 4;

// Whether a vector is half a cache line.
template <class Isa>
inline constexpr bool has_half_lines = sizeof(typename Isa::F32) == 32;

template <class Source, class Destination, RopeKind Kind, Work Does>
struct Rotate {
  using Real = RealOf<Source>;
  static constexpr bool split = Kind == RopeKind::SplitHalf;
  static constexpr bool in_place = Does == Work::InPlace, normed = Does == Work::Normed;
  static constexpr bool to_bf16 = std::is_same_v<Destination, bfloat16>;
  static constexpr bool all_bf16 = to_bf16 && std::is_same_v<Source, bfloat16>;
  // Elements from one pair's first to the next one's.
  static constexpr Index pitch = split ? 1 : 2;

  Chunk<Real> chunk;

  template <class Isa>
  ROPEKIT_INLINE void run() const {
    alignas(64) Real room[normed ? max_chunk_heads + lanes_of<Isa, Real> : 1];
    Real* norms = normed ? room : nullptr;
    if constexpr (normed) measure_norms<Isa, Source>(chunk, norms);
    cover_span<Isa>(norms);
    if constexpr (!in_place) {
      if (chunk.carries) carry<Isa, Source, Destination, Real>(chunk, norms);
    }
  }

  // If whole steps do not divide the span, the last one moves back to end with it, and overlaps the one before.
  // That is quicker than a mask, whose store stalls the next head's load. Only a span under one step is masked.
  template <class Isa>
  ROPEKIT_INLINE void cover_span(const Real* norms) const {
    constexpr Index lanes = lanes_of<Isa, Real>;
    Index pair = 0;
    if constexpr (!in_place && has_half_lines<Isa>) {  // Spills the row, but fills a destination in fewer passes.
      while (chunk.pairs - pair == 8 * lanes || chunk.pairs - pair > 9 * lanes) {
        pair = block<Isa, false, 0, 1, 2, 3, 4, 5, 6, 7>(norms, pair);
      }
    }
    for (Index left = chunk.pairs - pair; left > 0; left = chunk.pairs - pair) {
      if (left == 4 * lanes || left > 5 * lanes) {
        pair = block<Isa, false, 0, 1, 2, 3>(norms, pair);
      } else if constexpr (std::is_same_v<Isa, Portable>) {  // Not worth every user's compile time.
        pair = block<Isa, false, 0>(norms, pair, static_cast<int>(std::min(left, lanes)));
      } else if (left > 3 * lanes && left < 4 * lanes) {
        pair = block<Isa, true, 0, 1, 2, 3>(norms, pair);
      } else if (left > 2 * lanes) {  // Five steps go as three and two.
        pair = block<Isa, true, 0, 1, 2>(norms, pair);
      } else if (left > lanes) {
        if constexpr (split && to_bf16) {  // Only steps that do not overlap can store together.
          if (left == 2 * lanes) {
            pair = block<Isa, false, 0, 1>(norms, pair);
            continue;
          }
        }
        pair = block<Isa, true, 0, 1>(norms, pair);
      } else {
        pair = block<Isa, false, 0>(norms, pair, static_cast<int>(left));
      }
    }
  }

  // For each token, holds steps N... of its row in registers and runs the heads past them. Returns the next pair.
  template <class Isa, bool Overlaps, Index... N, class... Count>
  ROPEKIT_INLINE Index block(const Real* norms, Index pair, Count... count) const {
    constexpr Index lanes = lanes_of<Isa, Real>, last = sizeof...(N) - 1, width = (last + 1) * lanes;
    constexpr Index in_line = Overlaps ? last : last + 1;
    constexpr Index row_size = size_of<Real>, from_size = pitch * size_of<Source>,
                    to_size = pitch * size_of<Destination>;
    const Index back = Overlaps ? std::max(pair + width - chunk.pairs, Index{0}) : 0;
    const Index starts[] = {(N * lanes - (N == last ? back : 0))...};
    const Index first = chunk.offset + pitch * pair, gap = split ? chunk.pairs : lanes;
    // Copied, because a store through bytes could have changed them for all that the compiler knows.
    const Index heads = chunk.heads, ahead = chunk.prefetch, to_stride = chunk.destination.head_stride;
    const Index from_stride = in_place ? 0 : chunk.source.head_stride;

    Byte* token_to = chunk.destination.data + first * size_of<Destination>;
    const Byte* token_from = in_place ? nullptr : chunk.source.data + first * size_of<Source>;
    for (const Row<Real>*row = chunk.rows, *end = row + chunk.tokens;;) {
      if (row->cos != nullptr) {
        Step<Isa, Real, Kind, Isa::unzips_bf16 && all_bf16 && sizeof...(Count) == 0> steps[sizeof...(N)];
        const Place<const Byte*> own{opaque(row->cos + pair * row_size), opaque(row->sin + pair * row_size)};
        (steps[N].look_up(own + starts[N] * row_size, count...), ...);
        if (row->factor != nullptr) {
          const Place<const Byte*> factor{opaque(row->factor + pair * row_size),
                                          opaque(row->factor_sin() + pair * row_size)};
          (steps[N].add_row(factor + starts[N] * row_size, count...), ...);
        }
        if (chunk.scales_rows) (chunk.row_scale.template apply<Isa>(steps[N].cos[0], steps[N].sin[0], row->sign), ...);
        (steps[N].spread(), ...);
        if constexpr (normed) {
          const auto weights = place<Real>(chunk.weight + first * size_of<Real>, gap);
          (steps[N].weigh(weights + starts[N] * pitch * row_size, count...), ...);
        }
        (unzip_row<Isa, N, in_line>(steps), ...);

        Byte* head_to = token_to;
        const Byte* head_from = token_from;
        for (Index head = 0;; head_to += to_stride, head_from += from_stride) {
          const auto to = place<Destination>(head_to, gap);
          const auto from = in_place ? Place<const Byte*>{to.first, to.second} : place<Source>(head_from, gap);
          if (ahead != 0) {
            prefetch_lines<width * from_size>(from.first, ahead);
            if constexpr (split) prefetch_lines<width * from_size>(from.second, ahead);
          }
          const Real norm = normed ? norms[head] : 1;
          // An overlapping step must read before its neighbour writes.
          if constexpr (Overlaps) turn<Isa, last, in_line>(steps, from + starts[last] * from_size);
          (((N < in_line ? turn<Isa, N, in_line>(steps, from + starts[N] * from_size, count...) : void()),
            finish<Isa, N, in_line>(steps, norm, to + starts[N] * to_size, count...)),
           ...);
          if (++head == heads) break;
        }
      }
      if (++row == end) return pair + width;
      token_to += chunk.destination.token_stride;
      if constexpr (!in_place) token_from += chunk.source.token_stride;
      if constexpr (normed) norms += heads;
    }
  }

  // Whether step n is one of two that store together: to fill a vector of bf16, or a cache line, which Zen writes
  // faster in one go. The first `in_line` steps follow each other in memory.
  template <class Isa>
  static constexpr bool joined(Index n, Index in_line) {
    return split && (n | 1) < in_line && (to_bf16 || (std::is_same_v<Destination, Real> && has_half_lines<Isa>));
  }
  // Whether those two take the even and the odd pairs, instead of the first and the last.
  template <class Isa>
  static constexpr bool unzipped(Index n, Index in_line) {
    return Isa::unzips_bf16 && all_bf16 && joined<Isa>(n, in_line);
  }

  template <class Isa, Index N, Index InLine, class Steps>
  ROPEKIT_INLINE static void unzip_row([[maybe_unused]] Steps& steps) {
    if constexpr (unzipped<Isa>(N, InLine) && N % 2 == 0) steps[N].unzip_row(steps[N + 1]);
  }

  template <class Isa, Index N, Index InLine, class Steps, class... Count>
  ROPEKIT_INLINE static void turn(Steps& steps, [[maybe_unused]] const Place<const Byte*>& from, Count... count) {
    if constexpr (!unzipped<Isa>(N, InLine)) {
      steps[N].template load<Source>(from, count...);
    } else if constexpr (N % 2 == 0) {
      Isa::load_unzipped(steps[N].x[0], steps[N + 1].x[0], from.first);
      Isa::load_unzipped(steps[N].x[1], steps[N + 1].x[1], from.second);
    }
    steps[N].turn();
  }

  template <class Isa, Index N, Index InLine, class Steps, class... Count>
  ROPEKIT_INLINE static void finish(Steps& steps, [[maybe_unused]] Real norm, [[maybe_unused]] const Place<Byte*>& to,
                                    Count... count) {
    if constexpr (normed) steps[N].scale(norm);
    if constexpr (!joined<Isa>(N, InLine)) {
      steps[N].template store<Destination>(to, count...);
    } else if constexpr (N % 2 == 1) {
      constexpr Index step_bytes = lanes_of<Isa, Real> * size_of<Destination>;
      steps[N].template store_run<Destination>(to.first - step_bytes, steps[N - 1].x[0], steps[N].x[0]);
      steps[N].template store_run<Destination>(to.second - step_bytes, steps[N - 1].x[1], steps[N].x[1]);
    }
  }

  template <class T, class Pointer>
  ROPEKIT_INLINE static Place<Pointer> place(Pointer first, Index gap) {
    first = opaque(first);
    return {first, split ? opaque(first + gap * size_of<T>) : first + gap * size_of<T>};
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
