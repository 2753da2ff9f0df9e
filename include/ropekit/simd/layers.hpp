// The layers of this build, and running a job on the one that a path names.
//
// A job is a struct with `template <class Layer> static void run(arguments...)`. Everything between a layer's `enter`
// and its members is ROPEKIT_INLINE, because Clang's `flatten` goes only one level deep.
#pragma once

#include "avx512.hpp"
#include "neon.hpp"
#include "portable.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class... Layer>
struct LayerList {
  // Calls `visit(layer)` on each in turn, until one returns true.
  template <class Visit>
  ROPEKIT_INLINE static bool any(const Visit& visit) {
    return (visit(Layer{}) || ...);
  }
};

// Fastest first.
using Layers = LayerList<
#ifdef ROPEKIT_X86
    Avx512Bf16, Avx512, Avx2,
#endif
#ifdef ROPEKIT_NEON_BF16
    NeonBf16,
#endif
#ifdef ROPEKIT_NEON
    Neon,
#endif
    Portable>;

// Calls `visit(layer)` with the layer of a supported path. `Stored` is the element type that will be written.
template <class Stored, class Visit>
ROPEKIT_INLINE void on_layer(Path path, const Visit& visit) {
  Layers::any([&](auto layer) ROPEKIT_LAMBDA {
    using Layer = decltype(layer);
    if (!std::is_same_v<Layer, Portable> && path != Layer::path) return false;
    visit(typename Layer::template Storing<Stored>{});
    return true;
  });
}

ROPEKIT_INLINE Tuning tuning_for(Path path) {
  const Tuning* of_layer = nullptr;
  on_layer<float>(path, [&](auto layer) ROPEKIT_LAMBDA { of_layer = &layer.tuning; });
  Tuning tuning = *of_layer;
#ifdef ROPEKIT_X86
  if (host_features().intel) {
    tuning.cached.many_streams = tuning.streaming.many_streams = true;
    tuning.transposes_in_order = tuning.follows_heads = false;
  }
#endif
  return tuning;
}

template <class Job, class Stored = float, class... Arguments>
ROPEKIT_INLINE void run_job(Path path, const Arguments&... arguments) {
  on_layer<Stored>(path, [&](auto layer) ROPEKIT_LAMBDA { decltype(layer)::template enter<Job>(arguments...); });
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
