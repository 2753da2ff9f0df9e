// The ways into the rotation loop: a table of them by path and span, and covering any span with passes.
#pragma once

#include "blocks.hpp"
#include "loop.hpp"
#include "order.hpp"
#include "padded.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// The loop for one token of a whole span. All that it needs arrives in registers, which shows in the time of a
// decode step. `stride` counts elements, on both sides.
template <class From, class To, RopeKind Kind, Index Steps>
struct RotateToken {
  template <class L, class Real = RealOf<From>>
  ROPEKIT_INLINE static void run(const Byte* from, Byte* to, Index heads, Index stride, const Byte* cos,
                                 const Byte* coarse, Real cos_scale, Real sin_scale) {
    Rotation<Real> job{};
    job.from = {from, bytes_in<From>(stride), 0};
    job.to = {to, bytes_in<To>(stride), 0};
    job.count = {1, heads};
    job.span_pairs = Steps * lanes_of<L, Real>;
    const RowStart start{cos, coarse};
    job.starts = &start;
    job.scales = {cos_scale, sin_scale, !is_one(cos_scale) || !is_one(sin_scale)};
    RotationLoop<L, From, To, Kind, RowForm::PerPair, Steps, Fit::OneToken>::run(&job, 0);
  }
};

// The one pass of `Fit::Carrying`. Its steps divide `carrying_pairs` on every layer.
template <class From, class To, RopeKind Kind>
struct RotateAndCarry {
  template <class L, class Real = RealOf<From>>
  ROPEKIT_INLINE static void run(const Rotation<RealOf<From>>* job) {
    constexpr Index steps = smaller(carrying_pairs / lanes_of<L, Real>, 4);
    RotationLoop<L, From, To, Kind, RowForm::PerPair, steps, Fit::Carrying>::run(job, 0);
  }
};

// The one pass of `Fit::Streaming` or `Fit::Holding`, on the layers that have them.
template <class From, class To, RopeKind Kind, Fit Fits>
struct RotateAndStream {
  template <class L>
  ROPEKIT_INLINE static void run([[maybe_unused]] const Rotation<RealOf<From>>* job) {
    if constexpr (L::tuning.streams_as_it_turns)
      RotationLoop<L, From, To, Kind, RowForm::PerPair, L::tuning.repeated_steps, Fits>::run(job, 0);
  }
};

// Reads a block format and writes floats, in passes of as many pairs as a block has elements.
template <class From, RopeKind Kind>
struct RotateBlocks {
  template <class L>
  ROPEKIT_INLINE static void run(const Rotation<float>* job) {
    using Loop = RotationLoop<L, From, float, Kind, RowForm::PerPair, block_of<From> / lanes_of<L, float>, Fit::InLine>;
    for (Index first = 0; first < job->pairs; first += block_of<From>) Loop::run(job, first);
  }
};

template <class Real>
using TokenLoop = void(const Byte* from, Byte* to, Index heads, Index stride, const Byte* cos, const Byte* coarse,
                       Real cos_scale, Real sin_scale);

// The loops of one path for one span.
template <class Real>
struct Loops {
  Pass<Real>* any;
  // These need rows whose `to_sin` is `half_row_bytes`.
  Pass<Real>* with_coarse;
  TokenLoop<Real>* token;  // Null for most spans.

  ROPEKIT_INLINE Pass<Real>* for_run(const Run& run) const { return run.coarse != nullptr ? with_coarse : any; }
};

// Spans of 32, 64 and 128 pairs have loops of their own. A path has a slot for each, after one for all other spans.
inline constexpr Index slots_per_path = 4, path_count = static_cast<Index>(Path::NeonBf16) + 1;
constexpr Index loop_slot(Path path, Index pairs) {
  return static_cast<Index>(path) * slots_per_path + (pairs == 32 || pairs == 64 ? pairs / 32 : (pairs == 128 ? 3 : 0));
}

template <class Real>
struct LoopTable {
  Loops<Real> at[path_count * slots_per_path];
};

// Whether `Rotator` covers a span of this many bytes of cos in one pass, wherever that matters.
inline bool takes_one_pass(Index half_row, const Tuning& tuning) {
  const Index vector = tuning.vector_bytes, repeated = tuning.repeated_steps * vector;
  return half_row <= (vector >= 32 ? 6 : 2) * vector || half_row == 4 * vector || half_row == 8 * vector ||
         (repeated != 0 && half_row % repeated == 0 && half_row <= repeated_row_bytes / 2);
}

template <class From, class To, RopeKind Kind, RowForm Form>
struct Rotator {
  using Real = RealOf<From>;

  // By `loop_slot`. The slots of a path that this build lacks are empty.
  static const LoopTable<Real> loops;

 private:
  // Eight steps of a row overflow 16 registers, but filling a destination in one pass gains more than that loses.
  // The other forms have twice the row, so four steps are all that 32 registers hold.
  template <class L>
  static constexpr Index most_steps = Form == RowForm::PerPair || L::registers == 16 ? 8 : 4;

  // Whether four steps may go a stretch at a time, to keep a longer row from spilling out of the registers.
  template <class L>
  static constexpr bool has_stretches = Form == RowForm::PerPair && L::registers == 16;

  // Returns the most pairs that it takes.
  template <class L, Index Steps, Fit Fits = Fit::InLine>
  ROPEKIT_INLINE static Index pass(const Rotation<Real>* job, Index first) {
    using Loop = RotationLoop<L, From, To, Kind, Form, Steps, Fits>;
    L::template enter<Loop>(job, first);
    return Loop::pairs_from(*job, first);
  }

