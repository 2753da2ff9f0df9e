// The part of a config that every source of rows needs: which elements turn, and on which path.
#pragma once

#include "../kernel/rotate.hpp"
#include "../options.hpp"
#include "../path.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct Geometry {
  Index head_dim, offset, pairs;
  RopeKind kind;
  Path path;
  Index span_pairs = pairs;  // More than `pairs` only when a call turns one section of a very long span.
  Index slot = loop_slot(path, pairs == span_pairs ? pairs : 0);

  // Where the rotated span starts in a view's head, which may hold a trailing span alone.
  Index offset_in(Index view_head_dim) const { return view_head_dim == head_dim ? offset : 0; }
  bool fits(Index view_head_dim) const {
    return view_head_dim == head_dim || (view_head_dim == 2 * pairs && offset + 2 * pairs == head_dim);
  }
  // The two elements of a pair.
  Index first_of(Index pair) const { return offset + (kind == RopeKind::SplitHalf ? pair : 2 * pair); }
  Index second_of(Index pair) const { return first_of(pair) + (kind == RopeKind::SplitHalf ? pairs : 1); }
};

// A rope's own geometry. Moving it leaves a mark, by which the moved-from rope refuses its calls.
struct OwnGeometry : Geometry {
  explicit OwnGeometry(const Geometry& geometry) : Geometry(geometry) {}
  OwnGeometry(const OwnGeometry&) = default;
  OwnGeometry(OwnGeometry&& other) noexcept : Geometry(other) { other.head_dim = moved; }
  OwnGeometry& operator=(const OwnGeometry&) = default;
  OwnGeometry& operator=(OwnGeometry&& other) noexcept {
    *this = other;
    other.head_dim = moved;
    return *this;
  }

  static constexpr Index moved = INT64_MIN;
};

template <class Report>
ROPEKIT_INLINE bool check_alive(Report& report, const Geometry& geometry) {
  return geometry.head_dim != OwnGeometry::moved ||
         refuse(report, "this rope was moved from; call the one that it was moved to");
}

template <class Rows>
ROPEKIT_INLINE double gain_of(const Rows& rows, Direction direction) {
  return direction == Direction::Inverse ? 1 / rows.gain() : rows.gain();
}

template <class Rows, class Report>
ROPEKIT_INLINE bool check_direction(Report& report, Direction direction) {
  return Rows::is_rotation || direction != Direction::Inverse ||
         refuse(report, "a caller's table has no inverse, since its gain is unknown; Direction::Transpose turns back");
}

// `fixed` is the pairing from a template argument, if any.
inline bool check_geometry(Status& status, const Config& config, RopeKind fixed) {
  if (!check_span(status, config)) return false;
  if (fixed == RopeKind::Unset && config.kind != RopeKind::Interleaved && config.kind != RopeKind::SplitHalf) {
    return refuse(
        status,
        "the pairing is unset; give RopeKind::Interleaved or RopeKind::SplitHalf as a template argument or in "
        "Config::kind");
  }
  if (fixed != RopeKind::Unset && config.kind != RopeKind::Unset && config.kind != fixed) {
    return refuse(status, "the pairing is {} by template argument, but Config::kind is {}", name(fixed),
                  name(config.kind));
  }
  return !config.path || is_supported(*config.path) ||
         refuse(status, "path is {}, which this machine lacks; its best is {}", name(*config.path), name(best_path()));
}

inline Geometry geometry_of(const Config& config, RopeKind fixed) {
  Status status;
  if (!check_geometry(status, config, fixed)) fail(status.message());
  return {config.head_dim, config.rotary_offset, rotary_dim_of(config) / 2,
          fixed == RopeKind::Unset ? config.kind : fixed, config.path ? *config.path : best_path()};
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
