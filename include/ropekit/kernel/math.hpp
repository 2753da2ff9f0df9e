// Sine, cosine, logarithm and powers in double. They are ropekit's own so that they run on whole vectors, and give the
// same bits with every C library.
#pragma once

#include "../path.hpp"
#include "row.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

inline constexpr auto inverse_factorials = [] {
  Several<double, 18> table{};
  double factorial = 1;
  for (int n = 0; n < 18; factorial *= ++n) table.at[n] = 1 / factorial;
  return table;
}();

// 1 / N! + x / (N + Step)! + x^2 / (N + 2 Step)! + ..., as far as Last!.
template <class L, int N, int Step, int Last>
ROPEKIT_INLINE typename L::F64 series(const typename L::F64& x) {
  constexpr int top = Last - (Last - N) % Step;
  auto sum = L::fill(inverse_factorials.at[top]);
  ROPEKIT_UNROLL
  for (int n = top - Step; n >= N; n -= Step) sum = L::mul_add(sum, x, L::fill(inverse_factorials.at[n]));
  return sum;
}

// The angle frequency * position as -2 to 2 quarter turns.
template <class L>
ROPEKIT_INLINE typename L::F64 quarter_turns(const typename L::F64& frequency, const typename L::F64& position) {
  // Count in turns, and drop the whole ones. The clamp acts only past 2^49 turns, where the angle is lost anyway.
  const auto rate = L::mul(frequency, L::fill(-1 / two_pi));
  const auto fraction = L::mul_sub(rate, position, L::round(L::mul(rate, position)));
  return L::greater(L::lesser(L::mul(fraction, L::fill(4.0)), L::fill(2.25)), L::fill(-2.25));
}

// Of an angle from `quarter_turns`, with enough terms to be rounded to Real.
template <class L, class Real>
ROPEKIT_INLINE Angles<typename L::F64> cos_and_sin(const typename L::F64& quarters) {
  const auto one = L::fill(1.0), two = L::fill(2.0), minus_one = L::fill(-1.0);
  // What whole quarter turns leave is within pi / 4, where the series are short.
  const auto whole = L::round(quarters), x = L::mul(L::mul_sub(whole, one, quarters), L::fill(two_pi / 4));
  const auto square = L::mul_sub(x, x, L::fill(0.0));
  constexpr int last = std::is_same_v<Real, double> ? 17 : 11;
  Angles<typename L::F64> rest{series<L, 0, 2, last>(square), L::mul(series<L, 1, 2, last>(square), x)};
  // For -2 to 2 quarter turns, cos is 1 - |n| and sin is n (2 - |n|), exactly.
  const auto size = L::greater(whole, L::mul(whole, minus_one));
  return add_angles<L>(rest, {L::mul_sub(size, one, one), L::mul(whole, L::mul_sub(size, one, two))});
}

// A positive number as 2^whole * e^rest, with |rest| under 0.35.
struct Logarithm {
  double whole, rest;

  static constexpr double of_two = 0.693147180559945309417;

  explicit Logarithm(double value) {
    int exponent = 0;
    double mantissa = std::frexp(value, &exponent);
    if (mantissa < 0.7071) {
      mantissa += mantissa;
      --exponent;
    }
    // log m = 2 (z + z^3 / 3 + z^5 / 5 + ...), where z = (m - 1) / (m + 1).
    const double z = (mantissa - 1) / (mantissa + 1), square = z * z;
    double tail = 0, power = square;
    for (int odd = 3; odd < 23; odd += 2, power *= square) tail += power / odd;
    whole = exponent;
    rest = (z + z) + rounded((z + z) * tail);
  }

  double natural() const { return rounded(whole * of_two) + rest; }
};

// Not inlined, since the scalings call it often enough to matter to code size.
ROPEKIT_NOINLINE inline double natural_log(double value) { return Logarithm(value).natural(); }

// Writes base^(-(first + j) / divisor) for j from 0 to `count`, and on to the end of the last vector.
struct FallingPowers {
  static constexpr double lane_numbers[widest_vector / sizeof(double)] = {0, 1, 2, 3, 4, 5, 6, 7};

  template <class L>
  ROPEKIT_INLINE static void run(Logarithm base, double divisor, Index first, Index count, Byte* out) {
    const auto per_step = L::fill(-1 / divisor);
    for (Index j = 0; j < count; j += lanes_of<L, double>) {
      const auto step = L::add(load_at<L, double>(bytes_of(lane_numbers), 0), L::fill(static_cast<double>(first + j)));
      // Whole powers of two are split off in exact arithmetic, so the error does not grow with the exponent.
      const auto twos = L::mul(step, L::fill(base.whole));
      const auto rest = L::mul(step, L::fill(base.rest));
      const auto whole = L::round(L::mul(L::mul_add(rest, L::fill(1 / Logarithm::of_two), twos), per_step));
      const auto left = L::mul_add(whole, L::fill(divisor), twos);
      const auto x = L::mul(L::mul_add(left, L::fill(Logarithm::of_two), rest), per_step);
      const auto power = L::power_of_two(L::greater(L::lesser(whole, L::fill(1023.0)), L::fill(-1022.0)));
      store_at<L, double>(out, j, L::mul(series<L, 0, 1, 13>(x), power));
    }
  }
};

// Divides `values[j]` by base^((first + j) / divisor), to within about two units in the last place.
ROPEKIT_NOINLINE inline void divide_by_powers(double* values, Index count, const Logarithm& base, Index divisor,
                                              Index first = 0) {
  constexpr Index batch = 64;
  double powers[batch];
  for (Index done = 0; done < count; done += batch) {
    const Index length = smaller(count - done, batch);
    run_job<FallingPowers>(best_path(), base, static_cast<double>(divisor), first + done, length, bytes_of(powers));
    for (Index j = 0; j < length; ++j) values[done + j] *= powers[j];
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
