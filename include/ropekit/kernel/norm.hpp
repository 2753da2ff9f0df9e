// An RMS norm in two steps: measuring heads, and writing them out weighted.
#pragma once

#include <cmath>

#include "../options.hpp"
#include "walk.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Whether a sum of squares is far from both ends of its type's range. If not, `exact_squares` redoes it.
template <class Real>
ROPEKIT_INLINE bool is_trusted([[maybe_unused]] Real sum) {
  if constexpr (std::is_same_v<Real, double>) {
    return true;
  } else {  // From 2^-100 to 2^126. One comparison of the bits tests both ends, and for NaN.
    return bit_cast<std::uint32_t>(sum) - (27U << 23) < (226U << 23);
  }
}

template <class T>
ROPEKIT_COLD double exact_squares(const Byte* head, Index length) {
  double sum = 0;
  for (Index i = 0; i < length; ++i) {
    const double x = static_cast<RealOf<T>>(read<T>(head + i * size_of<T>));
    sum += x * x;  // The square of a float is exact in double, so fusing cannot change it.
  }
  return sum;
}

// The same for a vector of sums. Compilers vectorise a loop of fixed length that has no exit.
template <class Real, std::size_t Lanes>
ROPEKIT_INLINE bool are_trusted(const Real (&sums)[Lanes]) {
  int doubts = 0;
  for (const Real sum : sums) doubts |= is_trusted(sum) ? 0 : -1;
  return doubts == 0;
}

// Writes a head's partial sums of squares. Every layer keeps as many as the widest has lanes, and they are added in the
// same order, so all get the same bits. `Block` elements go at a time, as far as they can.
template <class L, class T, Index Block, class V>
ROPEKIT_INLINE void sum_squares(const Byte* head, Index length, V* sums) {
  constexpr Index partials = widest_vector / size_of<RealOf<T>>, lanes = lanes_of<L, RealOf<T>>,
                  parts = partials / lanes;
  V own[parts];
  repeat<parts>([&](Index part) ROPEKIT_LAMBDA { own[part] = L::fill(RealOf<T>{0}); });
  const auto add = [&](Index at, auto width) ROPEKIT_LAMBDA {
    const auto values = source(head + at * size_of<T>, width, size_of<T>);
    repeat<parts>([&](Index part) ROPEKIT_LAMBDA {
      auto x = load_at<L, T>(values, part * lanes);
      own[part] = L::mul_add(x, x, own[part]);
    });
  };
  for (; length >= Block; length -= Block, head += Block * size_of<T>)
    repeat<Block / partials>([&](Index i) ROPEKIT_LAMBDA { add(i * partials, Whole{}); });
  if (length != 0) for_each_vector<partials>(length, false, add);
  repeat<parts>([&](Index part) ROPEKIT_LAMBDA { sums[part] = own[part]; });
}

// Calls `visit(first, count, sums)` on a vector's worth of heads at a time, with each one's sum of squares. Heads are
// numbered token after token.
template <class L, class T, class Visit>
ROPEKIT_INLINE void for_sums_of_squares(const Heads<const Byte*>& from, HeadCount count, Index length,
                                        const Visit& visit) {
  using Real = RealOf<T>;
  using V = VectorOf<L, Real>;
  constexpr Index partials = widest_vector / size_of<Real>, lanes = lanes_of<L, Real>, parts = partials / lanes;
  const Index stride = from.head_stride, total = count.tokens * count.heads;
  const Index skip = wrapping_difference(from.token_stride, wrapping_product(count.heads, stride));
  const Byte* next = from.data;
  Index left_in_token = count.heads;
  for (Index done = 0; done < total; done += lanes) {
    V sums[partials];
    const Index taken = smaller(total - done, lanes);
    if (taken < lanes) repeat<partials>([&](Index i) ROPEKIT_LAMBDA { sums[i] = L::fill(Real{1}); });
    const auto sum_heads = [&](auto block, Index width) ROPEKIT_LAMBDA {
      V* out = sums;
      do {
        sum_squares<L, T, decltype(block)::value>(next, width, out);
        next = advanced(next, stride);
        if (ROPEKIT_UNLIKELY(--left_in_token == 0)) {
          next = advanced(next, skip);
          left_in_token = count.heads;
        }
      } while ((out += parts) != sums + taken * parts);
    };
    // The usual width gets code with no loop along the head, which is a third shorter.
    length == 128 ? sum_heads(std::integral_constant<Index, 128>{}, 128)
                  : sum_heads(std::integral_constant<Index, 4 * partials>{}, length);
    visit(done, taken,
          combine_neighbours<L, Real, partials>(
              0, [&](Index i) ROPEKIT_LAMBDA { return sums[i]; },
              [](const V& a, const V& b) ROPEKIT_LAMBDA { return L::add(a, b); }));
  }
}

// Writes each head's 1 / rms to `factors`, and on to the end of the last vector. `epsilon` has been multiplied by
// `length`, to go with a sum.
template <class T>
struct MeasureEach {
  using Real = RealOf<T>;

  template <class L>
  ROPEKIT_INLINE static void run(const Heads<const Byte*>* from, HeadCount count, Index length, Real epsilon,
                                 Real* factors) {
    const auto width = static_cast<Real>(length);
    for_sums_of_squares<L, T>(*from, count, length, [&](Index first, Index taken, const auto& squares) ROPEKIT_LAMBDA {
      Real sums[lanes_of<L, Real>];
      const auto sum = L::add(squares, L::fill(epsilon));
      store_at<L, Real>(bytes_of(sums), 0, sum);
      store_at<L, Real>(bytes_of(factors), first, L::root(L::div(L::fill(width), sum)));
      if (ROPEKIT_LIKELY(are_trusted(sums))) return;
      for (Index i = first; i < first + taken; ++i) {
        if (is_trusted(sums[i - first])) continue;
        const double exact = exact_squares<T>(from->at(i / count.heads, i % count.heads), length);
        factors[i] = static_cast<Real>(std::sqrt(width / (exact + epsilon)));
      }
    });
  }
};

