// The two-level table: position = coarse * fine_rows + fine, and a row is the product of two looked-up ones.
#pragma once

#include <cmath>
#include <vector>

#include "frequencies.hpp"
#include "kernel/row_jobs.hpp"
#include "positions.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class Real>
class Table {
 public:
  // A constant, because the bits of a result depend on it.
  static constexpr Index fine_rows = 1024;

  static Index bytes_for(Index pairs, Index max_position, int axes) {
    return (2 * (fine_count(max_position) + coarse_count(max_position)) + axes) * half_row_bytes<Real>(pairs);
  }

  Table() = default;
  // Angles are formed in double. The gain stays out, so that a shift can use the same rows.
  Table(const FrequencySpan& span, Index max_position)
      : lines_(static_cast<std::size_t>(bytes_for(span.pairs, max_position, span.axes) / size_of<Line>)),
        half_row_(half_row_bytes<Real>(span.pairs)),
        coarse_(2 * half_row_ * fine_count(max_position)),
        weights_(coarse_ + 2 * half_row_ * coarse_count(max_position)) {
    Byte* out = bytes_of(lines_.data());
    const Index fine = fine_count(max_position);
    for (Index row = 0; row < fine + coarse_count(max_position); ++row, out += 2 * half_row_) {
      const auto position = static_cast<double>(row < fine ? row : (row - fine) * fine_rows);
      for (Index j = 0; j < span.pairs; ++j) {
        write(out + j * size_of<Real>, static_cast<Real>(std::cos(position * span.per_pair[j])));
        write(out + half_row_ + j * size_of<Real>, static_cast<Real>(std::sin(position * span.per_pair[j])));
      }
    }
    for (Index j = 0; j < span.pairs; ++j) {
      write(out + (span.axis_of_pair != nullptr ? span.axis_of_pair[j] : 0) * half_row_ + j * size_of<Real>, Real{1});
    }
  }

  template <bool Signed>
  ROPEKIT_INLINE Row<Real> row(Index position) const {
    const auto size = static_cast<std::uint64_t>(Signed && position < 0 ? -position : position);
    const Byte* fine = bytes_of(lines_.data()) + static_cast<Index>(size % fine_rows) * 2 * half_row_;
    const Byte* coarse = bytes_of(lines_.data()) + coarse_ + static_cast<Index>(size / fine_rows) * 2 * half_row_;
    return {fine, fine + half_row_, coarse, Signed && position < 0 ? Real{-1} : Real{1}};
  }

  template <bool Signed, class P>
  Row<Real> row(const PerAxis<P>& positions, Index token, Path path, Byte* scratch) const {
    SelectRows<Real> job;
    job.axes = static_cast<int>(positions.axes);
    bool all_equal = true;
    for (int axis = 0; axis < job.axes; ++axis) {
      job.rows[axis] = row<Signed>(static_cast<Index>(positions.at(token, axis)));
      all_equal = all_equal && positions.at(token, axis) == positions.at(token, 0);
    }
    if (all_equal) return row<Signed>(static_cast<Index>(positions.at(token, 0)));
    job.weights = bytes_of(lines_.data()) + weights_;
    job.out = scratch;
    job.half_row = half_row_;
    dispatch<Real>(path, job);
    return {scratch, scratch + half_row_, nullptr, 1};
  }

  Index bytes() const { return static_cast<Index>(lines_.size()) * size_of<Line>; }

 private:
  struct alignas(64) Line {
    Byte bytes[64];
  };

  static Index fine_count(Index max_position) { return std::min(max_position, fine_rows); }
  static Index coarse_count(Index max_position) { return (max_position + fine_rows - 1) / fine_rows; }

  std::vector<Line> lines_;  // Fine rows, coarse rows, then for each axis 1 at the pairs that it drives.
  Index half_row_ = 0, coarse_ = 0, weights_ = 0;
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
