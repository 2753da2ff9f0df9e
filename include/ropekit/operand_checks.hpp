// The checks on one tensor of a call.
#pragma once

#include "frequencies.hpp"
#include "geometry.hpp"
#include "options.hpp"
#include "overlap.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class T>
ROPEKIT_INLINE bool check_view(Status& status, const char* name, const View<T>& view, const Geometry& geometry) {
  if ((view.batch | view.heads | view.seq) < 0) {
    return status.refuse("{} has batch {}, heads {} and seq {}; none may be negative", name, view.batch, view.heads,
                         view.seq);
  }
  if (is_empty(view)) return true;
  if (!geometry.fits(view.head_dim)) {
    return status.refuse("{} has head_dim {}; the config's is {}", name, view.head_dim, geometry.head_dim);
  }
  if (view.data == nullptr) return status.refuse("{} has null data", name);
  return check_strides(status, name, view);
}

template <class A, class B>
ROPEKIT_INLINE bool check_apart(Status& status, const char* a_name, const View<A>& a, const char* b_name,
                                const View<B>& b) {
  return is_empty(a) || is_empty(b) || !overlap(a, b) || status.refuse("{} and {} share memory", a_name, b_name);
}

template <class Operand>
ROPEKIT_INLINE bool check_destination(Status& status, const char* name, const Operand& operand,
                                      const Geometry& geometry) {
  constexpr bool paged = Operand::paged;
  const auto& from = operand.source;
  const auto& to = operand.destination;
  if (to.heads != from.heads || to.head_dim != from.head_dim ||
      (!paged && (to.batch != from.batch || to.seq != from.seq))) {
    return status.refuse("{} has batch, heads, seq, head_dim {}, {}, {}, {}; its destination has {}, {}, {}, {}", name,
                         from.batch, from.heads, from.seq, from.head_dim, to.batch, to.heads, to.seq, to.head_dim);
  }
  if (!check_view(status, "the destination", to, geometry)) return false;
  if constexpr (paged) {
    const auto& list = operand.paging.list;
    if (list.count != from.batch * from.seq) {
      return status.refuse("{} slots given; {} has {} tokens", list.count, name, from.batch * from.seq);
    }
    const PositionRange range{"slot", 0, to.batch * to.seq - 1, "the destination's batch * seq", true};
    if (!check_positions(status, list, {1, list.count, 1, false}, range)) return false;
  }
  return (!paged && same_elements(from, to)) || check_apart(status, name, from, "its destination", to);
}

template <class Operand>
ROPEKIT_INLINE bool check_operand(Status& status, const char* name, const Operand& operand, const Geometry& geometry) {
  if (!check_view(status, name, operand.source, geometry)) return false;
  if (is_empty(operand.source)) return true;
  if constexpr (Operand::normed) {
    const Weights& weight = operand.norm.weight;
    if (weight.f32 == nullptr && weight.f16 == nullptr && weight.bf16 == nullptr) {
      return status.refuse("the norm's weight for {} is null", name);
    }
    if (!is_finite(operand.norm.epsilon) || operand.norm.epsilon < 0 || operand.norm.epsilon > max_magnitude) {
      return status.refuse("the norm's epsilon is {}; it must be 0 to {}", operand.norm.epsilon, max_magnitude);
    }
  }
  if (Operand::scaled && (!is_finite(operand.scale.factor) || std::abs(operand.scale.factor) > max_magnitude)) {
    return status.refuse("Scale is {}; its size must be at most {}", operand.scale.factor, max_magnitude);
  }
  if constexpr (!Operand::in_place) return check_destination(status, name, operand, geometry);
  return true;
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
