// The calls that RotaryEmbedding, ComputedRope and TableRope share.
#pragma once

#include "call.hpp"
#include "conversion.hpp"
#include "row_table.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// Every call is const, safe from any number of threads, allocates nothing and checks all its arguments before it
/// writes. A refused call throws `Error`; the `check` calls give the same verdict as a `Status`.
///
/// `positions` is one of those in positions.hpp, or `converted_from`. `options` are those in options.hpp.
template <class Derived, class T, RopeKind Kind>
class Verbs {
 public:
  /// `apply(view, positions, options...)` rotates in place.
  /// `apply(source, destination, positions, options...)` writes whole heads with the destination's strides and type.
  /// The same view twice means in place; any other overlap is refused.
  template <class Source, class... Arguments>
  void apply(const View<Source>& view, const Arguments&... arguments) const {
    checked(bind(view, arguments...)).run();
  }

  /// Rotates Q and K, whose head counts may differ, from one row lookup. Each is a view or `fused(...)`.
  template <class Q, class K, class Positions, class... Options>
  void apply_qk(const Q& q, const K& k, const Positions& positions, const Options&... options) const {
    checked(bind_qk(q, k, positions, options...)).run();
  }

  /// `apply` with `shifted_by(amounts)`: moves rotated keys, by less than `max_position` either way.
  template <class Source, class Amounts, class... Options>
  void shift(const View<Source>& keys, const Amounts& amounts, const Options&... options) const {
    apply(keys, shifted_by(amounts), options...);
  }
  template <class Source, class Destination, class Amounts, class... Options>
  void shift(const View<Source>& keys, const View<Destination>& destination, const Amounts& amounts,
             const Options&... options) const {
    apply(keys, destination, shifted_by(amounts), options...);
  }

  /// Whether `apply` or `apply_qk` would accept these arguments. Writes nothing and never throws.
  template <class Source, class... Arguments>
  Status check(const View<Source>& view, const Arguments&... arguments) const {
    return verdict(bind(view, arguments...));
  }
  template <class Q, class K, class Positions, class... Options>
  Status check_qk(const Q& q, const K& k, const Positions& positions, const Options&... options) const {
    return verdict(bind_qk(q, k, positions, options...));
  }

  /// Checks the arguments of `apply` once, and returns `rotate(batch, head, token)`.
  template <class Source, class... Arguments>
  auto prepare(const View<Source>& view, Arguments&&... arguments) const& {
    static_assert(((std::is_reference_v<Arguments> || std::is_trivially_destructible_v<Arguments>)&&...),
                  "a prepared call keeps pointing to its positions, so they cannot be a temporary");
    static_assert(detail::count_of<OptionKind::Part, std::decay_t<Arguments>...> == 0,
                  "a prepared call is not split into parts");
    return PreparedCall(checked(bind<false>(view, arguments...)));
  }
  template <class... Arguments>
  void prepare(Arguments&&... arguments) const&& = delete;

  /// Writes a row for each position, gain included, to a `RowTable` or `FullRows`. Takes `Direction` and
  /// `SkipNegative`.
  template <class Table, class Positions, class... Options>
  void write_rows(const Table& table, const Positions& positions, const Options&... options) const {
    static_assert(detail::all_within<OptionKind::Direction, OptionKind::Padding, Options...>,
                  "write_rows takes Direction and SkipNegative");
    const auto rows = rows_for<detail::count_of<OptionKind::Padding, Options...> != 0>(positions);
    const Direction direction = detail::pick<OptionKind::Direction>(Direction::Forward, options...);
    Status status;
    if (!detail::check_table(status, table, geometry_) || !detail::check_direction<decltype(rows)>(status, direction) ||
        !detail::check_apart(status, "cos", detail::as_view(table, table.cos), "sin",
                             detail::as_view(table, table.sin)) ||
        (table.rows > 0 && !rows.check(status, 1, table.rows))) {
      detail::fail(status.message());
    }
    const auto gain = static_cast<Real>(detail::gain_of(rows, direction));
    alignas(64) Real scratch[detail::scratch_values];
    for (Index i = 0; i < table.rows; ++i) {
      detail::write_row(table, i, rows.at(0, i, table.rows, detail::bytes_of(scratch)),
                        {gain, direction == Direction::Forward ? gain : -gain}, geometry_);
    }
  }

