// A span shorter than any vector is copied out to the width of one and back.
#pragma once

#include "rotation.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// All that `rotate_padded` needs to know of a rotation's template arguments, so that one copy of it serves them all.
struct RotatorFacts {
  Index from_size, to_size;
  bool split, per_element;
};

// Copies two stretches of `bytes` each, the second of which lies a gap after the first.
ROPEKIT_NOINLINE inline void copy_halves(Byte* to, Index to_gap, const Byte* from, Index from_gap, Index bytes) {
  std::memcpy(to, from, static_cast<std::size_t>(bytes));
  std::memcpy(to + to_gap, from + from_gap, static_cast<std::size_t>(bytes));
}

// `rotate` turns each padded head.
template <class Real>
ROPEKIT_COLD void rotate_padded(const Rotation<Real>& job, Pass<Real>* rotate, RotatorFacts facts) {
  constexpr Index pairs = widest_vector / size_of<Real>, room = 2 * widest_vector;
  // Elements from the first half of a span to its second, in the copy and in the tensor.
  const Index own_gap = facts.split ? pairs : job.pairs, gap = facts.split ? job.span_pairs : job.pairs;
  const Index half_row = job.pairs * size_of<Real>;
  Byte in[room] = {}, out[room], rows[2 * room] = {};
  Rotation<Real> padded = job;
  padded.from.data = in;
  padded.to.data = out;
  padded.count = {1, 1};
  padded.pairs = padded.span_pairs = pairs;
  const RowStart own{rows, job.starts->coarse == nullptr ? nullptr : rows + room};
  padded.starts = &own;
  padded.starts_end = &own + 1;
  padded.to_sin = facts.per_element ? room : widest_vector;
  Index token = 0;
  for (const RowStart* start = job.starts; start != job.starts_end; ++start) {
    if (own.coarse != nullptr) copy_halves(rows + room, widest_vector, start->coarse, job.to_sin, half_row);
    for (Index i = 0; i < job.count.tokens; ++i, ++token) {
      const Byte* cos = start->cos + i * job.row_stride;
      if (facts.per_element) {
        copy_halves(rows, own_gap * size_of<Real>, cos, gap * size_of<Real>, half_row);
        copy_halves(rows + room, own_gap * size_of<Real>, cos + job.to_sin, gap * size_of<Real>, half_row);
      } else {
        copy_halves(rows, widest_vector, cos, job.to_sin, half_row);
      }
      for (Index head = 0; head < job.count.heads; ++head) {
        copy_halves(in, own_gap * facts.from_size, job.from.at(token, head), gap * facts.from_size,
                    job.pairs * facts.from_size);
        rotate(&padded, 0);
        copy_halves(job.to.at(token, head), gap * facts.to_size, out, own_gap * facts.to_size,
                    job.pairs * facts.to_size);
      }
    }
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
