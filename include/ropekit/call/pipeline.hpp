// One operand's way through the kernel, a chunk at a time:
//
//   source -> [unpack] -> [norm] -> rotate, and carry the other elements over -> [pack] -> destination
//
// The steps in brackets leave their result in the stage, which stays in the first-level cache. Without them the
// rotation reads the source and writes the destination. The usual norm only measures, and the rotation applies it.
// A destination too large for the caches is left to streamer.hpp.
#pragma once

#include "../kernel/blocks.hpp"
#include "../kernel/norm.hpp"
#include "operand.hpp"
#include "scratch.hpp"
#include "streamer.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <RopeKind Kind, class Rows, class Operand>
struct Pipeline {
  using Real = typename Rows::Real;
  using From = typename Operand::From;
  using To = typename Operand::To;
  // What the norm reads, and what the rotation reads and writes.
  using Unpacked = std::conditional_t<Operand::unpacks, Real, From>;
  using Input = std::conditional_t<Operand::normed, Real, Unpacked>;
  using Output = std::conditional_t<Operand::packs, Real, To>;
  static constexpr Index most_staged_heads = 64, widest_folded = 256;
  static constexpr bool may_fold_norm = Operand::normed && std::is_same_v<Real, float>;
  static constexpr Real weight_offset = std::is_same_v<decltype(Operand::norm), GemmaRmsNorm> ? 1 : 0;
  // Room for the weights of a folded norm, as floats.
  using WeightRoom = float[may_fold_norm && !Operand::across_heads ? widest_folded : 1];
  static constexpr bool may_stream = can_stream && !Operand::in_place && !Operand::stages && !Operand::paged;

  const Operand& operand;
  const Rows& rows;
  const Geometry& geometry;
  Direction direction;
  Scratch scratch{};
  Plan plan{1, 1, 0};
  // Set where the rotation applies the norm as it goes, which is quicker than a step of its own.
  const Byte* folded_weights = nullptr;
  Streaming streaming = Streaming::No;

  // Comes before a plan or a turn.
  ROPEKIT_INLINE void fold_norm([[maybe_unused]] WeightRoom& room) {
    if constexpr (may_fold_norm) {
      const auto& source = operand.source;
      // Nothing may need carrying over, and the span must fill the widest vector.
      if (2 * geometry.pairs == source.head_dim && source.head_dim >= 32 && source.head_dim <= widest_folded &&
          !rows.per_element()) {
        const Weights& weights = operand.norm.weight;
        if constexpr (Operand::across_heads) {  // Its weights are too many to convert.
          if (weights.type == Weights::Type::Float) folded_weights = static_cast<const Byte*>(weights.data);
        } else {
          folded_weights = weights_as_floats(geometry.path, weights, source.head_dim, weight_offset, room);
        }
      }
    }
  }

  ROPEKIT_INLINE void make_plan(const Tuning& tuning, Index heads) {
    const auto& source = operand.source;
    Workload work{source.batch * source.seq, heads, source.head_dim * size_of<Real>, 0, false, false,
                  !Operand::in_place};
    work.widens = sizeof(From) < sizeof(Real);
    work.is_simple = std::is_same_v<From, To> && source.head_dim == 2 * geometry.pairs;
    work.is_brief = source.head_dim == 2 * geometry.pairs && source.head_dim * size_of<Real> <= 768;
    work.only_turns = work.is_simple && !Operand::stages;
    if constexpr (!Operand::custom_source) {
      work.head_bytes = bytes_in<From>(source.head_dim);
      work.token_bytes = bytes_in<From>(source.seq_stride);
      work.reads_heads_first = has_heads_first(source);
    }
    if constexpr (!Operand::custom_destination && !Operand::paged) {
      work.writes_heads_first = has_heads_first(operand.written());
      work.written_head_bytes = bytes_in<To>(source.head_dim);
      work.rounds_slowly = is_one_of<To, bfloat16, float8_e4m3> && tuning.vector_bytes < widest_vector;
      work.crowds_cache = bytes_in<To>(operand.written().head_stride) % 2048 == 0;
      work.splits_lines = into_line(bytes_of(operand.written().data)) != 0;
    }
    if constexpr (may_stream) streaming = Streamer<Pipeline>::choose(*this, work, tuning);
    plan = plan_for(work, tuning, streaming);
    if constexpr (Operand::stages) {
      plan = within_room(plan, staged_heads(Operand::across_heads ? source.heads : source.seq * heads));
    } else if (streaming == Streaming::No && takes_passes(tuning)) {
      plan = within_room(plan, room_for_passes(work));
    }
  }

