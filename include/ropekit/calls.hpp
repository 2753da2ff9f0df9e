// The calls that RotaryEmbedding, ComputedRope and TableRope share.
#pragma once

#include "call/mistakes.hpp"
#include "call/prepared.hpp"
#include "rows/converted.hpp"
#include "rows/write.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// For `apply_qk`, in place of a view: Q or K with its own norm, `Scale` and slots.
template <class Source, class... Steps>
auto fused(const Source& view, Steps&&... steps) {
  constexpr auto mistake = detail::mistake_in_fused<Source, detail::None, detail::Plain<Steps>...>();
  if constexpr (mistake == detail::Mistake::Nothing) {
    return detail::make_operand<true>(view, detail::None{}, std::forward<Steps>(steps)...);
  } else {
    return detail::explain<mistake>();
  }
}
/// The same with a destination: `fused(k, into(cache), steps...)`.
template <class Source, class Destination, class... Steps>
auto fused(const Source& source, detail::Into<Destination> destination, Steps&&... steps) {
  constexpr auto mistake = detail::mistake_in_fused<Source, Destination, detail::Plain<Steps>...>();
  if constexpr (mistake == detail::Mistake::Nothing) {
    return detail::make_operand<true>(source, destination.tensor, std::forward<Steps>(steps)...);
  } else {
    return detail::explain<mistake>();
  }
}

namespace detail {

/// Every call is const, safe from any number of threads, allocates nothing and checks all its arguments before it
/// writes. A refused call throws `Error`; the `check` calls give the same verdict as a `Status`.
///
/// `positions` is any of the forms in positions.hpp, and `options` are those in options.hpp.
template <class Source, RopeKind Kind>
class Calls {
 public:
  /// `apply(view, positions, options...)` rotates in place.
  /// `apply(source, into(destination), positions, options...)` writes whole heads with the destination's strides and
  /// type. The same view twice means in place; any other overlap is refused.
  template <class Tensor, class... Arguments>
  ROPEKIT_INLINE void apply(const Tensor& view, const Arguments&... arguments) const {
    constexpr Mistake mistake = mistake_in_apply<Source, Tensor, Arguments...>();
    if constexpr (mistake == Mistake::Nothing) bind<false>(view, arguments...).check_and_run();
    explain<mistake>();
  }

  /// Rotates Q and K, whose head counts may differ, from one row lookup. Each is a view or `fused(...)`.
  template <class Q, class K, class Positions = None, class... Options>
  ROPEKIT_INLINE void apply_qk(const Q& q, const K& k, const Positions& positions = {},
                               const Options&... options) const {
    constexpr Mistake mistake = mistake_in_apply_qk<Source, Q, K, Positions, Options...>();
    if constexpr (mistake == Mistake::Nothing)
      make_call(as_operand(q), as_operand(k), positions, options...).check_and_run();
    explain<mistake>();
  }

  /// `apply` with `shifted_by(amounts)`: moves rotated keys, by less than `max_position` either way.
  template <class Tensor, class Amounts, class... Options>
  void shift(const Tensor& keys, const Amounts& amounts, const Options&... options) const {
    apply(keys, shifted_by(amounts), options...);
  }
  template <class Tensor, class Destination, class Amounts, class... Options>
  void shift(const Tensor& saved, const Into<Destination>& keys, const Amounts& amounts,
             const Options&... options) const {
    apply(saved, keys, shifted_by(amounts), options...);
  }

  /// Whether `apply` or `apply_qk` would accept these arguments. Writes nothing and never throws.
  template <class Tensor, class... Arguments>
  Status check(const Tensor& view, const Arguments&... arguments) const {
    Status status;
    constexpr Mistake mistake = mistake_in_apply<Source, Tensor, Arguments...>();
    if constexpr (mistake == Mistake::Nothing) bind<false>(view, arguments...).check_fully(status);
    explain<mistake>();
    return status;
  }
  template <class Q, class K, class Positions, class... Options>
  Status check_qk(const Q& q, const K& k, const Positions& positions, const Options&... options) const {
    Status status;
    constexpr Mistake mistake = mistake_in_apply_qk<Source, Q, K, Positions, Options...>();
    if constexpr (mistake == Mistake::Nothing)
      make_call(as_operand(q), as_operand(k), positions, options...).check_fully(status);
    explain<mistake>();
    return status;
  }

