// The part of a config that every source of rows needs: which elements turn, and on which path.
#pragma once

#include "kernel/cpu.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct Geometry {
  Index head_dim, offset, pairs;
  RopeKind kind;
  Path path;

  // Where the rotated span starts in a view's head, which may hold a trailing span alone.
  Index offset_in(Index view_head_dim) const { return view_head_dim == head_dim ? offset : 0; }
  bool fits(Index view_head_dim) const {
    return view_head_dim == head_dim || (view_head_dim == 2 * pairs && offset + 2 * pairs == head_dim);
  }
  // The two elements of a pair.
  Index first_of(Index pair) const { return offset + (kind == RopeKind::SplitHalf ? pair : 2 * pair); }
  Index second_of(Index pair) const { return first_of(pair) + (kind == RopeKind::SplitHalf ? pairs : 1); }
};

// `fixed` is the pairing from a template argument, if any.
inline bool check_geometry(Status& status, const Config& config, RopeKind fixed) {
  if (!check_span(status, config)) return false;
  if (fixed == RopeKind::Unset && config.kind != RopeKind::Interleaved && config.kind != RopeKind::SplitHalf) {
    return status.refuse(
        "the pairing is unset; give RopeKind::Interleaved or RopeKind::SplitHalf as a template argument or in "
        "Config::kind");
  }
  if (fixed != RopeKind::Unset && config.kind != RopeKind::Unset && config.kind != fixed) {
    return status.refuse("the pairing is {} by template argument, but Config::kind is {}", name(fixed),
                         name(config.kind));
  }
  return !config.path || is_supported(*config.path) ||
         status.refuse("path is {}, which this machine lacks; its best is {}", name(*config.path), name(best_path()));
}

inline Geometry geometry_of(const Config& config, RopeKind fixed) {
  Status status;
  if (!check_geometry(status, config, fixed)) fail(status.message());
  return {config.head_dim, config.rotary_offset, rotary_dim_of(config) / 2,
          fixed == RopeKind::Unset ? config.kind : fixed, config.path.value_or(best_path())};
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
