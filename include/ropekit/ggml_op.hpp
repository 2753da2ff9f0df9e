// ggml's RoPE op, forward and backward, as one call.
#pragma once

#include "calls.hpp"
#include "model/ggml.hpp"
#include "rows/computed.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// A view whose head_dim may be of any size. ggml lets the heads of a source overlap, so they are checked one
// dimension at a time.
template <class T>
void require_ggml_view(const char* name, const View<T>& view, bool written) {
  require(view.data != nullptr, "{} has null data", name);
  require(view.head_dim <= INT32_MAX, "{} has head_dim {}; it may be at most {}", name, view.head_dim, INT32_MAX);
  Status status;
  if (!(written ? check_strides(status, name, view) : check_reach(status, name, view))) fail(status.message());
}

// One section of the span, with arguments that have been checked but for the positions.
template <class T, class Positions>
void turn_ggml_section(const Geometry& geometry, const FrequencySpan& span, const View<const T>& source,
                       const View<T>& destination, const Positions& positions, const Part& part) {
  const ComputedRows<RealOf<T>> computed(span, geometry.path);
  using Rows = TokenRows<ComputedRows<RealOf<T>>, Positions, false, false>;
  auto operand = make_operand<false>(source, destination);
  Call<RopeKind::Unset, Rows, decltype(operand), None>{geometry, {computed, positions}, operand,
                                                       {},       Direction::Forward,    part}
      .run_share();
}

template <class T>
void run_ggml_op(const GgmlRope& args, const View<const T>& from, const View<T>& to,
                 const PositionList<std::int32_t>& positions, const Part& part) {
  const GgmlFrequencies frequencies(args);
  const Index pairs = frequencies.pairs, axes = frequencies.has_axes() ? 4 : 1;
  require(part.index >= 0 && part.index < part.count, "Part is {} of {}; its index must be 0 to count - 1", part.index,
          part.count);
  require(to.batch == from.batch && to.heads == from.heads && to.seq == from.seq && to.head_dim == from.head_dim &&
              (from.batch | from.heads | from.seq) >= 0,
          "the source has batch, heads, seq, head_dim {}, {}, {}, {}; its destination has {}, {}, {}, {}", from.batch,
          from.heads, from.seq, from.head_dim, to.batch, to.heads, to.seq, to.head_dim);
  if (is_empty(from)) return;
  require(args.n_offs >= 0 && args.n_offs + 2 * pairs <= from.head_dim &&
              (args.mode != GgmlRope::vision || 2 * pairs == from.head_dim),
          "n_dims is {} and n_offs {}, which do not fit head_dim {}; the vision mode needs half of it", args.n_dims,
          args.n_offs, from.head_dim);
  require_ggml_view("the source", from, false);
  require_ggml_view("the destination", to, true);
  require(positions.data != nullptr && positions.count == axes * from.seq,
          "{} positions given; this mode needs {} for each of {} tokens", positions.count, axes, from.seq);
  Status status;
  if ((!same_elements(from, to) &&
       !check_apart(status, "the source", Footprint(from), "its destination", Footprint(to))) ||
      !check_apart(status, "the positions", array_of(positions.data, positions.count), "the destination",
                   Footprint(to)) ||
      (args.freq_factors != nullptr &&
       !check_apart(status, "freq_factors", array_of(args.freq_factors, pairs), "the destination", Footprint(to)))) {
    fail(status.message());
  }

  constexpr Index section = usual_head_dim / 2;
  double values[section];
  std::uint8_t axis_of_pair[section];
  const PerAxis<std::int32_t> ids = per_axis(positions.data, axes, from.seq);
  Geometry geometry{from.head_dim, args.n_offs, pairs, ggml_pairing(args), best_path()};
  if (pairs <= section)
    return turn_ggml_section(geometry, frequencies.write(0, pairs, values, axis_of_pair), from, to, ids, part);

  // A longer span is checked, copied, and then turned in place a section at a time.
  for (Index first = 0; first < pairs; first += section)
    frequencies.write(first, smaller(pairs - first, section), values, axis_of_pair);
  for_each_chunk_of_share(from.batch, from.seq, from.heads, part, false, [&](const Chunk& chunk) {
    carry<T, T>(geometry.path, heads_in(from, chunk), heads_in(to, chunk), {chunk.tokens, chunk.heads}, 0,
                from.head_dim, 1);
  });
  const Geometry whole = geometry;
  for (Index first = 0; first < pairs; first += section) {
    geometry.offset = whole.first_of(first);
    geometry.pairs = smaller(pairs - first, section);
    turn_ggml_section<T>(geometry, frequencies.write(first, geometry.pairs, values, axis_of_pair), to, to, ids, part);
  }
}

}  // namespace detail

/// Does share `part` of what `ggml_rope_ext`, `ggml_rope_multi` or their `_back` forms compute, from the view `source`
/// to `into(view)`.
///
/// It takes rows of any length and a source with any strides, 0 included; the same view twice means in place.
/// `positions` is the op's tensor `b`: `seq` values, or four times as many in a mode with sections. Like a rope's calls
/// it checks first, throws `Error` and allocates nothing.
template <class Source, class Destination>
void apply_ggml(const GgmlRope& args, const Source& source, const Destination& destination,
                const PositionList<std::int32_t>& positions, const Part& part = {0, 1}) {
  constexpr auto mistake = detail::mistake_in_apply_ggml<Source, Destination>();
  if constexpr (mistake == detail::Mistake::Nothing) {
    detail::run_ggml_op<typename detail::ElementIn<Source>::Type>(args, source, destination.tensor, positions, part);
  }
  detail::explain<mistake>();
}

ROPEKIT_NAMESPACE_END
