// The order of a call's work. These are functions of sizes alone: no tensor is touched here.
#pragma once

#include "../options.hpp"
#include "../simd/layer.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// A chunk: neighbouring heads of neighbouring tokens of one batch item.
struct Chunk {
  Index batch, token, tokens, head, heads;
};

// Calls `visit(chunk)` on what one part of a call covers. Shares are equal stretches of heads, token after token, so
// that one token or one head divides as well as many. With `whole_tokens`, they are stretches of tokens.
template <class Visit>
ROPEKIT_INLINE void for_each_chunk_of_share(Index batch, Index seq, Index heads, const Part& part, bool whole_tokens,
                                            const Visit& visit) {
  Index left = batch * seq * heads;
  Chunk chunk{0, 0, seq, 0, heads};
  if (part.count > 1) {
    const Index unit = whole_tokens ? heads : 1, units = left / unit, each = units / part.count,
                spare = units % part.count;
    const Index first = (each * part.index + smaller(part.index, spare)) * unit;
    left = (each + (part.index < spare ? 1 : 0)) * unit;
    chunk = {first / heads / seq, first / heads % seq, 0, first % heads, 0};
  }
  while (left > 0) {
    if (part.count > 1) {
      chunk.heads = smaller(heads - chunk.head, left);
      chunk.tokens = chunk.heads < heads ? 1 : smaller(seq - chunk.token, left / heads);
    }
    visit(chunk);
    left -= chunk.tokens * chunk.heads;
    chunk.head = 0;
    chunk.token += chunk.tokens;
    if (chunk.token == seq) {
      chunk.token = 0;
      ++chunk.batch;
    }
  }
}

// What the schedule needs to know of one tensor.
struct Workload {
  Index tokens, heads, head_bytes;  // `tokens` counts the whole batch.
  bool heads_first;  // In the source or the destination, a head's tokens lie closer together than a token's heads do.
  Index room;        // The most heads in a chunk that is passed over more than once, or 0 for no limit.
  bool copies = false;  // The destination is not the source.
};

// The largest chunk that the kernel is given, and how far ahead it asks for memory.
struct Plan {
  Index tokens, heads, prefetch_bytes;
};

// Up to `small_bytes` a call fits the first-level cache, where order does not matter. Up to `near_bytes` it fits the
// second, where prefetching gains only for a copy. From `streaming_bytes` a tensor fits none.
inline constexpr Index small_bytes = 32 << 10, near_bytes = 768 << 10, streaming_bytes = 16 << 20;

ROPEKIT_INLINE bool streams(const Workload& work) {
  return work.tokens * work.heads * work.head_bytes >= streaming_bytes;
}

// The same plan with chunks of at most `room` heads.
ROPEKIT_INLINE Plan within_room(Plan plan, Index room) {
  if (plan.tokens * plan.heads <= room) return plan;
  plan.heads = smaller(plan.heads, room);
  plan.tokens = room / plan.heads;
  return plan;
}

ROPEKIT_INLINE Plan plan_for(const Workload& work, const Tuning& tuning) {
  const Index bytes = work.tokens * work.heads * work.head_bytes * (work.copies ? 2 : 1);
  const Tuning::Walk& walk = streams(work) ? tuning.streaming : tuning.cached;
  Plan plan{work.tokens, work.heads,
            bytes > (work.copies && work.heads > 1 ? small_bytes : near_bytes) ? walk.prefetch_bytes : 0};
  if (work.heads_first && work.heads > 1 && bytes > small_bytes) {
    // A few heads go through many tokens in lockstep. Memory likes long stretches, but in cache it matters more that
    // the rows are still in the first level when the next heads want them.
    plan.heads = smaller(work.heads, smaller(larger(walk.lockstep_bytes / work.head_bytes, 2), 8));
    plan.tokens = streams(work) ? 512 : 16;
    if (!streams(work)) plan.prefetch_bytes = 0;
  }
  return work.room == 0 ? plan : within_room(plan, work.room);
}

// Cuts a chunk into those that the plan allows: all the heads of the first tokens, then those of the next.
template <class Visit>
ROPEKIT_INLINE void for_each_chunk(const Chunk& whole, const Plan& plan, const Visit& visit) {
  for (Index token = 0; token < whole.tokens; token += plan.tokens) {
    for (Index head = 0; head < whole.heads; head += plan.heads) {
      visit(Chunk{whole.batch, whole.token + token, smaller(plan.tokens, whole.tokens - token), whole.head + head,
                  smaller(plan.heads, whole.heads - head)});
    }
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