  // For a whole span of eight steps. A single pass reads it in order more cheaply than repeats would, so all but the
  // smallest copies of several heads take that.
  template <class L>
  ROPEKIT_NOINLINE static void cover_eight(const Rotation<Real>* job, Index first) {
    const bool needs_order = job->count.heads > 2 && copies(*job) && gains_from_repeats<L, From>(*job);
    if (needs_order || !gains_from_stretches<L, From>(*job)) return void(pass<L, 8>(job, first));
    pass<L, 4, Fit::Halves>(job, first);
  }

  // For a span shorter than the vectors of L.
  template <class L, class Narrower = typename L::Narrower>
  ROPEKIT_INLINE static void cover_short(const Rotation<Real>* job) {
    constexpr Index lanes = lanes_of<Narrower, Real>;
    if constexpr (!std::is_same_v<Narrower, typename Narrower::Narrower>) {
      cover<Narrower>(job, 0);
    } else {
      if constexpr (lanes < lanes_of<L, Real>) {
        if (job->pairs == lanes) return void(pass<Narrower, 1>(job, 0));
        if (job->pairs > lanes) return void(pass<Narrower, 2, Fit::Overlapping>(job, 0));
      }
      rotate_padded<Real>(*job, cover<L>,
                          {size_of<From>, size_of<To>, Kind == RopeKind::SplitHalf, Form == RowForm::PerElement});
    }
  }

  // Takes as many steps at a time as it can, but never leaves less than one for the last pass.
  template <class L>
  ROPEKIT_NOINLINE static void cover(const Rotation<Real>* job, Index first) {
    constexpr Index lanes = lanes_of<L, Real>;
    if (job->pairs < lanes) return cover_short<L>(job);
    for (Index left = job->pairs; left > 0; left = job->pairs - first) {
      // Each kind of pass costs code, so a layer has those that finish the spans of models: 72, 80, 96, 112, 160, 192.
      if constexpr (lanes >= 8 && most_steps<L> == 8) {
        if (left > 5 * lanes && left <= 6 * lanes) return void(pass<L, 6, Fit::Overlapping>(job, first));
        if (left > 4 * lanes && left <= 5 * lanes) return void(pass<L, 5, Fit::Overlapping>(job, first));
      }
      if constexpr (lanes >= 16) {
        if (left > 3 * lanes && left < 4 * lanes) return void(pass<L, 4, Fit::Overlapping>(job, first));
      }
      if constexpr (sizeof(To) < sizeof(Real)) {  // These store two steps in line faster than one and then the other.
        if (left == 2 * lanes) return void(pass<L, 2>(job, first));
      }
      if constexpr (lanes >= 8) {
        if (left > 2 * lanes && left <= 3 * lanes) return void(pass<L, 3, Fit::Overlapping>(job, first));
      }
      const auto fits = [&](Index steps) { return left == steps * lanes || left >= (steps + 1) * lanes; };
      if constexpr (has_stretches<L>) {
        if (left % (4 * lanes) == 0 && left > 8 * lanes && gains_from_stretches<L, From>(*job))
          return void(pass<L, 4, Fit::Stretches>(job, first));
      }
      if constexpr (constexpr Index steps = L::tuning.repeated_steps; steps != 0) {
        if (left > 8 * lanes && left % (steps * lanes) == 0 && gains_from_repeats<L, From>(*job)) {
          first += pass<L, steps, Fit::Repeating>(job, first);
          continue;
        }
      }
      if (fits(most_steps<L>)) {
        first += pass<L, most_steps<L>>(job, first);
      } else if (fits(4)) {
        first += pass<L, 4, has_stretches<L> ? Fit::Stretches : Fit::InLine>(job, first);
      } else {
        first += fits(2) || !fits(1) ? pass<L, 2, Fit::Overlapping>(job, first) : pass<L, 1>(job, first);
      }
    }
  }

  // `Pairs` is 0 for the slot of all other spans. The portable layer is bound by arithmetic, so `cover` serves it.
  template <class L, Index Pairs>
  static constexpr void fill_slot(LoopTable<Real>& table, Path path) {
    constexpr Index steps = Pairs / lanes_of<L, Real>;
    Loops<Real>& slot = table.at[loop_slot(path, Pairs)];
    slot = {cover<L>, cover<L>, nullptr};
    if constexpr (steps > 0 && steps <= most_steps<L> && Form != RowForm::PerElement && L::path != Path::Portable) {
      if constexpr (steps == 8 && has_stretches<L>) {
        slot.with_coarse = cover_eight<L>;
      } else if constexpr (steps <= 4 || L::registers == 16) {  // Elsewhere it gains too little for its code.
        slot.with_coarse = L::template enter<RotationLoop<L, From, To, Kind, Form, steps, Fit::WholeSpan>>;
      }
      if constexpr (Form == RowForm::PerPair) slot.token = L::template enter<RotateToken<From, To, Kind, steps>>;
    }
  }

  template <class... Layer>
  static constexpr LoopTable<Real> table_for(LayerList<Layer...> /*layers*/) {
    LoopTable<Real> table{};
    (fill_slots<typename Layer::template Storing<To>, 0, 32, 64, 128>(table, Layer::path), ...);
    return table;
  }
  template <class L, Index... Pairs>
  static constexpr void fill_slots(LoopTable<Real>& table, Path path) {
    (fill_slot<L, Pairs>(table, path), ...);
  }
};

// Defined out of the class, so that a program of many units can compile it once, with `extern template`.
template <class From, class To, RopeKind Kind, RowForm Form>
const LoopTable<RealOf<From>> Rotator<From, To, Kind, Form>::loops = table_for(Layers{});

}  // namespace detail
ROPEKIT_NAMESPACE_END
