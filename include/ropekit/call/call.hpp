// A call with its arguments bound. It checks them all, then takes its tokens a run at a time and sends each operand
// down its pipeline.
#pragma once

#include "checks.hpp"
#include "pipeline.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// `Rows` is a TokenRows or a ConvertedRows. `K` is None for a single tensor; its heads are numbered after those of `Q`.
template <RopeKind Kind, class Rows, class Q, class K>
struct Call {
  static constexpr bool has_k = !std::is_same_v<K, None>;
  using Last = std::conditional_t<has_k, K, Q>;
  static constexpr bool stages = Q::stages || Last::stages;
  // Whether a small call may need no scratch space, and so can go straight to the kernel.
  static constexpr bool has_shortcut = Rows::may_look_up && !stages;
  // Tokens in one run of unrelated positions. A stage leaves less of the stack for them.
  static constexpr Index most_listed = stages ? 16 : 64;
  using ListRoom = RowStart[Rows::may_list ? most_listed : 1];

  const Geometry& geometry;
  Rows rows;
  Q q;
  K k;
  Direction direction;
  Part part;

  template <class Report>
  ROPEKIT_INLINE bool check(Report& report) {
    if (!check_part(report, part) || !check_alive(report, geometry) || !check_direction<Rows>(report, direction) ||
        !check_operand(report, has_k ? "Q" : "the view", q, geometry)) {
      return false;
    }
    if constexpr (has_k) {
      if (!check_operand(report, "K", k, geometry) || !check_together(report, q, k)) return false;
    }
    if (is_idle()) return true;
    // What the call reads as it goes must not change under it.
    const auto unwritten = [&](const char* name, const Footprint& array) ROPEKIT_LAMBDA {
      constexpr const char* memory = "the memory being written";
      return (is_empty(q.source) || check_outside(report, name, array, memory, q.written())) &&
             (!has_k || is_empty(last().source) || check_outside(report, name, array, memory, last().written()));
    };
    return rows.check(report, q.source.batch, q.source.seq) && rows.all_arrays(unwritten) && all_arrays(q, unwritten) &&
           (!has_k || all_arrays(last(), unwritten));
  }

  // Not inlined, so that the stack that its messages need is free again when the work starts.
  ROPEKIT_NOINLINE bool check_fully(Status& status) { return check(status); }

  ROPEKIT_NOINLINE void require_valid() {
    if (Status status; !check_fully(status)) fail(status.message());
  }

  // A decode step takes a few nanoseconds, so its checks and its lookup are inlined, where they know that there is one
  // token. Everything else gets a copy of the call and of what `into` made, which lets the originals stay in registers.
  ROPEKIT_INLINE void check_and_run() {
    if (Glance glance; ROPEKIT_LIKELY(q.source.seq == 1 && is_one_item() && check(glance)))
      return turn_token<true>([](const Call& call) ROPEKIT_LAMBDA { return Chunk{0, 0, 1, 0, call.heads()}; });
    const auto& destination = copy_if_view(q.destination);
    Call call = copy(destination);
    if constexpr (has_shortcut && Rows::may_all_lie_ready) {
      if (q.source.seq <= most_listed && direction == Direction::Forward && part.index == 0 && part.count == 1)
        return call.template check_and_run_short<true>();
    }
    call.check_and_walk();
  }

  // Runs one head of a call that has been checked.
  ROPEKIT_NOINLINE void run_head(Index batch, Index head, Index token) const {
    if (Glance glance; ROPEKIT_UNLIKELY(!check_alive(glance, geometry))) require_alive();
    turn_token<false>([=](const Call& /*call*/) ROPEKIT_LAMBDA { return Chunk{batch, token, 1, head, 1}; });
  }

  // Runs this part's share of a call that has been checked.
  ROPEKIT_INLINE void run_share() const {
    if (is_idle()) return;
    with_scratch<Rows, stages>(geometry, [&](const Scratch& scratch) {
      ListRoom list;
      with_pipelines(scratch, [&](auto& for_q, auto& for_k) ROPEKIT_LAMBDA {
        const Tuning tuning = tuning_for(geometry.path);
        if (q.source.heads > 0) for_q.make_plan(tuning, heads_of_q());
        if (has_k && last().source.heads > 0) for_k.make_plan(tuning, last().source.heads);
        const auto turn = [&](Chunk chunk) ROPEKIT_LAMBDA {
          for (const Index end = chunk.token + chunk.tokens; chunk.token < end; chunk.token += chunk.tokens) {
            const Run first = rows.run(chunk.batch, chunk.token, q.source.seq, end - chunk.token, scratch.rows);
            const Run run = lengthened(first, chunk.batch, chunk.token, end - chunk.token, list);
            chunk.tokens = run.tokens;
            for_each_operand(chunk, for_q, for_k,
                             [&](const auto& pipeline, const Chunk& own) ROPEKIT_LAMBDA { pipeline.turn(run, own); });
          }
        };
        for_each_chunk_of_share(q.source.batch, q.source.seq, heads(), part, Q::across_heads || Last::across_heads,
                                turn);
        for_q.finish();
        for_k.finish();
      });
    });
  }

