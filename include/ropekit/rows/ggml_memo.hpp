// The last frequencies and rows that one thread made for ggml's op. Making them takes longer than turning a token's
// heads, and an engine asks for the same ones in layer after layer.
//
// As in table.hpp, a position's row is the product of a coarse row and a fine one. Here the fine rows are few, and each
// is made when it is first needed, so that a prompt pays for one row in every few tokens.
#pragma once

#include <cstddef>

#include "../model/ggml.hpp"
#include "computed.hpp"
#include "write.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class Real>
class GgmlMemo {
 public:
  static constexpr Index most_pairs = usual_head_dim / 2, most_fine_rows = 16;

  ROPEKIT_INLINE static GgmlMemo& of_this_thread() {
    static thread_local GgmlMemo memo;
    return *opaque(&memo);  // In a shared library, GCC would ask the loader for the address at every use.
  }

  // `args` have `pairs` pairs, at most `most_pairs`. Throws if they are unusable.
  ROPEKIT_INLINE const ComputedRows<Real>& rows_for(const GgmlRope& args, Index pairs) {
    if (ROPEKIT_UNLIKELY(!holds(args, pairs))) remember(args);
    return rows_;
  }

  // The rest are for the arguments last given to `rows_for`.

  // How many axes there are, up to the last that drives a pair. For text, llama.cpp leaves a fourth one at 0.
  Index axes_used() const { return axes_used_; }

  // The row of the one token at `positions`, on one axis or four.
  ROPEKIT_INLINE Run row_at(const std::int32_t* positions, Index axes) {
    const bool is_kept = ROPEKIT_LIKELY(has_row_) && ROPEKIT_LIKELY(position_[0] == positions[0]) &&
                         (ROPEKIT_LIKELY(axes == 1) || std::memcmp(position_, positions, sizeof position_) == 0);
    if (!is_kept) make_row(positions, axes);
    return {row_, nullptr, half_row_bytes<Real>(rows_.pairs), 0, 1, false};
  }

  // The run of up to `tokens` rows from `position`, which is the same on every axis. It is valid until the next one.
  Run run_from(Index position, Index tokens) {
    const Index row_bytes = rows_.row_bytes(), first = position & (fine_count_ - 1), coarse = position - first;
    tokens = smaller(tokens, fine_count_ - first);
    if (coarse != coarse_position_) write_row(coarse, coarse_);
    coarse_position_ = coarse;
    for (Index fine = first; fine < first + tokens; ++fine) {
      if ((fine_made_ >> fine & 1) == 0) write_row(fine, fine_ + fine * row_bytes);
      fine_made_ |= 1U << fine;
    }
    return {fine_ + first * row_bytes, coarse_, row_bytes / 2, row_bytes, tokens, false};
  }

 private:
  static constexpr Index widest_row = 2 * half_row_bytes<Real>(most_pairs), no_position = INT64_MIN;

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
    coarse_position_ = no_position;
    fine_made_ = 0;
    fine_count_ = most_fine_rows;
    while (fine_count_ * rows_.row_bytes() > size_of<decltype(fine_)>) fine_count_ /= 2;
    axes_used_ = 1;
    for (Index j = 0; rows_.axis_of_pair != nullptr && j < rows_.pairs; ++j)
      axes_used_ = larger(axes_used_, axis_of_pair_[j] + 1);
    if (args.freq_factors == nullptr) return;
    std::memcpy(factors_, args.freq_factors, static_cast<std::size_t>(frequencies.pairs) * sizeof(float));
    args_.freq_factors = factors_;
  }

  ROPEKIT_NOINLINE void make_row(const std::int32_t* positions, Index axes) {
    bool all_equal = true;
    for (Index axis = 1; axis < axes_used_; ++axis) all_equal = all_equal && positions[axis] == positions[0];
    if (all_equal) {
      run_job<StoreRows<Real>>(rows_.path, run_from(positions[0], 1), Real{1}, Real{1}, rows_.pairs,
                               RowPlaces{row_, row_ + rows_.row_bytes() / 2, 0, 1, 0});
    } else {
      rows_.write(per_axis(positions, axes_used_, 1), 0, row_);
    }
    for (Index axis = 0; axis < axes; ++axis) position_[axis] = positions[axis];
    has_row_ = true;
  }

  ROPEKIT_NOINLINE void write_row(Index position, Byte* out) const { rows_.write(SameForAll<Index>{position}, 0, out); }

  GgmlRope args_;
  ComputedRows<Real> rows_;
  std::int32_t position_[4] = {};
  bool has_row_ = false;
  alignas(widest_vector) Byte row_[widest_row] = {};
  alignas(widest_vector) Byte coarse_[widest_row] = {}, fine_[2 * widest_row] = {};
  Index coarse_position_ = 0, axes_used_ = 0;
  Index fine_count_ = 0;         // A power of two. Bits depend on it, so only the width may.
  std::uint32_t fine_made_ = 0;  // A bit for each fine row.
  float factors_[most_pairs] = {};
  double frequencies_[most_pairs] = {};
  std::uint8_t axis_of_pair_[most_pairs] = {};
};

// The row source for ggml's op. A span too long for a memo has none, and works every row out.
template <class Real>
struct GgmlRows : ComputedRows<Real> {
  static constexpr bool takes_fractions = false, may_look_up = true;
  static constexpr Index longest_run = GgmlMemo<Real>::most_fine_rows;

  GgmlMemo<Real>* memo;

  bool looks_up() const { return memo != nullptr; }
  Run look_up(Index position, Index tokens, int /*step*/) const { return memo->run_from(position, tokens); }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
