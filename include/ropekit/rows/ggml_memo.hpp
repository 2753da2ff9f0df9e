// The last frequencies and the last row that one thread made for ggml's op. Making them takes longer than turning a
// decode step's heads, and an engine asks for the same ones in layer after layer.
#pragma once

#include <cstddef>

#include "../model/ggml.hpp"
#include "computed.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class Real>
class GgmlMemo {
 public:
  static constexpr Index most_pairs = usual_head_dim / 2;

  ROPEKIT_INLINE static GgmlMemo& of_this_thread() {
    static thread_local GgmlMemo memo;
    return *opaque(&memo);  // In a shared library, GCC would ask the loader for the address at every use.
  }

  // `args` have `pairs` pairs, at most `most_pairs`. Throws if they are unusable.
  ROPEKIT_INLINE const ComputedRows<Real>& rows_for(const GgmlRope& args, Index pairs) {
    if (ROPEKIT_UNLIKELY(!holds(args, pairs))) remember(args);
    return rows_;
  }

  // The row of the one token at `positions`, on one axis or four, for the arguments last given to `rows_for`.
  ROPEKIT_INLINE Run row_at(const std::int32_t* positions, Index axes) {
    const bool is_kept = ROPEKIT_LIKELY(has_row_) && ROPEKIT_LIKELY(position_[0] == positions[0]) &&
                         (ROPEKIT_LIKELY(axes == 1) || std::memcmp(position_, positions, sizeof position_) == 0);
    if (!is_kept) make_row(positions, axes);
    return {row_, nullptr, half_row_bytes<Real>(rows_.pairs), 0, 1, false};
  }

 private:
  ROPEKIT_INLINE bool holds(const GgmlRope& args, Index pairs) const {
    // The numbers up to and including `sections` have no padding between them, and are compared as bits.
    constexpr std::size_t numbers = offsetof(GgmlRope, sections) + sizeof args.sections;
    static_assert(numbers == 13 * 4, "a new field of GgmlRope must be compared too");
    auto differences = static_cast<std::uint32_t>((rows_.pairs ^ pairs) | (args.backward != args_.backward ? 1 : 0) |
                                                  (args.truncate != args_.truncate ? 1 : 0));
    repeat<numbers / 4>([&](Index i) ROPEKIT_LAMBDA {
      differences |= read<std::uint32_t>(bytes_of(&args) + 4 * i) ^ read<std::uint32_t>(bytes_of(&args_) + 4 * i);
    });
    if (ROPEKIT_UNLIKELY(differences != 0)) return false;
    return ROPEKIT_LIKELY(args.freq_factors == nullptr) ? args_.freq_factors == nullptr : holds_factors(args);
  }

  ROPEKIT_NOINLINE bool holds_factors(const GgmlRope& args) const {
    return args_.freq_factors != nullptr && args.n_freq_factors >= rows_.pairs &&
           std::memcmp(bytes_of(args.freq_factors), factors_, static_cast<std::size_t>(rows_.pairs) * sizeof(float)) ==
               0;
  }

  ROPEKIT_NOINLINE void remember(const GgmlRope& args) {
    rows_.pairs = 0;  // Holds nothing, should the arguments be refused.
    has_row_ = false;
    const GgmlFrequencies frequencies(args);
    rows_ = {frequencies.write(0, frequencies.pairs, frequencies_, axis_of_pair_), best_path()};
    args_ = args;
    if (args.freq_factors == nullptr) return;
    std::memcpy(factors_, args.freq_factors, static_cast<std::size_t>(frequencies.pairs) * sizeof(float));
    args_.freq_factors = factors_;
  }

  ROPEKIT_NOINLINE void make_row(const std::int32_t* positions, Index axes) {
    rows_.write(per_axis(positions, axes, 1), 0, row_);
    for (Index axis = 0; axis < axes; ++axis) position_[axis] = positions[axis];
    has_row_ = true;
  }

  GgmlRope args_;
  ComputedRows<Real> rows_;
  std::int32_t position_[4] = {};
  bool has_row_ = false;
  alignas(widest_vector) Byte row_[2 * half_row_bytes<Real>(most_pairs)] = {};
  float factors_[most_pairs] = {};
  double frequencies_[most_pairs] = {};
  std::uint8_t axis_of_pair_[most_pairs] = {};
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
