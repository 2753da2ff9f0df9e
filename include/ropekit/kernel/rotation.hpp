// What the rotation loop is given, and the forms that it takes.
#pragma once

#include "row.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// What a row is multiplied by: the gain and the caller's scale, and for `sin` the direction too.
template <class Real>
struct Scales {
  Real cos, sin;
  bool needed;  // Whether either is not 1.
};

// What the loop is given: some heads of some tokens of one run. The source may be the destination.
template <class Real>
struct Rotation {
  Heads<const Byte*> from;  // Both point to the first pair that turns.
  Heads<Byte*> to;
  HeadCount count;
  Index pairs, span_pairs;  // How many pairs turn, and how many the span has. They differ only for a section of one.
  // Each start serves the next `count.tokens` tokens, whose rows lie `row_stride` apart. Most runs have one, and
  // `Fit::OneToken` needs no end.
  const RowStart *starts, *starts_end;
  Index to_sin, row_stride;
  Scales<Real> scales;
  Index prefetch_bytes;
  const Byte* weights;  // With a norm: a Real for each element of the span, or across heads of every head's span,
  const Real* norms;    // and one for each head of each token, or across heads a single one.
  Index before, after;  // For `Fit::Carrying`: how many elements lie on each side of the span,
  Real carried_scale;   // and what multiplies them if their type changes.
};

template <class Real>
using Pass = void(const Rotation<Real>* job, Index first);

// What the loop multiplies by.
enum class RowForm {
  PerPair,     // A cos and a sin for each pair.
  PerElement,  // A cos and a sin for each element, laid out as a head is.
  Normed,      // `PerPair`, times a norm's weights, which then cost nothing for each head, and its factor for the head.
  NormedAcross,  // `PerPair`, after a norm whose weights differ from head to head. For one token.
};

// How a pass's steps lie in the span.
enum class Fit {
  // They are all of it, and the rows have a coarse row. Most distances are then constants, so the rest fit in
  // registers; reading even one from memory for each token slows a single head by a quarter.
  WholeSpan,
  // For one token, whose job is made where the loop is inlined, so that its distances are constants too. They follow
  // each other, and the row is laid out as ours are but may lack a coarse row.
  OneToken,
  // They follow each other, anywhere in it.
  InLine,
  // If the pairs end within the last one, it moves back to end with them. It overlaps the step before and writes some
  // elements twice with the same bits, which is quicker than a masked store.
  Overlapping,
  // They are a stretch of the span, which is a multiple of them, and a token's heads go past each stretch in turn. That
  // leaves the row in registers, at the price of reading several heads out of order.
  Stretches,
  // The same with two stretches, and constant distances as for `WholeSpan`.
  Halves,
  // They repeat along the span, which is a multiple of them, so that memory is read in order. The row then waits in the
  // first-level cache.
  Repeating,
  // The same for part of a head, out of place. The rest is carried over as it goes, since memory is slow to deliver
  // a head in two passes.
  Carrying,
  // `Repeating`, with stores that go past the caches.
  Streaming,
  // The same where each head's tokens adjoin, and meet within a cache line. Each head has a `HeldLine`.
  Holding,
};

// The stack that `Fit::Repeating` has for its row.
inline constexpr Index repeated_row_bytes = 2048;
// `Fit::Carrying` takes spans that are a multiple of the first, up to the second.
inline constexpr Index carrying_pairs = 16, most_carrying_pairs = 64;

}  // namespace detail
ROPEKIT_NAMESPACE_END
