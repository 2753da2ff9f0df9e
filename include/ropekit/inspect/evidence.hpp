// What heads before and after a rotation rule out. Every reading has an error bound, and a layout or frequency is
// dropped only when it breaks one, so the true one always survives.
#pragma once

#include "measure.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace inspect {

/// The values from `low` to `high`, both included.
template <class Number>
struct Range {
  Number low, high;

  bool contains(Number value) const { return low <= value && value <= high; }
};

/// The error allowed to the other implementation, beyond the rounding of its number format.
struct Tolerance {
  double noise = 1e-6;  ///< As a share of a pair's length. Raise it for a coarse table or approximate sines.
  double drift = 4e-6;  ///< As a share of the angle. Covers angles formed in float, as transformers and ggml do.
};

}  // namespace inspect

namespace detail {

using Interval = inspect::Range<double>;

inline double largest_size(const Interval& range) { return std::max(-range.low, range.high); }
inline double smallest_size(const Interval& range) { return std::max({range.low, -range.high, 0.0}); }
inline double wrapped(double angle) { return angle - two_pi * std::floor(angle / two_pi + 0.5); }

template <class Number>
void widen(std::optional<inspect::Range<Number>>& range, const inspect::Range<Number>& more) {
  range = range ? inspect::Range<Number>{std::min(range->low, more.low), std::max(range->high, more.high)} : more;
}

// The value nearest `from` that `possible(interval)` cannot rule out. Once `budget` is spent, nothing is ruled out.
template <class Possible>
std::optional<double> first_possible(double from, double to, const Possible& possible, int depth, int& budget) {
  if (!possible(Interval{std::min(from, to), std::max(from, to)})) return std::nullopt;
  if (depth == 0 || --budget < 0) return from;
  const double middle = (from + to) / 2;
  const auto found = first_possible(from, middle, possible, depth - 1, budget);
  return found ? found : first_possible(middle, to, possible, depth - 1, budget);
}

// An interval around every possible value in `within`. Aliases make it wide; none is preferred to another.
template <class Possible>
std::optional<Interval> possible_values(const Interval& within, const Possible& possible) {
  int budgets[2] = {1 << 15, 1 << 15};
  const auto low = first_possible(within.low, within.high, possible, 38, budgets[0]);
  const auto high = low ? first_possible(within.high, *low, possible, 38, budgets[1]) : low;
  return high ? std::optional(Interval{*low, *high}) : std::nullopt;
}

// Over `steps` positions a pair turned by `angle` +- `slack`, give or take whole turns. Drift acts on `reach`.
struct Turn {
  double steps, reach, angle, slack;
};

// One pair's turns, as read against each axis of the positions.
template <class Turns = std::vector<Turn>>
struct Motion {
  std::vector<Turns> by_axis;
  double drift;