  /// Checks the arguments of `apply` once, and returns `rotate(batch, head, token)`, which does one head and does not
  /// check its indices. Threads may share it. It points to this rope and to the positions, which must outlive it and
  /// not change.
  template <class... Arguments>
  auto prepare(Arguments&&... arguments) const& {
    constexpr Mistake mistake = mistake_in_prepare<Source, Arguments...>();
    if constexpr (mistake == Mistake::Nothing) {
      return PreparedCall(bind<true>(arguments...));
    } else {
      return explain<mistake>();
    }
  }
  template <class... Arguments>
  Mistaken prepare(Arguments&&... /*arguments*/) const&& {
    static_assert(sizeof...(Arguments) == 0, "a prepared call keeps pointing to its rope, which cannot be a temporary");
    return {};
  }

  /// Writes a row for each position, gain included, to a `RowTable` or `FullRows`. Takes `Direction` and
  /// `SkipNegative`; padding gets the row that changes nothing.
  template <class Layout, class Positions, class... Options>
  void write_rows(const Layout& table, const Positions& positions, const Options&... options) const {
    constexpr Mistake mistake = mistake_in_write_rows<Source, Layout, Positions, Options...>();
    if constexpr (mistake == Mistake::Nothing) {
      detail::write_rows(table, rows_for<count_of<OptionKind::Padding, Options...> != 0>(positions), geometry_,
                         pick<OptionKind::Direction>(Direction::Forward, options...));
    }
    explain<mistake>();
  }

  /// Writes the row-major `head_dim x head_dim` matrix P for which `x * cos + (x P) * sin`, with `FullRows`, is
  /// `apply`.
  template <class Element>
  void write_pair_matrix(Element* matrix, Index head_dim) const {
    Status status;
    if (!check_alive(status, geometry_)) fail(status.message());
    require(matrix != nullptr, "the matrix is null");
    require(geometry_.fits(head_dim), "the matrix has head_dim {}; the config's is {}", head_dim, geometry_.head_dim);
    Geometry own = geometry_;
    own.offset = own.offset_in(head_dim);
    fill_values(matrix, head_dim * head_dim, 1, 0);
    for (Index j = 0; j < own.pairs; ++j) {
      fill_values(matrix + own.first_of(j) * head_dim + own.second_of(j), 1, 1, 1);
      fill_values(matrix + own.second_of(j) * head_dim + own.first_of(j), 1, 1, -1);
    }
  }

  RopeKind kind() const { return geometry_.kind; }
  Path path() const { return geometry_.path; }

  using RowSource = Source;

 protected:
  explicit Calls(const Config& config) : geometry_(geometry_of(config, Kind)) {}

  OwnGeometry geometry_;
  Source source_;

 private:
  template <class, RopeKind>
  friend class Calls;

  // With `Copies`, the call may outlive the views that it was given.
  template <bool Copies, class Tensor, class Positions, class... Options>
  ROPEKIT_INLINE auto bind(const Tensor& view, const Positions& positions, const Options&... options) const {
    return make_call(make_operand<Copies>(view, None{}, borrowed(options)...), None{}, positions, options...);
  }
  template <bool Copies, class Tensor, class Destination, class Positions, class... Options>
  ROPEKIT_INLINE auto bind(const Tensor& source, const Into<Destination>& destination, const Positions& positions,
                           const Options&... options) const {
    return make_call(make_operand<Copies>(source, destination.tensor, borrowed(options)...), None{}, positions,
                     options...);
  }

  template <class Q, class K, class Positions, class... Options>
  ROPEKIT_INLINE auto make_call(const Q& q, const K& k, const Positions& positions, const Options&... options) const {
    auto rows = rows_for<count_of<OptionKind::Padding, Options...> != 0>(positions);
    return Call<Kind, decltype(rows), Q, K>{geometry_,
                                            rows,
                                            q,
                                            k,
                                            pick<OptionKind::Direction>(Direction::Forward, options...),
                                            pick<OptionKind::Part>(Part{0, 1}, options...)};
  }

  template <bool Padding, bool Shifting = false, class Positions>
  ROPEKIT_INLINE auto rows_for(const Positions& positions) const {
    if constexpr (is_a<Shift, Positions>) {
      return rows_for<false, true>(positions.amounts);
    } else if constexpr (is_a<Conversion, Positions>) {
      auto before = positions.from.template rows_for<Padding>(positions.old_positions);
      auto after = rows_for<Padding>(positions.new_positions);
      return ConvertedRows<decltype(before), decltype(after)>{before, after, positions.from.geometry_, geometry_};
    } else {
      return TokenRows<Source, decltype(as_positions(positions)), Shifting, Padding>{source_, as_positions(positions)};
    }
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
