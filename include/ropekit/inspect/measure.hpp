// Numbers to plot or print: what a config does, and what heads look like. All in double; all may allocate.
// Everything in this folder is a template, so that only its callers pay to compile it.
#pragma once

#include <string>

#include "../call/geometry.hpp"
#include "../call/overlap.hpp"
#include "../frequencies.hpp"
#include "../rows/position_checks.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace inspect {

inline constexpr Index max_grid_cells = Index{1} << 27;

struct Grid {
  Index rows = 0, columns = 0;
  std::vector<double> values;  ///< Row-major.

  double at(Index row, Index column) const {
    detail::require(row >= 0 && row < rows && column >= 0 && column < columns, "cell ({}, {}) is outside {} x {}", row,
                    column, rows, columns);
    return values[static_cast<std::size_t>(row * columns + column)];
  }
};

/// Where a pair's x and y are in a head.
struct PairElements {
  Index x, y;
};

struct Point {
  double x, y;
};

}  // namespace inspect

namespace detail {

inline void require_index(const char* name, Index value, Index count) {
  require(value >= 0 && value < count, "{} is {}; it must be at least 0 and below {}", name, value, count);
}

template <class T>
void require_readable(const char* name, const View<T>& view) {
  require(view.batch > 0 && view.heads > 0 && view.seq > 0 && view.head_dim > 0 && view.head_dim <= max_head_dim,
          "{} has batch, heads, seq, head_dim {}, {}, {}, {}; each must be positive and head_dim at most {}", name,
          view.batch, view.heads, view.seq, view.head_dim, max_head_dim);
  require(view.data != nullptr, "{} has null data", name);
  Status status;
  if (!check_strides(status, name, view)) fail(status.message());
}

// The view is readable and the indices lie within it.
template <class T>
double element_at(const View<T>& view, Index batch, Index head, Index token, Index element) {
  const Index at = batch * view.batch_stride + head * view.head_stride + token * view.seq_stride + element;
  return static_cast<RealOf<T>>(read<std::remove_const_t<T>>(bytes_of(view.data) + at * size_of<T>));
}

template <class Cell>
inspect::Grid tabulate(Index rows, Index columns, const Cell& cell) {
  require(rows <= inspect::max_grid_cells / columns, "{} x {} values are asked for; the limit is {}", rows, columns,
          inspect::max_grid_cells);
  inspect::Grid grid{rows, columns, {}};
  grid.values.reserve(static_cast<std::size_t>(rows * columns));
  for (Index i = 0; i < rows * columns; ++i) grid.values.push_back(cell(i / columns, i % columns));
  return grid;
}

// A row for each token of one head.
template <class T>
inspect::Grid rows_of(const char* name, const View<T>& view, Index head, Index batch) {
  require_readable(name, view);
  require_index("head", head, view.heads);
  require_index("batch", batch, view.batch);
  return tabulate(view.seq, view.head_dim, [&](Index t, Index i) { return element_at(view, batch, head, t, i); });
}

inline double dot(const inspect::Grid& a, Index a_row, const inspect::Grid& b, Index b_row) {
  const double *x = a.values.data() + a_row * a.columns, *y = b.values.data() + b_row * b.columns;
  double sum = 0;
  for (Index i = 0; i < a.columns; ++i) sum += x[i] * y[i];
  return sum;
}

template <class Positions>
void require_positions(const Positions& positions, const Tokens& tokens) {
  using Limits = std::numeric_limits<Index>;
  const PositionRange any{"position", Limits::min(), Limits::max(), "a signed 64-bit integer"};
  Status status;
  if (!check_positions(status, positions, tokens, any)) fail(status.message());
}

}  // namespace detail