  bool allows(const Interval& frequency, std::size_t axis) const {
    const double middle = (frequency.low + frequency.high) / 2, spread = drift * largest_size(frequency);
    for (const Turn& turn : by_axis[axis]) {
      const double slack = turn.slack + std::abs(turn.steps) * (frequency.high - middle) + turn.reach * spread;
      if (std::abs(wrapped(turn.steps * middle - turn.angle)) > slack) return false;
    }
    return true;
  }
  bool allows(const Interval& frequency) const {
    for (std::size_t axis = 0; axis < by_axis.size(); ++axis) {
      if (allows(frequency, axis)) return true;
    }
    return false;
  }
  // In radians, how uncertain the best reading would be for a frequency of 1.
  double least_blur() const {
    double least = two_pi;
    for (const Turns& turns : by_axis) {
      for (const Turn& turn : turns) {
        if (std::abs(turn.steps) > 0) least = std::min(least, turn.slack + turn.reach * drift);
      }
    }
    return least;
  }
};

// Unset if no frequency in `within` makes the pair's angles proportional to the positions.
template <class Turns>
std::optional<Interval> frequency_in(const Motion<Turns>& pair, const Interval& within) {
  return possible_values(within, [&](const Interval& range) { return pair.allows(range); });
}

template <class Real = double>
class Evidence {
 public:
  template <class Before, class After, class Positions>
  Evidence(const View<Before>& before, const View<After>& after, const Positions& positions,
           const inspect::Tolerance& tolerance)
      : head_dim(before.head_dim), heads_(before.heads), tolerance_(tolerance) {
    require(
        before.batch == after.batch && heads_ == after.heads && before.seq == after.seq && head_dim == after.head_dim,
        "before has batch, heads, seq, head_dim {}, {}, {}, {}; after has {}, {}, {}, {}", before.batch, heads_,
        before.seq, head_dim, after.batch, after.heads, after.seq, after.head_dim);
    for (const double& share : {tolerance.noise, tolerance.drift}) {
      require(is_finite(share) && share >= 0 && share <= 0.25, "a tolerance is {}; it must be 0 to 0.25", share);
    }
    before_ = copy_of("before", before);
    after_ = copy_of("after", after);
    require(!share_bytes(Footprint(before), Footprint(after)),
            "before and after share memory; copy the heads before rotating them");
    read_positions(positions, before.batch, before.seq);

    // Dumps are often widened to float, so the values say more about `after` than its type does.
    const bool brain = std::is_same_v<const Before, const bfloat16> || after_fits<bfloat16>();
    const bool half = std::is_same_v<const Before, const float16> || after_fits<float16>();
    // Four roundings (input, table, product and sum), and one more for their second-order terms.
    rounding_ = 5 * (brain ? 0x1p-8 : (half ? 0x1p-11 : 0x1p-24));
    underflow_ = half ? 0x1p-22 : 0x1p-122;
    for (std::size_t i = 0; i < before_.size(); ++i) {
      const Index element = static_cast<Index>(i) % head_dim;
      const bool same = std::abs(after_[i] - before_[i]) <= rounding_ * std::abs(before_[i]) + underflow_;
      if (!same) widen(changed, {element, element});
    }
  }

  Index head_dim;
  std::optional<inspect::Range<Index>> changed;  // From the first element that changed to the last.
  double fastest = two_pi / 2;  // At whole positions, anything faster is the same rotation as something slower.
  std::size_t axes() const { return positions_.size(); }

  // The gains with which elements x and y may be a pair: every length scales alike and a token's heads turn alike.
  // `turns`, if given, gets each token's angle and slack.
  std::optional<Interval> gain_as_pair(Index x, Index y, std::vector<Turn>* turns = nullptr) const {
    Interval gain{1 / max_magnitude, max_magnitude};
    const double error = 1.5 * rounding_ + tolerance_.noise;
    for (Index token = 0; token < static_cast<Index>(positions_[0].size()); ++token) {
      std::optional<Interval> arc;
      for (Index head = 0; head < heads_; ++head) {
        const Index row = (token * heads_ + head) * head_dim;
        const auto i = static_cast<std::size_t>(row + x), j = static_cast<std::size_t>(row + y);
        const double from = std::hypot(before_[i], before_[j]), to = std::hypot(after_[i], after_[j]);
        gain.low = std::max(gain.low, (to - underflow_) / ((from + underflow_) * (1 + error)));
        if (from > underflow_) gain.high = std::min(gain.high, (to + underflow_) / ((from - underflow_) * (1 - error)));
        if (gain.low > gain.high) return std::nullopt;
        const double lost = 2 * underflow_ / std::max(std::min(from, to), underflow_);
        if (lost > 0.5) continue;  // Too short to point anywhere.
        narrow(arc, {before_[i] / from, before_[j] / from}, {after_[i] / to, after_[j] / to}, lost);
        if (arc->low > arc->high) return std::nullopt;
      }
      const Interval found = arc.value_or(Interval{-two_pi, two_pi});
      if (turns != nullptr) turns->push_back({0, 0, (found.low + found.high) / 2, (found.high - found.low) / 2});
    }
    return gain;
  }

