// Which instruction sets this machine runs.
#pragma once

#include <vector>

#include "simd/layers.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// The fastest path that this machine runs. It depends on the processor and the system, not on -m flags.
inline Path best_path() {
  Path best = Path::Portable;
  detail::Layers::any([&](auto layer) {
    best = layer.path;
    return layer.runs_here();
  });
  return best;
}

/// Whether `Config::path` may be set to `path` on this machine.
inline bool is_supported(Path path) {
  return detail::Layers::any([&](auto layer) { return layer.path == path && layer.runs_here(); });
}

/// Every path that this machine runs, slowest first.
inline std::vector<Path> supported_paths() {
  std::vector<Path> paths;
  detail::Layers::any([&](auto layer) {
    if (layer.runs_here()) paths.insert(paths.begin(), layer.path);
    return false;
  });
  return paths;
}

ROPEKIT_NAMESPACE_END