namespace inspect {

/// Positions per full turn of each pair of `frequencies(config)`; unset for a pair that stands still.
template <class Wavelength = std::optional<double>>
std::vector<Wavelength> wavelengths(const Config& config) {
  std::vector<Wavelength> result;
  for (const double frequency : frequencies(config).per_pair) {
    result.push_back(std::abs(frequency) > 0 ? Wavelength(detail::two_pi / std::abs(frequency)) : std::nullopt);
  }
  return result;
}

/// Radians turned, not wrapped: a row for each position and a column for each pair. `starting_at` needs its count.
template <class Positions>
Grid angles(const Config& config, const Positions& positions) {
  const auto list = detail::as_positions(positions);
  const Index count = std::optional<Index>(list.count).value_or(0);
  detail::require(count > 0, "angles needs a position or more: a list, per_axis or starting_at(first, count)");
  const std::vector<double> per_pair = frequencies(config).per_pair;
  detail::require_positions(list, {1, count, config.axes.count, config.axes.spatial});
  return detail::tabulate(count, static_cast<Index>(per_pair.size()), [&](Index token, Index pair) {
    const auto j = static_cast<std::size_t>(pair);
    return static_cast<double>(list.at(token, config.axes.of_pair.empty() ? 0 : config.axes.of_pair[j])) * per_pair[j];
  });
}

/// Needs `config.kind`, as do `element_labels` and `pair_at`.
inline PairElements pair_elements(const Config& config, Index pair) {
  const detail::Geometry geometry = detail::geometry_of(config, RopeKind::Unset);
  detail::require_index("pair", pair, geometry.pairs);
  return {geometry.first_of(pair), geometry.second_of(pair)};
}

/// A label for each element of a head: "x3" and "y3" for pair 3, and "-" outside the rotated span.
template <class Label = std::string>
std::vector<Label> element_labels(const Config& config) {
  const detail::Geometry geometry = detail::geometry_of(config, RopeKind::Unset);
  std::vector<Label> labels(static_cast<std::size_t>(config.head_dim), "-");
  for (Index j = 0; j < geometry.pairs; ++j) {
    labels[static_cast<std::size_t>(geometry.first_of(j))] = 'x' + std::to_string(j);
    labels[static_cast<std::size_t>(geometry.second_of(j))] = 'y' + std::to_string(j);
  }
  return labels;
}

/// One pair of one token, as a point in its plane.
template <class T>
Point pair_at(const View<T>& view, const Config& config, Index pair, Index token, Index head = 0, Index batch = 0) {
  const PairElements elements = pair_elements(config, pair);
  detail::require_readable("the view", view);
  detail::require(view.head_dim == config.head_dim, "the view has head_dim {}; the config's is {}", view.head_dim,
                  config.head_dim);
  detail::require_index("token", token, view.seq);
  detail::require_index("head", head, view.heads);
  detail::require_index("batch", batch, view.batch);
  return {detail::element_at(view, batch, head, token, elements.x),
          detail::element_at(view, batch, head, token, elements.y)};
}

/// The length of each token's row in one head.
template <class T>
std::vector<double> row_norms(const View<T>& view, Index head = 0, Index batch = 0) {
  const Grid rows = detail::rows_of("the view", view, head, batch);
  return detail::tabulate(rows.rows, 1, [&](Index t, Index) { return std::sqrt(detail::dot(rows, t, rows, t)); })
      .values;
}

/// Q K^T, unscaled and unmasked, for Q's head `head` and the head of K that serves it in grouped-query attention.
template <class Q, class K>
Grid scores(const View<Q>& q, const View<K>& k, Index head = 0, Index batch = 0) {
  const Grid queries = detail::rows_of("q", q, head, batch);
  detail::require(k.head_dim == q.head_dim && k.heads > 0 && q.heads % k.heads == 0,
                  "q has {} heads of {} and k {} of {}; the sizes must be equal and k's count must divide q's", q.heads,
                  q.head_dim, k.heads, k.head_dim);
  const Grid keys = detail::rows_of("k", k, head / (q.heads / k.heads), batch);
  return detail::tabulate(q.seq, k.seq, [&](Index i, Index j) { return detail::dot(queries, i, keys, j); });
}

/// The cosine between the rows of every two tokens in one head; 0 where either row is zero.
template <class T>
Grid row_similarity(const View<T>& view, Index head = 0, Index batch = 0) {
  const std::vector<double> norms = row_norms(view, head, batch);
  Grid grid = scores(view, view, head, batch);
  for (std::size_t i = 0; i < grid.values.size(); ++i) {
    const double lengths = norms[i / norms.size()] * norms[i % norms.size()];
    if (lengths > 0) grid.values[i] = std::clamp(grid.values[i] / lengths, -1.0, 1.0);
  }
  return grid;
}

}  // namespace inspect
ROPEKIT_NAMESPACE_END
