// The row source that works each row out from the frequencies.
#pragma once

#include "../frequencies.hpp"
#include "../kernel/math.hpp"
#include "token_rows.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Writes up to `most_pairs` of a row, and on to the end of the last vector.
template <class Real>
struct ComputeRow {
  static constexpr Index most_pairs = 64;

  // `positions` has one for each of those pairs, or is null if `position` drives them all.
  template <class L>
  ROPEKIT_INLINE static void run(double position, const double* positions, const double* frequencies, Index pairs,
                                 Byte* cos, Byte* sin) {
    constexpr Index lanes = lanes_of<L, double>;
    const Index whole = pairs & -lanes;
    double quarters[most_pairs], last_frequencies[lanes] = {};
    for (Index j = whole; j < pairs; ++j) last_frequencies[j - whole] = frequencies[j];
    // The processor overlaps the turns of two short loops better than those of a long one.
    for (Index j = 0; j < pairs; j += lanes) {
      const auto frequency = load_at<L, double>(bytes_of(j < whole ? frequencies + j : last_frequencies), 0);
      const auto at = positions != nullptr ? load_at<L, double>(bytes_of(positions), j) : L::fill(position);
      store_at<L, double>(bytes_of(quarters), j, quarter_turns<L>(frequency, at));
    }
    for (Index j = 0; j < pairs; j += lanes) {
      const auto angles = cos_and_sin<L, Real>(load_at<L, double>(bytes_of(quarters), j));
      L::store(As<Real>{}, cos + j * size_of<Real>, angles.cos);
      L::store(As<Real>{}, sin + j * size_of<Real>, angles.sin);
    }
  }
};

// Points to frequencies that someone else keeps.
template <class RealType>
struct ComputedRows {
  using Real = RealType;
  static constexpr bool takes_fractions = true, is_rotation = true, may_look_up = false;
  template <class Positions>
  static constexpr bool writes = true;

  Domain domain;
  const double* frequencies = nullptr;
  const std::uint8_t* axis_of_pair = nullptr;
  Index pairs = 0;
  Path path = Path::Portable;

  ComputedRows() = default;
  ComputedRows(const FrequencySpan& span, Path on)
      : domain{INT64_MIN,   span.valid_length ? larger(*span.valid_length, 0) - 1 : INT64_MAX,
               INT64_MAX,   span.valid_length ? outgrown_frequencies : "a signed 64-bit integer",
               span.gain,   span.axes,
               span.spatial},
        frequencies(span.per_pair),
        axis_of_pair(span.axis_of_pair),
        pairs(span.pairs),
        path(on) {}

  Index row_bytes() const { return 2 * half_row_bytes<Real>(pairs); }

  template <class Positions>
  void write(const Positions& positions, Index token, Byte* out) const {
    double at[max_axes];
    bool all_equal = true;
    for (int axis = 0; axis < axes_in(positions); ++axis) {
      // Keeps position x frequency finite. An angle has lost its last digit long before this.
      const auto position = static_cast<double>(positions.at(token, axis));
      at[axis] = position < -1e290 ? -1e290 : (position > 1e290 ? 1e290 : position);
      all_equal = all_equal && at[axis] == at[0];
    }
    constexpr Index batch = ComputeRow<Real>::most_pairs;
    const bool gathers = is_a<PerAxis, Positions> && !all_equal && axis_of_pair != nullptr;
    for (Index first = 0; first < pairs; first += batch, out += batch * size_of<Real>) {
      const Index count = smaller(pairs - first, batch);
      double gathered[batch];
      for (Index i = 0; gathers && i < half_row_bytes<double>(count) / size_of<double>; ++i)
        gathered[i] = at[axis_of_pair[first + smaller(i, count - 1)]];
      run_job<ComputeRow<Real>>(path, at[0], gathers ? &gathered[0] : nullptr, frequencies + first, count, out,
                                out + half_row_bytes<Real>(pairs));
    }
  }
};

// The same with its own copy of the frequencies, which for usual heads lies within the object.
template <class Real>
class OwnedComputedRows : public ComputedRows<Real> {
 public:
  OwnedComputedRows() {}  // NOLINT(modernize-use-equals-default): that would let the arrays be zeroed.
  OwnedComputedRows(const OwnedComputedRows& other) : ComputedRows<Real>(other) { copy_arrays(); }
  OwnedComputedRows& operator=(const OwnedComputedRows& other) {
    if (this == &other) return *this;
    ComputedRows<Real>::operator=(other);
    copy_arrays();
    return *this;
  }

  // Where the frequencies will be kept. Their axes follow them, a byte each.
  double* room_for(Index count) {
    if (count <= usual_head_dim / 2) return usual_;
    wide_.resize(static_cast<std::size_t>(count + count / 8 + 1));
    return wide_.data();
  }

  void keep(const FrequencySpan& span, Path on) {
    ComputedRows<Real>::operator=({span, on});
    copy_arrays();
  }

 private:
  void copy_arrays() {
    const auto count = static_cast<std::size_t>(this->pairs);
    double* own = room_for(this->pairs);
    std::memmove(own, this->frequencies, count * sizeof(double));
    this->frequencies = own;
    if (this->axis_of_pair == nullptr) return;
    this->axis_of_pair = static_cast<std::uint8_t*>(std::memcpy(own + count, this->axis_of_pair, count));
  }

  double usual_[usual_head_dim / 2 + usual_head_dim / 16];
  std::vector<double> wide_;
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