 private:
  ROPEKIT_INLINE bool is_one_item() const { return q.source.batch == 1 && q.source.heads > 0 && part.count == 1; }

  // Order does not matter in a batch item that fits the first-level cache, nor among a few tokens in the second.
  ROPEKIT_INLINE bool needs_no_plan() const {
    const Index head_bytes = geometry.head_dim * size_of<typename Rows::Real> * (Q::in_place ? 1 : 2);
    // Heads first needs a plan sooner, since its heads soon lie far enough apart to crowd the cache.
    const Index few = q.source.head_stride > q.source.seq_stride ? least_lockstep_tokens - 1 : few_tokens;
    const std::uint64_t bytes = magnitude(wrapping_product(wrapping_product(q.source.seq, heads()), head_bytes));
    return bytes <= small_bytes || (q.source.batch == 1 && q.source.seq <= few && bytes <= close_bytes);
  }

  // For a forward call that has no parts. Much of a short call's time goes in reaching the loop, and more so when an
  // engine's weights have just emptied the caches. So where its tokens make one run, the code is short and straight.
  // It starts with `Unbroken`, the guess that the positions count evenly, and starts again without if they do not.
  template <bool Unbroken>
  ROPEKIT_NOINLINE void check_and_run_short() {
    const Index seq = q.source.seq;
    if (ROPEKIT_UNLIKELY(seq < 2 || seq > most_listed || q.source.batch != 1 || !rows.all_lie_ready()))
      return check_and_walk();
    if constexpr (Unbroken && Rows::may_list) {
      if (!rows.counts_evenly(seq)) return check_and_run_short<false>();
    }
    Call call{geometry, {rows.source, rows.positions, Unbroken}, q, k, Direction::Forward, {0, 1}};
    if (Glance glance; !call.is_one_item() || !call.check(glance)) return check_and_walk_instead();
    Run run = call.rows.look_up(0, 0, seq, Unbroken ? seq : 1);
    [[maybe_unused]] ListRoom list;
    if constexpr (!Unbroken) {
      if (!Rows::has_padding || run.cos != nullptr) run = call.rows.list(run, 0, 0, seq, seq, list);
    }
    if (ROPEKIT_LIKELY(run.tokens == seq && call.needs_no_plan()))
      return call.take_shortcut(run, {0, 0, seq, 0, heads()});
    rows.unbroken = Unbroken;
    walk();
  }

  // Being cold, it tells the compiler that each check which leads here will pass.
  ROPEKIT_COLD void check_and_walk_instead() { check_and_walk(); }

  ROPEKIT_NOINLINE void check_and_walk() {
    if (Glance glance; !check(glance)) require_valid();
    walk();
  }
  ROPEKIT_NOINLINE void walk() const {
    if (is_idle()) return;
    if constexpr (has_shortcut && Rows::may_all_lie_ready) {
      if (part.count == 1 && needs_no_plan() && rows.all_lie_ready()) return take_shortcuts();
    }
    walk_share();
  }
  ROPEKIT_NOINLINE void walk_share() const { run_share(); }

  ROPEKIT_COLD void require_alive() const {
    if (Status status; !check_alive(status, geometry)) fail(status.message());
  }

  // Unrelated positions would go a token at a time, which costs a call for each and, with heads first, leaps through
  // memory. So their rows are listed.
  ROPEKIT_INLINE Run lengthened(const Run& run, Index batch, Index token, Index most, ListRoom& room) const {
    if constexpr (Rows::may_list) {
      if (run.tokens < smaller(most, few_tokens) && run.cos != nullptr && rows.all_lie_ready())
        return rows.list(run, batch, token, q.source.seq, smaller(most, most_listed), room);
    }
    return run.from_token(0);
  }

  // A member at a time. GCC 16 copies a whole call through memory, and then waits for its own stores.
  template <class Destination>
  ROPEKIT_INLINE Call copy(const Destination& of_q) const {
    return {geometry, rows, copy_of(q, of_q), copy_of(k), direction, part};
  }

  // One token needs no plan. `chunk_of(call)` says which, as a function so that its constants reach the scratch frame.
  // With `Copies`, that frame gets a copy of the call. A prepared call is not copied, as it holds the caller's
  // functions.
  template <bool Copies, class ChunkOf>
  ROPEKIT_INLINE void turn_token(ChunkOf chunk_of) const {
    if constexpr (has_shortcut) {
      const Chunk chunk = chunk_of(*this);
      const Run run = rows.look_up(chunk.batch, chunk.token, q.source.seq, 1);
      if (Rows::scratch_rows == 0 || run.tokens != 0) return take_shortcut(run, chunk);
    }
    if constexpr (Rows::scratch_rows > 0 || stages) {
      if constexpr (Copies) {
        copy(q.destination).turn_in_scratch(chunk_of);
      } else {
        turn_in_scratch(chunk_of);
      }
    }
  }