  /// Writes the row-major `head_dim x head_dim` matrix P for which `x * cos + (x P) * sin`, with `FullRows`, is
  /// `apply`.
  template <class Element>
  void write_pair_matrix(Element* matrix, Index head_dim) const {
    detail::require(matrix != nullptr, "the matrix is null");
    detail::require(geometry_.fits(head_dim), "the matrix has head_dim {}; the config's is {}", head_dim,
                    geometry_.head_dim);
    detail::Geometry own = geometry_;
    own.offset = own.offset_in(head_dim);
    detail::fill_values(matrix, 0, head_dim * head_dim, 1, 0);
    for (Index j = 0; j < own.pairs; ++j) {
      detail::write(detail::bytes_of(matrix + own.first_of(j) * head_dim + own.second_of(j)),
                    static_cast<Element>(1.0F));
      detail::write(detail::bytes_of(matrix + own.second_of(j) * head_dim + own.first_of(j)),
                    static_cast<Element>(-1.0F));
    }
  }

  RopeKind kind() const { return geometry_.kind; }
  Path path() const { return geometry_.path; }

 protected:
  using Real = detail::RealOf<T>;

  explicit Verbs(const Config& config) : geometry_(detail::geometry_of(config, Kind)) {}
  const detail::Geometry& geometry() const { return geometry_; }

 private:
  using OptionKind = detail::OptionKind;
  template <class, class, RopeKind>
  friend class Verbs;

  template <class Call>
  ROPEKIT_INLINE static const Call& checked(const Call& call) {
    Status status;
    if (!call.check(status)) detail::fail(status.message());
    return call;
  }
  template <class Call>
  static Status verdict(const Call& call) {
    Status status;
    call.check(status);
    return status;
  }

  template <bool Borrows = true, class Element, class Positions, class... Options>
  ROPEKIT_INLINE auto bind(const View<Element>& view, const Positions& positions, const Options&... options) const {
    return make_call(detail::fuse<true, Borrows>(view, view, options...), detail::None{}, positions, options...);
  }
  template <bool Borrows = true, class Source, class Destination, class Positions, class... Options>
  ROPEKIT_INLINE auto bind(const View<Source>& source, const View<Destination>& destination, const Positions& positions,
                           const Options&... options) const {
    return make_call(detail::fuse<false, Borrows>(source, destination, options...), detail::None{}, positions,
                     options...);
  }
  template <class Q, class K, class Positions, class... Options>
  ROPEKIT_INLINE auto bind_qk(const Q& q, const K& k, const Positions& positions, const Options&... options) const {
    static_assert(detail::all_within<OptionKind::Direction, OptionKind::Part, Options...>,
                  "apply_qk takes Direction, SkipNegative and Part; give Q and K their own steps with fused()");
    return make_call(detail::as_operand(q), detail::as_operand(k), positions, options...);
  }

  template <class Q, class K, class Positions, class... Options>
  ROPEKIT_INLINE auto make_call(const Q& q, const K& k, const Positions& positions, const Options&... options) const {
    static_assert(detail::count_of<OptionKind::Unknown, Options...> == 0,
                  "an argument after the positions is not an option");
    auto rows = rows_for<detail::count_of<OptionKind::Padding, Options...> != 0>(positions);
    auto part = detail::pick<OptionKind::Part>(detail::None{}, options...);
    return detail::Call<Kind, decltype(rows), Q, K, decltype(part)>{
        geometry_, rows, q, k, detail::pick<OptionKind::Direction>(Direction::Forward, options...), part};
  }

  template <bool Padding, class Positions>
  ROPEKIT_INLINE auto rows_for(const Positions& positions) const {
    const auto& self = static_cast<const Derived&>(*this);
    if constexpr (detail::is_a<Shift, Positions>) {
      static_assert(!Padding, "a negative amount is a shift backwards, not padding");
      return self.template rows<true>(positions.amounts, false);
    } else if constexpr (detail::is_a<Conversion, Positions>) {
      auto before = positions.from.template rows_for<Padding>(positions.old_positions);
      auto after = rows_for<Padding>(positions.new_positions);
      return detail::ConvertedRows<decltype(before), decltype(after)>{before, after, positions.from.geometry_,
                                                                      geometry_};
    } else {
      return self.template rows<false>(detail::as_positions(positions), Padding);
    }
  }

  detail::Geometry geometry_;
};

ROPEKIT_NAMESPACE_END
