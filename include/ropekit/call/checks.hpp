// The checks on a call's operands. `Report` is Status or Glance.
#pragma once

#include "../frequencies.hpp"
#include "../kernel/norm.hpp"
#include "../rows/position_checks.hpp"
#include "geometry.hpp"
#include "operand.hpp"
#include "overlap.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class Report>
ROPEKIT_INLINE bool check_part(Report& report, const Part& part) {
  return (part.index >= 0 && part.index < part.count) ||
         refuse(report, "Part is {} of {}; its index must be 0 to count - 1", part.index, part.count);
}

template <class Report, class Tensor>
ROPEKIT_INLINE bool check_tensor(Report& report, const char* name, const Tensor& tensor, const Geometry& geometry) {
  if ((tensor.batch | tensor.heads | tensor.seq) < 0) {
    return refuse(report, "{} has batch {}, heads {} and seq {}; none may be negative", name, tensor.batch,
                  tensor.heads, tensor.seq);
  }
  if (is_empty(tensor)) return true;
  if (!geometry.fits(tensor.head_dim)) {
    return refuse(report, "{} has head_dim {}; the config's is {}", name, tensor.head_dim, geometry.head_dim);
  }
  if constexpr (is_a<View, Tensor>) {
    if (tensor.data == nullptr) return refuse(report, "{} has null data", name);
    constexpr Index block = block_of<typename ElementIn<Tensor>::Type>;
    if (tensor.head_dim % block != 0 || (tensor.batch > 1 && tensor.batch_stride % block != 0) ||
        (tensor.heads > 1 && tensor.head_stride % block != 0) || (tensor.seq > 1 && tensor.seq_stride % block != 0)) {
      return refuse(report,
                    "{} has head_dim {} and strides {}, {} and {}; they count elements, and each must be a whole "
                    "number of blocks of {}",
                    name, tensor.head_dim, tensor.batch_stride, tensor.head_stride, tensor.seq_stride, block);
    }
    return check_strides(report, name, tensor);
  } else {
    return (tensor.batch | tensor.heads | tensor.seq) >> 14 == 0 ||  // Spares a decode step two divisions.
           tensor.batch <= (Index{1} << 44) / tensor.heads / tensor.seq ||
           refuse(report, "{} has batch {}, heads {} and seq {}; their product may be at most 2^44", name, tensor.batch,
                  tensor.heads, tensor.seq);
  }
}

// A view that has passed at a glance has no negative stride, and a glance asks only where it starts and ends.
template <class T>
ROPEKIT_INLINE Footprint footprint_for(Glance& /*unused*/, const View<T>& view) {
  return {view.data, bytes_in<T>((view.batch - 1) * view.batch_stride + (view.heads - 1) * view.head_stride +
                                 (view.seq - 1) * view.seq_stride + view.head_dim)};
}
template <class T>
ROPEKIT_INLINE Footprint footprint_for(Status& /*unused*/, const View<T>& view) {
  return Footprint(view);
}

// Where a tensor is custom, its memory is unknown and so passes.
template <class Report, class Tensor>
ROPEKIT_INLINE bool check_outside([[maybe_unused]] Report& report, [[maybe_unused]] const char* array_name,
                                  [[maybe_unused]] const Footprint& array, [[maybe_unused]] const char* name,
                                  [[maybe_unused]] const Tensor& tensor) {
  if constexpr (is_a<View, Tensor>)
    return is_empty(tensor) || check_apart(report, array_name, array, name, footprint_for(report, tensor));
  return true;
}

template <class Report, class A, class B>
ROPEKIT_INLINE bool check_tensors_apart([[maybe_unused]] Report& report, [[maybe_unused]] const char* a_name,
                                        [[maybe_unused]] const A& a, [[maybe_unused]] const char* b_name,
                                        [[maybe_unused]] const B& b) {
  if constexpr (is_a<View, A>) return check_outside(report, a_name, footprint_for(report, a), b_name, b);
  return true;
}