  // `whole` has the run's tokens.
  ROPEKIT_INLINE void turn(const Run& run, const Chunk& whole) const {
    if (Rows::has_padding && run.cos == nullptr && (Operand::in_place || Operand::paged)) return;
    if constexpr (may_stream) {
      if (ROPEKIT_UNLIKELY(streaming != Streaming::No)) return Streamer<Pipeline>::turn(*this, run, whole);
    }
    for_each_stretch(whole, [&](const Chunk& from, Index to_batch, Index to_token) ROPEKIT_LAMBDA {
      Real shared_factor = 0;
      for_each_chunk(from, plan, [&](const Chunk& chunk) ROPEKIT_LAMBDA {
        const Chunk to{to_batch, to_token + chunk.token - from.token, chunk.tokens, chunk.head, chunk.heads};
        if constexpr (Operand::stages) {
          turn_staged(run.from_token(chunk.token - whole.token), chunk, to, shared_factor);
        } else {
          turn_directly(run.from_token(chunk.token - whole.token), chunk, to);
        }
      });
    });
  }

  // The same for a chunk that is too small to need a plan. With a stage, it has one token.
  ROPEKIT_INLINE void turn_at_once(const Run& run, const Chunk& chunk) const {
    if (Rows::has_padding && run.cos == nullptr && (Operand::in_place || Operand::paged)) return;
    for_each_stretch(chunk, [&](const Chunk& from, Index to_batch, Index to_token) ROPEKIT_LAMBDA {
      if constexpr (Operand::stages) {
        Real shared_factor = 0;
        for_each_chunk({from.batch, from.token, 1, from.head, from.heads}, {1, staged_heads(from.heads), 0},
                       [&](const Chunk& own) ROPEKIT_LAMBDA {
                         turn_staged(run, own, {to_batch, to_token, 1, own.head, own.heads}, shared_factor);
                       });
      } else {
        turn_directly(run.from_token(from.token - chunk.token), from,
                      {to_batch, to_token, from.tokens, chunk.head, chunk.heads});
      }
    });
  }

  // Follows the last `turn`.
  ROPEKIT_INLINE void finish() const {
    if constexpr (may_stream) {
      if (streaming != Streaming::No) finish_streaming();
    }
  }

  ROPEKIT_INLINE bool carries() const {
    return (!Operand::in_place || operand.scale() != 1) && operand.source.head_dim != 2 * geometry.pairs;
  }

  ROPEKIT_INLINE Turner<Kind, Real, Rows::may_be_per_element> turner() const {
    return {geometry, gain_of(rows, direction), operand.scale(), direction != Direction::Forward, rows.per_element()};
  }

 private:
  friend struct Streamer<Pipeline>;
  static constexpr bool has_padding = Rows::has_padding;

  ROPEKIT_INLINE bool takes_passes(const Tuning& tuning) const {
    if (carries()) return Operand::in_place || !turner().template carries_as_it_turns<From, To>(plan.prefetch_bytes);
    return !takes_one_pass(geometry.pairs * size_of<Real>, tuning);
  }

  // How many of `wanted` heads one chunk may have.
  ROPEKIT_INLINE Index staged_heads(Index wanted) const {
    const bool needs_no_stage = folded_weights != nullptr && !Operand::unpacks && !Operand::packs && !Rows::has_padding;
    if (needs_no_stage) return wanted;
    const Index room = scratch.stage_bytes;
    const Index head_bytes = operand.source.head_dim * size_of<Real>, heads = smaller(wanted, most_staged_heads);
    return heads * head_bytes <= room ? heads : room / head_bytes;
  }

