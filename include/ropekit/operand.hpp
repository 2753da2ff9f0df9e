// One tensor of a call: its checks, and handing a tile of it to the kernel.
#pragma once

#include "frequencies.hpp"
#include "geometry.hpp"
#include "kernel/rotate.hpp"
#include "kernel/row_jobs.hpp"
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
    const auto& list = operand.slots.list;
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
    if (!is_finite(operand.norm.epsilon) || operand.norm.epsilon < 0) {
      return status.refuse("the norm's epsilon is {}; it must be finite and not negative", operand.norm.epsilon);
    }
  }
  if (Operand::scaled && (!is_finite(operand.scale.factor) || std::abs(operand.scale.factor) > max_magnitude)) {
    return status.refuse("Scale is {}; its size must be at most {}", operand.scale.factor, max_magnitude);
  }
  if constexpr (!Operand::in_place) return check_destination(status, name, operand, geometry);
  return true;
}

// The norm's weights as Real: the caller's own where they already are, or else written to `block`.
template <class Real, class Norm>
const Byte* stage_weights(const Norm& norm, Index length, Path path, Real* block) {
  constexpr Real add = std::is_same_v<Norm, GemmaRmsNorm> ? 1 : 0;
  const Weights& weight = norm.weight;
  if (weight.f16 != nullptr) {
    dispatch<Real>(path, Gather<float16, Real>{bytes_of(weight.f16), 1, length, add, bytes_of(block)});
  } else if (weight.bf16 != nullptr) {
    dispatch<Real>(path, Gather<bfloat16, Real>{bytes_of(weight.bf16), 1, length, add, bytes_of(block)});
  } else if constexpr (std::is_same_v<Real, float> && std::is_same_v<Norm, RmsNorm>) {
    return bytes_of(weight.f32);
  } else {
    dispatch<Real>(path, Gather<float, Real>{bytes_of(weight.f32), 1, length, add, bytes_of(block)});
  }
  return bytes_of(block);
}

// Some consecutive tokens of one batch item, with their rows.
template <class Real>
struct Tile {
  Index batch, token, tokens;
  const Row<Real>* rows;
  double gain, sign;
  bool signed_rows, padding;
  bool streams;  // Whether the tensor is too large for the caches.
};

template <class Pointer, class T>
ROPEKIT_INLINE Heads<Pointer> heads_from(const View<T>& view, Index batch, Index head, Index token) {
  // The stride of an axis of length 1 is unchecked, and so may be anything.
  const Index first = batch * view.batch_stride + head * view.head_stride + token * view.seq_stride;
  return {bytes_of(view.data) + first * size_of<T>, wrapping_product(view.head_stride, size_of<T>),
          wrapping_product(view.seq_stride, size_of<T>)};
}

// Rotates heads `first_head` to `end_head` of the tile.
template <RopeKind Kind, class Real, class Operand>
ROPEKIT_INLINE void rotate_tile(const Operand& operand, const Geometry& geometry, const Tile<Real>& tile,
                                Index first_head, Index end_head) {
  using From = typename Operand::From;
  using To = typename Operand::To;
  static_assert(std::is_same_v<RealOf<From>, Real> && std::is_same_v<RealOf<To>, Real>,
                "double views need a double embedding, and the other types a float or half one");
  constexpr Work work =
      Operand::normed ? Work::Normed : (Operand::in_place && !Operand::scaled ? Work::InPlace : Work::WholeHead);
  const auto& source = operand.source;
  const double scale = tile.gain * operand.scale.factor;
  // Where each head's tokens lie together, a few heads go in lockstep: more share a row, but memory prefers fewer.
  const bool tokens_outermost = source.seq <= 8 || magnitude(source.seq_stride) > magnitude(source.head_stride);

  Rotate<From, To, Kind, work> job;
  job.rows = tile.rows;
  job.tokens = tile.tokens;
  job.heads = end_head - first_head;
  job.group = std::min(job.heads, tokens_outermost ? max_chunk_heads : (tile.streams ? 2 : 8));
  job.chunk_heads = geometry.chunk_heads;
  job.prefetch = source.seq == 1 ? 0 : (tile.streams ? 8192 : 2048);
  job.offset = geometry.offset_in(source.head_dim);
  job.pairs = geometry.pairs;
  job.row_scale = {static_cast<Real>(scale), static_cast<Real>(scale * tile.sign)};
  job.scales_rows = tile.signed_rows || scale != 1 || tile.sign != 1;
  if constexpr (work != Work::InPlace) {
    job.source = heads_from<const Byte*>(source, tile.batch, first_head, tile.token);
    job.head_dim = source.head_dim;
    job.head_scale = static_cast<Real>(operand.scale.factor);
    job.carries = tile.padding || source.head_dim != 2 * geometry.pairs;
  }
  [[maybe_unused]] alignas(64) Real weights[Operand::normed ? max_head_dim : 1];
  if constexpr (Operand::normed) {
    job.weight = stage_weights(operand.norm, job.head_dim, geometry.path, weights);
    job.epsilon = static_cast<Real>(operand.norm.epsilon) * static_cast<Real>(job.head_dim);
  }

  if constexpr (!Operand::paged) {
    job.destination = heads_from<Byte*>(operand.destination, tile.batch, first_head, tile.token);
    dispatch<To>(geometry.path, job);
  } else {
    const Index block = operand.destination.seq;
    job.tokens = 1;
    for (Index t = 0; t < tile.tokens; ++t) {
      const auto slot = static_cast<Index>(operand.slots.list.data[tile.batch * source.seq + tile.token + t]);
      if (slot < 0) continue;
      job.source = heads_from<const Byte*>(source, tile.batch, first_head, tile.token + t);
      job.destination = heads_from<Byte*>(operand.destination, slot / block, first_head, slot % block);
      job.rows = tile.rows + t;
      dispatch<To>(geometry.path, job);
    }
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
