// Hands one tensor's share of a tile to the kernel, in chunks that suit the caches.
#pragma once

#include <algorithm>

#include "geometry.hpp"
#include "kernel/rotate.hpp"
#include "kernel/row_jobs.hpp"
#include "options.hpp"
#include "overlap.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Some consecutive tokens of one batch item, with their rows.
template <class Real>
struct Tile {
  Index batch, token, tokens;
  const Row<Real>* rows;
  double gain, sign;
  bool signed_rows, padding;
  bool streams;  // Whether the tensor is too large for the caches.
};

struct Tuning {
  Index lockstep_heads;  // With heads first. More share a row, but memory prefers fewer streams.
  Index chunk_elements;  // When the kernel passes over a chunk more than once.
  Index prefetch_bytes;
};

// AVX-512 was measured on Zen 5, and the rest with AVX2 on Zen 3.
template <class Operand>
ROPEKIT_INLINE Tuning tuning_for(Path path, bool streams) {
  constexpr Index size = size_of<typename Operand::From>;
  // A destination doubles the streams. Half types still gain more from sharing a row.
  constexpr bool copies_floats =
      !Operand::in_place && !Operand::paged && size == 4 && sizeof(typename Operand::To) == 4;
  if (path >= Path::Avx512) return streams ? Tuning{2, 1024, 8192} : Tuning{copies_floats ? 2 : 8, 4096, 2048};
  if (streams) return {4, 2048 / size, 2048};
  return size == 2 ? Tuning{8, 4096, 0} : Tuning{4, 4096, 1024};
}

// Up to this many tokens, the layout does not matter and nothing is worth prefetching.
inline constexpr Index few_tokens = 8;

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

template <class Pointer, class T>
ROPEKIT_INLINE Heads<Pointer> heads_from(const View<T>& view, Index batch, Index head, Index token) {
  // The stride of an axis of length 1 is unchecked, and so may be anything.
  const Index first = batch * view.batch_stride + head * view.head_stride + token * view.seq_stride;
  return {bytes_of(view.data) + first * size_of<T>, wrapping_product(view.head_stride, size_of<T>),
          wrapping_product(view.seq_stride, size_of<T>)};
}

// Points `job` at these tokens and heads of the tile, and runs it. With slots, there is one token.
template <class Job, class Real, class Operand>
ROPEKIT_INLINE void run_chunk(Job& job, const Operand& operand, Path path, const Tile<Real>& tile, Index token,
                              Index tokens, Index head, Index heads) {
  Chunk<Real>& chunk = job.chunk;
  chunk.rows = tile.rows + token;
  chunk.tokens = tokens;
  chunk.heads = heads;
  token += tile.token;
  if constexpr (!Job::in_place) chunk.source = heads_from<const Byte*>(operand.source, tile.batch, head, token);
  if constexpr (Operand::paged) {
    const auto slot = static_cast<Index>(operand.paging.list.data[tile.batch * operand.source.seq + token]);
    if (slot < 0) return;
    const Index block = operand.destination.seq;
    chunk.destination = heads_from<Byte*>(operand.destination, slot / block, head, slot % block);
  } else {
    chunk.destination = heads_from<Byte*>(operand.destination, tile.batch, head, token);
  }
  dispatch<typename Operand::To>(path, job);
}

// `revisits` says that the kernel passes over a chunk more than once, which must then stay in the first-level cache.
template <class Job, class Real, class Operand>
ROPEKIT_NOINLINE void run_chunks(Job& job, const Operand& operand, Path path, const Tile<Real>& tile, Index first_head,
                                 Index end_head, bool revisits) {
  const auto& source = operand.source;
  const Tuning tuning = tuning_for<Operand>(path, tile.streams);
  const Index room = std::clamp(tuning.chunk_elements / source.head_dim, Index{4}, max_chunk_heads);
  const bool by_token = source.seq <= few_tokens || magnitude(source.seq_stride) > magnitude(source.head_stride);
  const Index group = std::min(end_head - first_head,
                               by_token ? (revisits && tile.streams ? room : max_chunk_heads) : tuning.lockstep_heads);
  const Index span = Operand::paged ? 1 : (revisits ? std::max(room / group, Index{1}) : tile.tokens);
  for (Index token = 0, head = first_head; token < tile.tokens && head < end_head;) {
    run_chunk(job, operand, path, tile, token, std::min(span, tile.tokens - token), head,
              std::min(group, end_head - head));
    if (by_token && (head += group) >= end_head) {
      head = first_head;
      token += span;
    } else if (!by_token && (token += span) >= tile.tokens) {
      token = 0;
      head += group;
    }
  }
}

// Rotates `heads` heads of the tile, from `first_head`.
template <RopeKind Kind, class Real, class Operand>
ROPEKIT_INLINE void rotate_tile(const Operand& operand, const Geometry& geometry, const Tile<Real>& tile,
                                Index first_head, Index heads) {
  using From = typename Operand::From;
  using To = typename Operand::To;
  static_assert(std::is_same_v<RealOf<From>, Real> && std::is_same_v<RealOf<To>, Real>,
                "double views need a double embedding, and the other types a float or half one");
  constexpr Work work =
      Operand::normed ? Work::Normed : (Operand::in_place && !Operand::scaled ? Work::InPlace : Work::WholeHead);
  const Index head_dim = operand.source.head_dim;
  const double scale = tile.gain * operand.scale.factor;

  Rotate<From, To, Kind, work> job;
  Chunk<Real>& chunk = job.chunk;
  chunk.offset = geometry.offset_in(head_dim);
  chunk.pairs = geometry.pairs;
  chunk.prefetch =
      operand.source.seq <= few_tokens ? 0 : tuning_for<Operand>(geometry.path, tile.streams).prefetch_bytes;
  chunk.row_scale = {static_cast<Real>(scale), static_cast<Real>(scale * tile.sign)};
  chunk.scales_rows = tile.signed_rows || scale != 1 || tile.sign != 1;
  chunk.carries = work != Work::InPlace && (tile.padding || head_dim != 2 * geometry.pairs);
  if constexpr (work != Work::InPlace) {
    chunk.head_dim = head_dim;
    chunk.head_scale = static_cast<Real>(operand.scale.factor);
  }
  [[maybe_unused]] alignas(64) Real weights[Operand::normed ? max_head_dim : 1];
  if constexpr (Operand::normed) {
    chunk.weight = stage_weights(operand.norm, head_dim, geometry.path, weights);
    chunk.epsilon = static_cast<Real>(operand.norm.epsilon) * static_cast<Real>(head_dim);
  }

  // A decode step is one chunk.
  if (tile.tokens <= (Operand::paged ? 1 : 4) && tile.tokens * heads <= max_chunk_heads) {
    return run_chunk(job, operand, geometry.path, tile, 0, tile.tokens, first_head, heads);
  }
  const bool revisits =
      Operand::normed || chunk.carries || geometry.pairs > block_steps * lanes_on<Real>(geometry.path);
  // Copies, so that the originals can stay in registers on the way above.
  run_chunks(job, Operand(operand), geometry.path, Tile<Real>(tile), first_head, first_head + heads, revisits);
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
