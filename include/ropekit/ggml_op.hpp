// ggml's RoPE op, forward and backward, as one call.
#pragma once

#include "call/ggml_call.hpp"
#include "call/mistakes.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Does share `part` of what `ggml_rope_ext`, `ggml_rope_multi` or their `_back` forms compute, from the view `source`
/// to `into(view)`.
///
/// It takes rows of any length and a source with any strides, 0 included; the same view twice means in place.
/// `positions` is the op's tensor `b`: `seq` values, or four times as many in a mode with sections. Like a rope's calls
/// it checks first, throws `Error` and allocates nothing.
///
/// An engine repeats its arguments in every layer, so each thread keeps its last frequencies and a few rows, in
/// about 12 KiB of thread-local storage, or 20 for `double`. No result depends on that.
template <class Source, class Destination>
ROPEKIT_INLINE void apply_ggml(const GgmlRope& args, const Source& source, const Destination& destination,
                               const PositionList<std::int32_t>& positions, const Part& part = {0, 1}) {
  constexpr auto mistake = detail::mistake_in_apply_ggml<Source, Destination>();
  if constexpr (mistake == detail::Mistake::Nothing) {
    detail::GgmlCall<typename detail::ElementIn<Source>::Type>{args, source, destination.tensor, positions, part}.run();
  }
  detail::explain<mistake>();
}

ROPEKIT_NAMESPACE_END