template <class Report, class Operand>
ROPEKIT_INLINE bool check_destination(Report& report, const char* name, const Operand& operand,
                                      const Geometry& geometry) {
  const auto& from = operand.source;
  const auto& to = operand.destination;
  if (to.heads != from.heads || to.head_dim != from.head_dim ||
      (!Operand::paged && (to.batch != from.batch || to.seq != from.seq))) {
    return refuse(report, "{} has batch, heads, seq, head_dim {}, {}, {}, {}; its destination has {}, {}, {}, {}", name,
                  from.batch, from.heads, from.seq, from.head_dim, to.batch, to.heads, to.seq, to.head_dim);
  }
  if (!check_tensor(report, "the destination", to, geometry)) return false;
  if constexpr (Operand::paged) {
    const auto& list = operand.paging.list;
    if (list.count != from.batch * from.seq) {
      return refuse(report, "{} slots given; {} has {} tokens", list.count, name, from.batch * from.seq);
    }
    const PositionRange range{"slot", 0, to.batch * to.seq - 1, "the destination's batch * seq", true};
    if (!check_positions(report, list, {1, list.count, 1, false}, range)) return false;
  } else if constexpr (!Operand::custom_source && !Operand::custom_destination) {
    if (same_elements(from, to)) return true;
  }
  return check_tensors_apart(report, name, from, "its destination", to);
}

template <class Report, class Operand>
ROPEKIT_INLINE bool check_norm(Report& report, const char* name, const Operand& operand, const Geometry& geometry) {
  const Weights& weights = operand.norm.weight;
  const Index head = operand.source.head_dim, all = operand.source.heads * head;
  const Index wanted = Operand::across_heads ? all : head, other = Operand::across_heads ? head : all;
  if (head != geometry.head_dim) {
    return refuse(report, "{} holds only the rotated {} of a head's {} elements, and a norm needs them all", name, head,
                  geometry.head_dim);
  }
  if (!is_finite(operand.norm.epsilon) || operand.norm.epsilon < 0 || operand.norm.epsilon > max_magnitude) {
    return refuse(report, "the norm's epsilon is {}; it must be 0 to {}", operand.norm.epsilon, max_magnitude);
  }
  if (weights.type == Weights::Type::Absent) return true;
  if (weights.data == nullptr)
    return refuse(report, "the norm's weight for {} is null; for a norm that has none, pass no_weights", name);
  if (weights.count == wanted) return true;
  if (weights.count != other)
    return refuse(report, "the norm for {} has {} weights; it needs {}", name, weights.count, wanted);
  return refuse(report, "the norm for {} has {} weights; it needs {}. That many are for {}", name, weights.count,
                wanted,
                Operand::across_heads ? "RmsNorm, which norms each head"
                                      : "RmsNormAcrossHeads, which norms all of a token's heads as one");
}

template <class Report, class Operand>
ROPEKIT_INLINE bool check_operand(Report& report, const char* name, const Operand& operand, const Geometry& geometry) {
  if (!check_tensor(report, name, operand.source, geometry)) return false;
  if (is_empty(operand.source)) return true;
  if constexpr (Operand::normed) {
    if (!check_norm(report, name, operand, geometry)) return false;
  }
  if (Operand::scaled && !is_within_magnitude(operand.scale())) {
    return refuse(report, "Scale is {}; its size must be at most {}", operand.scale(), max_magnitude);
  }
  if constexpr (!Operand::in_place) return check_destination(report, name, operand, geometry);
  return true;
}

// Whether `visit(name, array)` holds for the operand's weights and slots.
template <class Operand, class Visit>
ROPEKIT_INLINE bool all_arrays(const Operand& operand, [[maybe_unused]] const Visit& visit) {
  if (is_empty(operand.source)) return true;
  if constexpr (Operand::normed) {
    const Weights& weights = operand.norm.weight;
    if (!visit("the norm's weights", Footprint(weights.data, weights.count * weight_bytes(weights)))) return false;
  }
  if constexpr (Operand::paged)
    return visit("the slots", array_of(operand.paging.list.data, operand.paging.list.count));
  return true;
}

template <class Report, class Q, class K>
ROPEKIT_INLINE bool check_together(Report& report, const Q& q, const K& k) {
  if (q.source.batch != k.source.batch || q.source.seq != k.source.seq) {
    return refuse(report, "Q has batch {} and seq {}; K has {} and {}, and they must agree", q.source.batch,
                  q.source.seq, k.source.batch, k.source.seq);
  }
  if (is_empty(q.source) || is_empty(k.source)) return true;
  bool sources_apart = check_tensors_apart(report, "Q", q.source, "K", k.source);
  if constexpr (std::is_same_v<Report, Glance> && !Q::custom_source && !K::custom_source)
    sources_apart = sources_apart || take_turns(q.source, k.source);
  return sources_apart && check_tensors_apart(report, "Q's destination", q.destination, "K", k.source) &&
         check_tensors_apart(report, "Q", q.source, "K's destination", k.destination) &&
         check_tensors_apart(report, "Q's destination", q.destination, "K's", k.destination);
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