  template <class T>
  ROPEKIT_INLINE static bool has_heads_first(const View<T>& view) {
    return !Operand::across_heads && view.seq >= least_lockstep_tokens &&
           magnitude(view.seq_stride) < magnitude(view.head_stride);
  }

  // Calls `visit(chunk, batch, token)` on tokens that stay neighbours in the destination, with where the first goes.
  template <class Visit>
  ROPEKIT_INLINE void for_each_stretch(const Chunk& whole, const Visit& visit) const {
    if constexpr (Operand::paged) {
      const auto* slots = operand.paging.list.data + whole.batch * operand.source.seq + whole.token;
      const Index block = operand.destination.seq;
      for (Index done = 0, tokens = 1; done < whole.tokens; done += std::exchange(tokens, 1)) {
        const auto slot = static_cast<Index>(slots[done]);
        if (slot < 0) continue;
        tokens = stretch_length<1>(slots + done, smaller(whole.tokens - done, block - slot % block));
        visit(Chunk{whole.batch, whole.token + done, tokens, whole.head, whole.heads}, slot / block, slot % block);
      }
    } else {
      visit(whole, whole.batch, whole.token);
    }
  }

  ROPEKIT_INLINE void turn_directly(const Run& run, const Chunk& from, const Chunk& to) const {
    const Index head_dim = operand.source.head_dim;
    turn_heads(run, heads_in(operand.source, from).readable(), heads_in(operand.written(), to),
               {from.tokens, from.heads}, geometry.offset_in(head_dim), head_dim, plan.prefetch_bytes);
  }

  // Padding is only carried over.
  ROPEKIT_INLINE void turn_heads(const Run& run, const Heads<const Byte*>& from, const Heads<Byte*>& to,
                                 HeadCount count, Index offset, Index length, Index prefetch_bytes) const {
    if constexpr (Rows::has_padding) {
      if (run.cos == nullptr) return carry<Input, Output>(geometry.path, from, to, count, 0, length, 1);
    }
    if constexpr (Operand::stages || !Operand::in_place || Operand::scaled) {
      turner().template turn_and_carry<Input, Output>(run, from, to, count, offset, length, prefetch_bytes);
    } else {
      turner().template turn<Input, Output>(run, from + bytes_in<Input>(offset), to + bytes_in<Output>(offset), count,
                                            prefetch_bytes);
    }
  }

