// The stack space of a call. It is sized for the heads that models have, and a wider one gets a larger frame.
#pragma once

#include "../rows/token_rows.hpp"
#include "geometry.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct Scratch {
  RowScratch rows;
  // Holds some heads as Real between the steps of a call: after unpacking or a norm, and before packing.
  Byte* stage;
  Index stage_bytes;
};

template <class Real, Index Rows, bool Stages, Index HeadDim, class Work>
ROPEKIT_NOINLINE void with_scratch_for(const Work& work) {
  // At least 4 KiB of each, so that narrow heads are done several at a time.
  constexpr Index head_bytes = HeadDim * size_of<Real>;
  constexpr Index row_bytes = Rows == 0 ? 0 : (Rows * head_bytes < 4096 ? 4096 : Rows * head_bytes);
  constexpr Index least_stage = Rows == 0 ? 8192 : 4096;
  constexpr Index stage_bytes = !Stages ? 0 : (head_bytes < least_stage ? least_stage : head_bytes);
  alignas(widest_vector) Byte space[row_bytes + stage_bytes];
  work(Scratch{{space, row_bytes, space + row_bytes}, space + row_bytes, stage_bytes});
}

// Calls `work(scratch)`, with room for what `Rows` makes and, if `Stages`, for a head. The stage is idle while rows are
// made, so it is also their spare room.
template <class Rows, bool Stages, class Work>
ROPEKIT_INLINE void with_scratch([[maybe_unused]] const Geometry& geometry, const Work& work) {
  using Real = typename Rows::Real;
  constexpr bool has_stage = Stages || Rows::needs_spare;
  if constexpr (Rows::scratch_rows == 0 && !has_stage) {
    work(Scratch{});
  } else if ((Stages ? geometry.head_dim : 2 * geometry.pairs) <= usual_head_dim) {
    with_scratch_for<Real, Rows::scratch_rows, has_stage, usual_head_dim>(work);
  } else {
    with_scratch_for<Real, Rows::scratch_rows, has_stage, max_head_dim>(work);
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
