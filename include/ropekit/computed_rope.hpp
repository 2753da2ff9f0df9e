// ComputedRope: rows worked out as they are needed.
#pragma once

#include "calls.hpp"
#include "rows/computed.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Rotates at any finite position, fractional or negative, with no table; calls.hpp lists its calls. Positions may
/// also be float or double. It owns its frequencies and is cheap enough to make for each call: up to a `rotary_dim` of
/// 512, making one allocates nothing.
template <class T, RopeKind Kind = RopeKind::Unset>
class ComputedRope : public detail::Calls<detail::OwnedComputedRows<detail::RealOf<T>>, Kind> {
  using Base = detail::Calls<detail::OwnedComputedRows<detail::RealOf<T>>, Kind>;
  static_assert(std::is_trivially_copyable_v<View<T>>);  // View refuses other types, with a message.

 public:
  /// Does not need `Config::max_position`.
  explicit ComputedRope(const Config& config) : Base(config) {
    Status status;
    FrequencySpan span;
    double* room = this->source_.room_for(this->geometry_.pairs);
    if (!detail::compute_frequencies(status, config, room, span)) detail::fail(status.message());
    this->source_.keep(span, this->path());
  }

  /// Takes the head, span, pairing and path from `config`, and copies all else from `frequencies`.
  ComputedRope(const Config& config, const FrequencySpan& frequencies) : Base(config) {
    Status status;
    if (!detail::check_frequencies(status, frequencies, this->geometry_.pairs)) detail::fail(status.message());
    this->source_.keep(frequencies, this->path());
  }
};

ROPEKIT_NAMESPACE_END