  // `shared_factor` keeps a token's norm across heads from its first chunk to its last.
  void turn_staged(const Run& run, const Chunk& from, const Chunk& to, [[maybe_unused]] Real& shared_factor) const {
    const HeadCount count{from.tokens, from.heads};
    const bool padding = Rows::has_padding && run.cos == nullptr;
    const Index head_dim = operand.source.head_dim, offset = geometry.offset_in(head_dim);
    Index first = 0, end = head_dim;
    if constexpr (std::is_same_v<From, To> && !Operand::custom_source) {
      // What does not change keeps its bytes, a whole block at a time.
      if (padding || (!Operand::normed && operand.scale() == 1)) {
        first = padding ? 0 : offset / block_of<From> * block_of<From>;
        end = padding ? 0 : (offset + 2 * geometry.pairs + block_of<From> - 1) / block_of<From> * block_of<From>;
        const auto in = heads_in(operand.source, from).readable();
        if (first > 0) carry<From, To>(geometry.path, in, heads_in(operand.written(), to), count, 0, first, 1);
        if (end < head_dim)
          carry<From, To>(geometry.path, in, heads_in(operand.written(), to), count, end, head_dim, 1);
        if (padding) return;
      }
    }
    const Index length = end - first;
    const Heads<Byte*> staged = stage_for(count, length);

    if constexpr (block_of<From> > 1 && Operand::packs && !Operand::normed) {
      if (!padding && length == 2 * geometry.pairs && turner().template reads_blocks<From>()) {
        turner().template turn_blocks<From>(run, heads_in(operand.source, from).readable() + bytes_in<From>(first),
                                            staged, count, plan.prefetch_bytes);
        return pack(to, first, length);
      }
    }
    if constexpr (Operand::across_heads) {
      if (from.head == 0 && !padding) shared_factor = factor_across_heads(from);
    }
    Heads<const Byte*> in = unpack(from, first, length);
    if constexpr (may_fold_norm) {
      if (folded_weights != nullptr && !padding) {
        if constexpr (Operand::packs) {
          turn_and_norm(run, in, staged, from, shared_factor);
          return pack(to, first, length);
        } else {
          return turn_and_norm(run, in, heads_in(operand.written(), to), from, shared_factor);
        }
      }
    }
    if constexpr (Operand::normed) {
      if (padding) {
        carry<Unpacked, Real>(geometry.path, in, staged, count, 0, length, 1);
      } else {
        norm(in.readable(), from, shared_factor);
      }
      in = staged.readable();
    }
    if constexpr (Operand::packs) {
      turn_heads(run, in, staged, count, offset - first, length,
                 Operand::normed || Operand::unpacks ? 0 : plan.prefetch_bytes);
      pack(to, first, length);
    } else {
      turn_heads(run, in, heads_in(operand.written(), to), count, offset, length, 0);
    }
  }

  ROPEKIT_INLINE Heads<Byte*> stage_for(HeadCount count, Index length) const {
    return {scratch.stage, length * size_of<Real>, count.heads * length * size_of<Real>};
  }

  // Calls `visit(batch, head, token, values)`, the caller's own load or store, on each head in the stage.
  template <class Visit>
  ROPEKIT_INLINE void for_each_staged_head(const Chunk& chunk, const Visit& visit) const {
    Real* values = reinterpret_cast<Real*>(scratch.stage);
    for_each_head({chunk.tokens, chunk.heads}, [&](Index token, Index head) ROPEKIT_LAMBDA {
      visit(chunk.batch, chunk.head + head, chunk.token + token,
            std::exchange(values, values + operand.source.head_dim));
    });
  }

  // Returns where `length` elements of each head, from `first`, can be read as `Unpacked`.
  ROPEKIT_INLINE Heads<const Byte*> unpack(const Chunk& chunk, [[maybe_unused]] Index first, Index length) const {
    const HeadCount count{chunk.tokens, chunk.heads};
    if constexpr (Operand::custom_source) {
      for_each_staged_head(chunk, operand.source.load);
    } else if constexpr (Operand::unpacks) {
      const Heads<const Byte*> from = heads_in(operand.source, chunk).readable() + bytes_in<From>(first);
      run_job<Unpack<From>>(geometry.path, &from, count, length / block_of<From>, plan.prefetch_bytes, scratch.stage);
    } else {
      return heads_in(operand.source, chunk).readable();
    }
    return stage_for(count, length).readable();
  }

  ROPEKIT_INLINE void pack(const Chunk& chunk, [[maybe_unused]] Index first, [[maybe_unused]] Index length) const {
    if constexpr (Operand::custom_destination) {
      for_each_staged_head(chunk, operand.destination.store);
    } else {
      const Heads<Byte*> to = heads_in(operand.written(), chunk) + bytes_in<To>(first);
      run_job<Pack<To>>(geometry.path, scratch.stage, &to, HeadCount{chunk.tokens, chunk.heads}, length / block_of<To>);
    }
  }

