// The order of a call's work. These are functions of sizes alone: no tensor is touched here.
#pragma once

#include "../kernel/stream.hpp"
#include "../options.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// A chunk: neighbouring heads of neighbouring tokens of one batch item.
struct Chunk {
  Index batch, token, tokens, head, heads;
};

struct Share {
  Index first, count;
};

// One part's stretch of `units` things. The parts' counts differ by at most one.
ROPEKIT_INLINE Share share_of(Index units, const Part& part) {
  if (part.count == 1) return {0, units};
  const Index each = units / part.count, spare = units % part.count;
  return {each * part.index + smaller(part.index, spare), each + (part.index < spare ? 1 : 0)};
}

// Calls `visit(chunk)` on what one part of a call covers. Shares are equal stretches of heads, token after token, so
// that one token or one head divides as well as many. With `whole_tokens`, they are stretches of tokens.
template <class Visit>
ROPEKIT_INLINE void for_each_chunk_of_share(Index batch, Index seq, Index heads, const Part& part, bool whole_tokens,
                                            const Visit& visit) {
  Index left = batch * seq * heads;
  Chunk chunk{0, 0, seq, 0, heads};
  if (part.count > 1) {
    const Index unit = whole_tokens ? heads : 1;
    const Share share = share_of(left / unit, part);
    const Index first = share.first * unit;
    left = share.count * unit;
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
  Index token_bytes;                // From one token of the source to the next.
  // Whether a head's tokens lie closer together than a token's heads do, in the source and in the destination.
  bool reads_heads_first, writes_heads_first;
  bool copies;             // The destination is not the source.
  bool is_simple = false;  // Whole heads turn, and keep their type.
  bool is_brief = false;   // Whole heads turn, in so few instructions that the processor can read ahead of them.
  Index written_head_bytes = 0;
  bool rounds_slowly = false;  // Rounding to the destination's type takes about as long as memory does.
  bool widens = false;         // Elements are converted as they are read, so arithmetic counts for more beside memory.
  bool only_turns = false;     // It is simple, and has no step besides the rotation.
  bool splits_lines = false;   // The destination's tokens meet within cache lines.
  bool crowds_cache = false;   // Its heads all fall into the same few sets of the first-level cache.
};

// How a destination is written past the caches. `Directly` means by the rotation's own stores.
enum class Streaming { No, FromStage, Directly };

// The largest chunk that the kernel is given, and how far ahead it asks for memory.
struct Plan {
  Index tokens, heads, prefetch_bytes;
};

// Up to `small_bytes` a call fits the first-level cache, where order does not matter. Up to `near_bytes` it fits the
// second, where prefetching gains only for a copy. From `streaming_bytes` a tensor fits none.
inline constexpr Index small_bytes = 32 << 10, near_bytes = 768 << 10, streaming_bytes = 16 << 20;

// With fewer tokens, a tensor with heads first does as well in the order of tokens first.
inline constexpr Index least_lockstep_tokens = 8;

ROPEKIT_INLINE bool streams(const Workload& work) {
  return work.tokens * work.heads * work.head_bytes >= streaming_bytes;
}

// A source and a destination fill the caches at half that size.
ROPEKIT_INLINE bool fills_memory(const Workload& work) {
  return work.copies && work.tokens * work.heads * work.head_bytes >= streaming_bytes / 2;
}

// Whether the order should suit memory, and not the caches. A copy with heads first has twice the streams.
ROPEKIT_INLINE bool walks_memory(const Workload& work) {
  return streams(work) || (fills_memory(work) && work.reads_heads_first && work.writes_heads_first);
}

// For a copy that `streams`, to a destination that allows it. Ordinary stores overlap with slow rounding, so such a
// format gains only by the direct route, and where enough heads share each row.
ROPEKIT_INLINE Streaming streaming_for(const Workload& work, const Tuning& tuning, bool may_go_directly) {
  // Streaming stores are slow to go from one head's memory to another's, so narrow heads are better off without them.
  // Wider ones are too, if they must both convert their elements and hold back part of a cache line.
  const Index least_bytes = work.widens && work.splits_lines ? 512 : 256;
  if (tuning.transposes_in_order && work.writes_heads_first && work.heads > 1 &&
      (work.reads_heads_first ? work.written_head_bytes < least_bytes || work.rounds_slowly
                              : work.written_head_bytes <= 128))
    return Streaming::No;
  if (may_go_directly && (!work.rounds_slowly || work.heads > 2)) return Streaming::Directly;
  const bool scatters = work.reads_heads_first && !work.writes_heads_first;
  return !work.rounds_slowly || scatters ? Streaming::FromStage : Streaming::No;
}

// How many heads to give a kernel that passes over them more than once. They and their destination must fit the
// first-level cache, and memory delivers a destination quickly only if it is filled nearly in order.
ROPEKIT_INLINE Index room_for_passes(const Workload& work) {
  return larger((fills_memory(work) ? 4096 : small_bytes / (work.copies ? 2 : 1)) / work.head_bytes, 1);
}

// The same plan with chunks of at most `room` heads.
ROPEKIT_INLINE Plan within_room(Plan plan, Index room) {
  if (plan.tokens * plan.heads <= room) return plan;
  plan.heads = smaller(plan.heads, room);
  plan.tokens = room / plan.heads;
  return plan;
}

// With heads first, a few heads go through many tokens in lockstep.
ROPEKIT_INLINE Plan lockstep_plan(const Workload& work, const Tuning::Walk& walk, Index bytes) {
  if (walk.many_streams) return {32, smaller(work.heads, 8), bytes > near_bytes ? 512 : 0};
  const Index heads = smaller(work.heads, smaller(larger(walk.lockstep_bytes / work.head_bytes, 2), 8));
  if (walks_memory(work)) {
    // Memory likes long stretches. A source with tokens first has them only if few tokens go at a time.
    const Index abreast =
        work.copies && work.writes_heads_first ? smaller(heads, work.head_bytes > 256 ? 2 : 4) : heads;
    // The streams share the distance ahead, since theirs may all fall in the same few sets of the cache.
    if (work.reads_heads_first) return {512, abreast, walk.prefetch_bytes / (work.copies ? 4 : heads)};
    return {8, abreast, walk.prefetch_bytes == 0 ? 0 : wrapping_product(8, work.token_bytes)};
  }
  // In cache it matters more that the rows are still in the first level when the next heads want them. Beyond the
  // second level each head is a stream, so narrow heads go in no greater number than those of 512 bytes.
  // Those streams are too short for the processor to get ahead of, so they are prefetched.
  const bool is_far = bytes > near_bytes;
  const Index abreast = is_far && work.reads_heads_first ? smaller(heads, walk.lockstep_bytes / 512) : heads;
  return {smaller(larger(small_bytes / 2 / (abreast * work.head_bytes), 8), 32), abreast,
          is_far ? walk.prefetch_bytes : 0};
}

// From heads first within the caches, for a processor that follows the heads by itself. A set of its first-level cache
// has eight lines, for the rows and for each head's source and destination. So heads that crowd it go a few at a time.
ROPEKIT_INLINE Plan following_plan(const Workload& work, Index bytes) {
  const bool is_near = bytes <= near_bytes;
  const Index ahead = is_near || work.is_brief ? 0 : 512;
  if (!work.writes_heads_first) return {32, smaller(work.heads, work.rounds_slowly ? 8 : 64), ahead};
  if (work.crowds_cache) {
    const Index few = smaller(work.heads, 4);
    if (work.copies) return {128, work.only_turns && !work.widens ? 2 : few, ahead};
    if (!work.only_turns || (is_near && !work.widens)) return {128, few, ahead};
    if (!work.widens && work.head_bytes < 512) return {128, few, 512};
  }
  if (is_near) return {128, smaller(work.heads, work.copies ? 16 : 8), 0};
  return {128, work.heads <= 8 ? work.heads : 6, ahead};
}

// From tokens first to heads first, for a processor that does best in the order of the source. Narrow heads go a few
// at a time, if they would crowd the cache or be written in stretches too short for memory.
ROPEKIT_INLINE Plan transposing_plan(const Workload& work, const Tuning& tuning, Streaming streaming, Index bytes) {
  const Index heads = smaller(work.heads, 64);
  if (streaming == Streaming::Directly) return {128, smaller(work.heads, most_held_lines), 2048};
  if (streaming == Streaming::FromStage) return {8, heads, wrapping_product(8, work.token_bytes)};
  if (streams(work)) {
    if (work.heads > 12 && work.head_bytes < 512)
      return work.rounds_slowly ? lockstep_plan(work, tuning.streaming, bytes) : Plan{64, 4, 512};
  } else if (work.crowds_cache && work.only_turns && !work.rounds_slowly) {
    if (!work.widens && work.head_bytes < 512) return {32, smaller(heads, 6), 0};
    if (work.head_bytes <= 128) return {8, smaller(heads, 8), 512};
  }
  return {32, heads, tuning.cached.prefetch_bytes};
}

ROPEKIT_INLINE Plan plan_for(const Workload& work, const Tuning& tuning, Streaming streaming = Streaming::No) {
  const Index bytes = work.tokens * work.heads * work.head_bytes * (work.copies ? 2 : 1);
  const Tuning::Walk& walk = walks_memory(work) ? tuning.streaming : tuning.cached;
  // Narrow vectors are slower than the second-level cache, so there prefetching only adds to their work. In a simple
  // copy, AVX2's count as narrow.
  const bool outruns_cache = tuning.vector_bytes > (work.is_simple ? 32 : 16);
  const bool prefetches = bytes > (work.copies && work.heads > 1 && outruns_cache ? small_bytes : near_bytes);
  if ((!work.reads_heads_first && !work.writes_heads_first) || work.heads == 1 || bytes <= small_bytes)
    return {work.tokens, work.heads, prefetches ? walk.prefetch_bytes : 0};
  if (work.copies && !work.reads_heads_first && tuning.transposes_in_order)
    return transposing_plan(work, tuning, streaming, bytes);
  if (tuning.follows_heads && work.reads_heads_first) {
    // Two wide heads, as lockstep would take, have too little to share each row.
    if (work.is_simple && walks_memory(work) && work.head_bytes >= 512) return {512, smaller(work.heads, 4), 1024};
    if (!walks_memory(work)) return following_plan(work, bytes);
  }
  return lockstep_plan(work, walk, bytes);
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