// Adds the squares of one token's heads to `total`.
template <class T>
struct MeasureAll {
  using Real = RealOf<T>;

  template <class L>
  ROPEKIT_INLINE static void run(const Heads<const Byte*>* from, Index count, Index length, double* total) {
    double so_far = *total;
    for_sums_of_squares<L, T>(
        *from, {1, count}, length, [&](Index first, Index taken, const auto& squares) ROPEKIT_LAMBDA {
          Real sums[lanes_of<L, Real>];
          store_at<L, Real>(bytes_of(sums), 0, squares);
          if (ROPEKIT_LIKELY(are_trusted(sums))) {
            for (Index i = 0; i < taken; ++i) so_far += sums[i];
          } else {
            for (Index i = 0; i < taken; ++i)
              so_far += is_trusted(sums[i]) ? sums[i] : exact_squares<T>(from->at(0, first + i), length);
          }
        });
    *total = so_far;
  }
};

// What turns a head into its normed self: x * factor * (offset + weight).
template <class Real>
struct Weighting {
  const Real* factors;  // One for each head.
  const Byte* weights;
  Index weights_stride;  // Bytes from one head's weights to the next one's; 0 if they share them.
  Real offset;
  Index prefetch_bytes;  // From a head to one that will be measured next, or 0.
};

// Writes the normed heads as Real, packed, to `out`, which may be where they are. `Weight` is None if there are none.
template <class T, class Weight>
struct Weigh {
  using Real = RealOf<T>;

  template <class L>
  ROPEKIT_INLINE static void run(Heads<const Byte*> from, HeadCount count, Index length, Weighting<Real> by,
                                 Byte* out) {
    for_each_head(count, [&](Index token, Index head) ROPEKIT_LAMBDA {
      const Byte* in = from.at(token, head);
      [[maybe_unused]] const Byte* weights = by.weights + head * by.weights_stride;
      const auto factor = L::fill(*by.factors++);
      for_each_vector<lanes_of<L, Real>>(length, in != out, [&](Index i, auto lanes) ROPEKIT_LAMBDA {
        prefetch<1>(in + i * size_of<T>, by.prefetch_bytes);
        auto x = L::mul(load_at<L, T>(in, i, lanes), factor);
        if constexpr (!std::is_same_v<Weight, None>) {
          x = L::mul(x, L::add(load_weights<L>(source(weights + i * size_of<Weight>, lanes, size_of<Weight>)),
                               L::fill(by.offset)));
        }
        store_at<L, Real>(out, i, x, lanes);
      });
      out += length * size_of<Real>;
    });
  }

  template <class L>
  ROPEKIT_INLINE static VectorOf<L, Real> load_weights(const Byte* from) {
    if constexpr (std::is_same_v<Real, float>) {
      return Format<L, Weight>::load(from);
    } else {  // No layer widens to double.
      double wide[lanes_of<L, double>];
      for (Index i = 0; i < lanes_of<L, double>; ++i)
        wide[i] = static_cast<float>(read<Weight>(from + i * size_of<Weight>));
      return Format<L, double>::load(bytes_of(wide));
    }
  }
};

// Writes `offset + weight` as floats, to the end of the last vector.
template <class Weight>
struct WidenWeights {
  template <class L>
  ROPEKIT_INLINE static void run(const Byte* weights, Index length, float offset, Byte* out) {
    for_each_vector<lanes_of<L, float>>(length, true, [&](Index i, auto lanes) ROPEKIT_LAMBDA {
      store_at<L, float>(out, i, L::add(load_at<L, Weight>(weights, i, lanes), L::fill(offset)));
    });
  }
};

// Returns the weights as floats: the caller's own where they already are, or else written to `room`.
template <class Float>
const Byte* weights_as_floats(Path path, const Weights& weights, Index length, float offset, Float* room) {
  const auto* data = static_cast<const Byte*>(weights.data);
  if (weights.type == Weights::Type::Float && offset == 0) return data;
  for (Index i = 0; weights.type == Weights::Type::Absent && i < length; ++i) room[i] = 1;
  if (weights.type == Weights::Type::Float) run_job<WidenWeights<float>>(path, data, length, offset, bytes_of(room));
  if (weights.type == Weights::Type::Float16)
    run_job<WidenWeights<float16>>(path, data, length, offset, bytes_of(room));
  if (weights.type == Weights::Type::Bfloat16)
    run_job<WidenWeights<bfloat16>>(path, data, length, offset, bytes_of(room));
  return bytes_of(room);
}

template <class T>
ROPEKIT_NOINLINE void weigh(Path path, Weights::Type type, Heads<const Byte*> from, HeadCount count, Index length,
                            const Weighting<RealOf<T>>& by, Byte* out) {
  switch (type) {
    case Weights::Type::Absent: return run_job<Weigh<T, None>>(path, from, count, length, by, out);
    case Weights::Type::Float: return run_job<Weigh<T, float>>(path, from, count, length, by, out);
    case Weights::Type::Float16: return run_job<Weigh<T, float16>>(path, from, count, length, by, out);
    case Weights::Type::Bfloat16: return run_job<Weigh<T, bfloat16>>(path, from, count, length, by, out);
  }
}

ROPEKIT_INLINE Index weight_bytes(const Weights& weights) {
  return weights.type == Weights::Type::Absent ? 0 : (weights.type == Weights::Type::Float ? 4 : 2);
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