  // x and y have a `gain_as_pair`.
  auto motion(Index x, Index y) const {
    std::vector<Turn> of_token;
    gain_as_pair(x, y, &of_token);
    Motion<> result{{}, tolerance_.drift};
    for (const auto& sorted : positions_) {
      std::vector<Turn> turns(2 * sorted.size() - 1);
      Turn* const whole = turns.data() + sorted.size() - 1;
      for (std::size_t i = 0; i < sorted.size(); ++i) {
        const auto [position, token] = sorted[i];
        whole[i] = {position, std::abs(position), of_token[token].angle, of_token[token].slack};
        if (i == 0) continue;
        // Steps between neighbours come first: they are short where positions are large, and so alias least.
        const Turn &a = whole[i - 1], &b = whole[i];
        turns[i - 1] = {b.steps - a.steps, a.reach + b.reach, b.angle - a.angle, a.slack + b.slack};
      }
      result.by_axis.push_back(std::move(turns));
    }
    return result;
  }

 private:
  // As [token][head][element], with the batch folded into the tokens.
  template <class T>
  static std::vector<Real> copy_of(const char* name, const View<T>& view) {
    require_readable(name, view);
    const auto cell = [&](Index row, Index i) {
      const Index head = row % view.heads, token = row / view.heads % view.seq, batch = row / view.heads / view.seq;
      const double value = element_at(view, batch, head, token, i);
      require(is_finite(value) && std::abs(value) < 1e300, "{} holds {} at batch {}, head {}, token {}, element {}",
              name, value, batch, head, token, i);
      return value;
    };
    return tabulate(view.batch * view.seq * view.heads, view.head_dim, cell).values;
  }

  template <class Positions>
  void read_positions(const Positions& positions, Index batch, Index seq) {
    Index count = 1;
    if constexpr (is_a<PerAxis, Positions>) count = positions.axes;
    require(count >= 1 && count <= max_axes, "per_axis has {} axes; it must have 1 to {}", count, max_axes);
    require_positions(positions, {batch, seq, static_cast<int>(count), false});
    for (int axis = 0; axis < count; ++axis) {
      auto& sorted = positions_.emplace_back();
      for (Index token = 0; token < batch * seq; ++token) {
        const auto at = static_cast<Real>(positions.at(token / seq * batch_step(positions, seq) + token % seq, axis));
        require(std::abs(at) <= 1e12, "the position of token {} is {}; its size must be at most 1e12", token, at);
        if (std::floor(at) < at) fastest = 7;  // Past DINOv3's 2 pi.
        sorted.emplace_back(at, static_cast<std::size_t>(token));
      }
      std::sort(sorted.begin(), sorted.end());
    }
  }

  template <class Half>
  bool after_fits() const {
    return std::all_of(after_.begin(), after_.end(), [](double value) {
      return std::abs(value) < 0x1.ffp127 &&
             !(std::abs(static_cast<float>(Half(static_cast<float>(value))) - value) > 0);
    });
  }

  // Cuts `arc` down to the angles that take unit vector `a` to `b`. Each element's rounding error follows the size of
  // its own two terms, so a pair near an axis shows far smaller turns than the format's precision suggests.
  void narrow(std::optional<Interval>& arc, inspect::Point a, inspect::Point b, double lost) const {
    const double cos = a.x * b.x + a.y * b.y, sin = a.x * b.y - a.y * b.x;
    const double sideways = (std::abs(a.x * cos) + std::abs(a.y * sin)) * std::abs(b.y) +
                            (std::abs(a.y * cos) + std::abs(a.x * sin)) * std::abs(b.x);
    const double slack = rounding_ * sideways + 1.1 * tolerance_.noise + 2 * lost + 1e-12;
    double angle = std::atan2(sin, cos);
    if (!arc) arc = Interval{angle - slack, angle + slack};
    const double middle = (arc->low + arc->high) / 2;
    angle = middle + wrapped(angle - middle);
    arc = Interval{std::max(arc->low, angle - slack), std::min(arc->high, angle + slack)};
  }

  Index heads_;
  inspect::Tolerance tolerance_;
  std::vector<Real> before_, after_;
  std::vector<std::vector<std::pair<Real, std::size_t>>> positions_;  // For each axis, sorted, with their tokens.
  double rounding_ = 0, underflow_ = 0;
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
