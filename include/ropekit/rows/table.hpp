// The row source with ropekit's own table. A position is 1024 * coarse + fine, and its row is the product of the
// coarse row and the fine one, which the kernel forms in registers.
#pragma once

#include <vector>

#include "computed.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// The pairs that an axis drives lie within these.
struct PairRange {
  Index first = max_head_dim, last = -1;
};

// Adds the pairs that one axis drives to the row `out`, whose other pairs stay: `weights` is 1 at the former, else 0.
template <class L, class Real>
ROPEKIT_INLINE void add_axis(const Run& row, const PairRange& range, const Byte* weights, Byte* out) {
  constexpr Index lanes = lanes_of<L, Real>;
  for (Index pair = range.first & -lanes, last = range.last; pair <= last; pair += lanes) {
    const auto angles = angles_of<L, Real>(row, 0, pair), so_far = load_angles<L, Real>(out, row.to_sin, pair);
    const auto weight = load_at<L, Real>(weights, pair);
    store_at<L, Real>(out, pair, L::mul_add(angles.cos, weight, so_far.cos));
    store_at<L, Real>(out + row.to_sin, pair, L::mul_add(angles.sin, weight, so_far.sin));
  }
}

template <class RealType>
class Table {
 public:
  using Real = RealType;
  static constexpr bool takes_fractions = false, is_rotation = true, may_look_up = true;
  // A constant, because the bits of a result depend on it.
  static constexpr Index fine_rows = 1024, longest_run = fine_rows;
  template <class Positions>
  static constexpr bool writes = is_a<PerAxis, Positions>;

  static Index bytes_for(Index pairs, Index max_position, int axes) {
    return (2 * (fine_count(max_position) + coarse_count(max_position)) + axes) * half_row_bytes<Real>(pairs);
  }

  Table() = default;
  // The gain stays out of the rows, so that a shift can use them too.
  ROPEKIT_NOINLINE Table(const FrequencySpan& span, Index max_position, Path path)
      : lines_(static_cast<std::size_t>(bytes_for(span.pairs, max_position, span.axes) / size_of<Line>)),
        half_row_(half_row_bytes<Real>(span.pairs)),
        coarse_(row_bytes() * fine_count(max_position)),
        weights_(coarse_ + row_bytes() * coarse_count(max_position)),
        path_(path) {
    const Index length = smaller(max_position, span.valid_length.value_or(max_position)),
                fine = fine_count(max_position);
    domain = {
        0,         length - 1, max_position - 1, length == max_position ? "below max_position" : outgrown_frequencies,
        span.gain, span.axes,  span.spatial};
    const ComputedRows<Real> computed(span, best_path());
    Byte* out = bytes_of(lines_.data());
    std::memset(out, 0, static_cast<std::size_t>(bytes()));
    for (Index row = 0; row < fine + coarse_count(max_position); ++row, out += row_bytes()) {
      computed.write(SameForAll<Index>{row < fine ? row : (row - fine) * fine_rows}, 0, out);
    }
    for (Index j = 0; j < span.pairs; ++j) {
      const Index axis = span.axis_of_pair != nullptr ? span.axis_of_pair[j] : 0;
      detail::write(out + axis * half_row_ + j * size_of<Real>, Real{1});
      ranges_[axis] = {smaller(ranges_[axis].first, j), j};
    }
  }

  Index bytes() const { return static_cast<Index>(lines_.size()) * size_of<Line>; }
  Index row_bytes() const { return 2 * half_row_; }
  static bool looks_up() { return true; }

  // Only a shift, whose step is 0, can be negative. A run ends where the coarse row changes.
  ROPEKIT_INLINE Run look_up(Index position, Index tokens, int step) const {
    const bool backwards = step == 0 && position < 0;
    const auto size = static_cast<std::uint64_t>(backwards ? -position : position);
    const auto fine = static_cast<Index>(size % fine_rows), coarse = static_cast<Index>(size / fine_rows);
    const Byte* rows = bytes_of(lines_.data());
    return {rows + fine * row_bytes(),
            rows + coarse_ + coarse * row_bytes(),
            half_row_,
            step * row_bytes(),
            step == 0 || tokens == 1 ? tokens : smaller(tokens, fine_rows - fine),
            backwards};
  }

  template <class P>
  void write(const PerAxis<P>& positions, Index token, Byte* out) const {
    run_job<MixAxes>(path_, this, positions.data + token, positions.axis_stride, out);
  }

  Domain domain;

 private:
  struct alignas(widest_vector) Line {
    Byte bytes[widest_vector];
    Line() {}  // NOLINT(modernize-use-equals-default): with that, GCC would zero the table a slow line at a time.
  };

  // Writes a row that takes each pair from its own axis's row.
  struct MixAxes {
    template <class L, class P>
    ROPEKIT_INLINE static void run(const Table* table, const P* positions, Index axis_stride, Byte* out) {
      const Index half_row = table->half_row_, axes = table->domain.axes;
      for (Index at = 0; at < half_row; at += size_of<VectorOf<L, Real>>) {
        store_at<L, Real>(out + at, 0, L::fill(Real{0}));
        store_at<L, Real>(out + half_row + at, 0, L::fill(Real{0}));
      }
      const Byte* weights = bytes_of(table->lines_.data()) + table->weights_;
      for (Index axis = 0; axis < axes; ++axis, weights += half_row) {
        add_axis<L, Real>(table->look_up(static_cast<Index>(positions[axis * axis_stride]), 1, 0), table->ranges_[axis],
                          weights, out);
      }
    }
  };

  static Index fine_count(Index max_position) { return smaller(max_position, fine_rows); }
  static Index coarse_count(Index max_position) { return (max_position + fine_rows - 1) / fine_rows; }

  std::vector<Line> lines_;  // Fine rows, coarse rows, then for each axis 1 at the pairs that it drives.
  Index half_row_ = 0, coarse_ = 0, weights_ = 0;
  PairRange ranges_[max_axes];
  Path path_ = Path::Portable;
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