  // 1 / rms of all the heads of the chunk's one token. It may use the stage, so it comes before the chunk is unpacked.
  Real factor_across_heads(const Chunk& token) const {
    const Index head_dim = operand.source.head_dim, heads = operand.source.heads;
    double total = 0;
    for_each_chunk({token.batch, token.token, 1, 0, heads}, {1, Operand::unpacks ? staged_heads(heads) : heads, 0},
                   [&](const Chunk& chunk) {
                     const Heads<const Byte*> in = unpack(chunk, 0, head_dim);
                     run_job<MeasureAll<Unpacked>>(geometry.path, &in, chunk.heads, head_dim, &total);
                   });
    const auto width = static_cast<double>(heads * head_dim);
    return static_cast<Real>(std::sqrt(width / (total + rounded(width * operand.norm.epsilon))));
  }

  ROPEKIT_INLINE void measure(const Heads<const Byte*>& in, HeadCount count, Real* factors) const {
    const auto epsilon = static_cast<Real>(operand.norm.epsilon) * static_cast<Real>(operand.source.head_dim);
    run_job<MeasureEach<Unpacked>>(geometry.path, &in, count, operand.source.head_dim, rounded(epsilon), factors);
  }

  ROPEKIT_INLINE void turn_and_norm(const Run& run, const Heads<const Byte*>& in, const Heads<Byte*>& out,
                                    const Chunk& chunk, [[maybe_unused]] const Real& shared_factor) const {
    const HeadCount count{chunk.tokens, chunk.heads};
    const Index head_dim = operand.source.head_dim;
    // The loop prefetches the heads that will be measured next.
    const bool prefetches = !Operand::unpacks && plan.prefetch_bytes != 0;
    if constexpr (Operand::across_heads) {
      turner().template turn_normed<Unpacked, Output, RowForm::NormedAcross>(
          run, in, out, count, {1, count.heads, prefetches ? in.token_stride : 0},
          folded_weights + chunk.head * head_dim * size_of<Real>,
          [&](const auto&... /*heads*/) ROPEKIT_LAMBDA { return &shared_factor; });
    } else {
      // Few enough for them, the next ones and their destination to stay in the first-level cache.
      const Index room = !prefetches ? most_staged_heads : (head_dim <= 64 ? 32 : (head_dim <= 128 ? 16 : 8));
      Plan piece = within_room({count.tokens, count.heads, 0}, room);
      if (prefetches) piece.prefetch_bytes = piece.tokens * piece.heads * bytes_in<Unpacked>(head_dim);
      Real factors[most_staged_heads];
      turner().template turn_normed<Unpacked, Output, RowForm::Normed>(
          run, in, out, count, piece, folded_weights,
          [&](const Heads<const Byte*>& heads, HeadCount own) ROPEKIT_LAMBDA {
            measure(heads, own, factors);
            return &factors[0];
          });
    }
  }

  // Writes the chunk's normed heads to the stage.
  ROPEKIT_INLINE void norm(const Heads<const Byte*>& in, const Chunk& chunk,
                           [[maybe_unused]] Real shared_factor) const {
    const HeadCount count{chunk.tokens, chunk.heads};
    const Index head_dim = operand.source.head_dim;
    const Weights& weights = operand.norm.weight;
    const Index next = Operand::across_heads ? in.token_stride : larger(plan.prefetch_bytes, scratch.stage_bytes);
    Real factors[most_staged_heads];
    Weighting<Real> by{factors, static_cast<const Byte*>(weights.data), 0, weight_offset,
                       Operand::unpacks || plan.prefetch_bytes == 0 ? 0 : next};
    if constexpr (Operand::across_heads) {
      factors[0] = shared_factor;
      by.weights_stride = head_dim * weight_bytes(weights);
      by.weights += chunk.head * by.weights_stride;
      if (in.head_stride == bytes_in<Unpacked>(head_dim))  // Heads that lie side by side are one long head.
        return weigh<Unpacked>(geometry.path, weights.type, in, {1, 1}, chunk.heads * head_dim, by, scratch.stage);
      for (Index head = 1; head < chunk.heads; ++head) factors[head] = shared_factor;
    } else {
      measure(in, count, factors);
    }
    weigh<Unpacked>(geometry.path, weights.type, in, count, head_dim, by, scratch.stage);
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
