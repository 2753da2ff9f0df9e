// Writing a pipeline's destination past the caches, when it is too large for them.
#pragma once

#include "../kernel/stream.hpp"
#include "overlap.hpp"
#include "turner.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// For a pipeline that is out of place, with no slots and no step besides the rotation.
template <class Pipeline>
struct Streamer {
  using From = typename Pipeline::From;
  using To = typename Pipeline::To;

  ROPEKIT_INLINE static Streaming choose(const Pipeline& pipeline, const Workload& work, const Tuning& tuning) {
    if (!streams(work) || !suits(pipeline)) return Streaming::No;
    return streaming_for(work, tuning,
                         may_go_directly && !pipeline.carries() && pipeline.turner().streams_as_it_turns(tuning));
  }

  // `whole` has the run's tokens.
  ROPEKIT_INLINE static void turn(const Pipeline& pipeline, const Run& run, const Chunk& whole) {
    if constexpr (may_go_directly) {
      if (pipeline.streaming == Streaming::Directly) return turn_directly(pipeline, run, whole);
    }
    // The call may have a stage for its other operand, and the stack has no room for two.
    if (pipeline.scratch.stage_bytes != 0) return turn_in_stage(pipeline, run, whole, pipeline.scratch.stage);
    turn_in_own_stage(pipeline, run, whole);
  }

 private:
  // The direct loop cannot carry padding over, and fp8 rounds too slowly to gain from it.
  static constexpr bool may_go_directly = !Pipeline::has_padding && !std::is_same_v<To, float8_e4m3>;
  static constexpr Index stage_bytes = 2048;

  // What is written together must lie side by side, since part of a cache line is slow to write in this way.
  static bool suits(const Pipeline& pipeline) {
    const auto& to = pipeline.operand.destination;
    const Index head_bytes = bytes_in<To>(to.head_dim);
    const auto offsets = static_cast<Index>(reinterpret_cast<std::uintptr_t>(to.data)) | head_bytes |
                         bytes_in<To>(to.batch_stride | to.head_stride | to.seq_stride);
    return offsets % stream_unit == 0 && head_bytes <= stage_bytes && !same_elements(pipeline.operand.source, to) &&
           (to.seq_stride == to.head_dim ? pipeline.rows.unbroken
                                         : to.head_stride == to.head_dim && to.seq_stride == to.heads * to.head_dim);
  }

  ROPEKIT_NOINLINE static void turn_directly(const Pipeline& pipeline, const Run& run, const Chunk& whole) {
    const auto& operand = pipeline.operand;
    for_each_chunk(whole, pipeline.plan, [&](const Chunk& chunk) ROPEKIT_LAMBDA {
      pipeline.turner().template turn_and_stream<From, To>(
          run.from_token(chunk.token - whole.token), heads_in(operand.source, chunk).readable(),
          heads_in(operand.destination, chunk), {chunk.tokens, chunk.heads}, pipeline.plan.prefetch_bytes);
    });
  }

  ROPEKIT_NOINLINE static void turn_in_own_stage(const Pipeline& pipeline, const Run& run, const Chunk& whole) {
    alignas(widest_vector) Byte stage[stage_bytes];
    turn_in_stage(pipeline, run, whole, stage);
  }

  // Each chunk is turned into a stage that is laid out as the destination is, and copied from there.
  ROPEKIT_NOINLINE static void turn_in_stage(const Pipeline& pipeline, const Run& run, const Chunk& whole,
                                             Byte* stage) {
    const auto& operand = pipeline.operand;
    const Plan& plan = pipeline.plan;
    const Index head_dim = operand.source.head_dim, head_bytes = bytes_in<To>(head_dim);
    const bool by_token = operand.destination.seq_stride != head_dim;
    // Each stretch may start and end within a cache line, so with heads first they are few and long.
    const Plan piece =
        within_room({plan.tokens, by_token ? plan.heads : smaller(plan.heads, 2), 0}, stage_bytes / head_bytes);
    const auto turn_piece = [&](const Chunk& chunk) ROPEKIT_LAMBDA {
      const Heads<Byte*> to = heads_in(operand.destination, chunk);
      const Index stretch = (by_token ? chunk.heads : chunk.tokens) * head_bytes;
      pipeline.turn_heads(run.from_token(chunk.token - whole.token), heads_in(operand.source, chunk).readable(),
                          {stage, by_token ? head_bytes : stretch, by_token ? stretch : head_bytes},
                          {chunk.tokens, chunk.heads}, pipeline.geometry.offset_in(head_dim), head_dim,
                          plan.prefetch_bytes);
      stream_stretches(stage, to.data, by_token ? chunk.tokens : chunk.heads, stretch,
                       by_token ? to.token_stride : to.head_stride, !by_token && operand.source.heads > 1);
    };
    for_each_chunk(whole, plan, [&](const Chunk& chunk) ROPEKIT_LAMBDA { for_each_chunk(chunk, piece, turn_piece); });
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