  template <class ChunkOf>
  ROPEKIT_INLINE void turn_in_scratch(ChunkOf chunk_of) const {
    with_scratch<Rows, stages>(geometry, [this, chunk_of](const Scratch& scratch) ROPEKIT_LAMBDA {
      const Chunk chunk = chunk_of(*this);
      turn_at_once(rows.run(chunk.batch, chunk.token, q.source.seq, 1, scratch.rows), chunk, scratch);
    });
  }

  // A whole call, all of whose rows lie ready.
  ROPEKIT_INLINE void take_shortcuts() const {
    const Index seq = q.source.seq, width = heads();
    ListRoom list;
    for (Index batch = 0; batch < q.source.batch; ++batch) {
      for (Index token = 0; token < seq;) {
        const Run run = lengthened(rows.look_up(batch, token, seq, seq - token), batch, token, seq - token, list);
        take_shortcut(run, {batch, token, run.tokens, 0, width});
        token += run.tokens;
      }
    }
  }

  // Does a run whose rows lie ready, with no plan and no scratch space.
  ROPEKIT_INLINE void take_shortcut(const Run& run, const Chunk& chunk) const {
    // From cold caches, the pages of evenly spaced rows are then found while the loop's code is on its way.
    prefetch<1>(run.cos, 0);
    if constexpr (Rows::is_rotation) prefetch<1>(run.coarse, 0);
    turn_at_once(run, chunk, {});
  }

  ROPEKIT_INLINE void turn_at_once(const Run& run, const Chunk& chunk, const Scratch& scratch) const {
    with_pipelines(scratch, [&](const auto& for_q, const auto& for_k) ROPEKIT_LAMBDA {
      for_each_operand(chunk, for_q, for_k,
                       [&](const auto& pipeline, const Chunk& own) ROPEKIT_LAMBDA { pipeline.turn_at_once(run, own); });
    });
  }

  // Calls `use(for_q, for_k)`.
  template <class Use>
  ROPEKIT_INLINE void with_pipelines(const Scratch& scratch, const Use& use) const {
    Pipeline<Kind, Rows, Q> for_q{q, rows, geometry, direction, scratch};
    Pipeline<Kind, Rows, Last> for_k{last(), rows, geometry, direction, scratch};
    typename decltype(for_q)::WeightRoom q_weights;
    typename decltype(for_k)::WeightRoom k_weights;
    if (q.source.heads > 0) for_q.fold_norm(q_weights);
    if (has_k && last().source.heads > 0) for_k.fold_norm(k_weights);
    use(for_q, for_k);
  }

  // Calls `visit(pipeline, chunk)` with Q's heads of a chunk, and then with K's.
  template <class ForQ, class ForK, class Visit>
  ROPEKIT_INLINE void for_each_operand(const Chunk& chunk, const ForQ& for_q, [[maybe_unused]] const ForK& for_k,
                                       const Visit& visit) const {
    if constexpr (has_k) {
      const Index in_q = larger(smaller(heads_of_q() - chunk.head, chunk.heads), 0);
      if (in_q > 0) visit(for_q, {chunk.batch, chunk.token, chunk.tokens, chunk.head, in_q});
      if (in_q < chunk.heads) {
        visit(for_k, {chunk.batch, chunk.token, chunk.tokens, chunk.head + in_q - q.source.heads, chunk.heads - in_q});
      }
    } else {
      visit(for_q, chunk);
    }
  }

  // Where K's heads continue Q's in one buffer and get the same treatment, they count as Q's: one sweep is quicker.
  ROPEKIT_INLINE Index heads_of_q() const {
    if constexpr (std::is_same_v<Q, K> && Q::in_place && !Q::stages) {
      const auto &a = q.source, &b = k.source;
      const auto distance = reinterpret_cast<std::uintptr_t>(b.data) - reinterpret_cast<std::uintptr_t>(a.data);
      if (distance ==
              static_cast<std::uintptr_t>(bytes_in<typename Q::From>(wrapping_product(a.heads, a.head_stride))) &&
          a.heads > 0 && a.head_stride == b.head_stride && a.seq_stride == b.seq_stride &&
          a.batch_stride == b.batch_stride && a.head_dim == b.head_dim && q.scale() == k.scale()) {
        return heads();
      }
    }
    return q.source.heads;
  }

  ROPEKIT_INLINE const Last& last() const {
    if constexpr (has_k) {
      return k;
    } else {
      return q;
    }
  }
  ROPEKIT_INLINE Index heads() const { return q.source.heads + (has_k ? last().source.heads : 0); }
  ROPEKIT_INLINE bool is_idle() const { return q.source.batch == 0 || q.source.seq == 0 || heads() == 0; }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
