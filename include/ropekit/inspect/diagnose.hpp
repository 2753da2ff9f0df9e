// Names the RoPE that someone else applied, from heads before and after it.
#pragma once

#include <string_view>

#include "evidence.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace inspect {

struct Difference {
  std::string_view field;  ///< "kind", "span", "gain", "reversed", "base", "frequencies" or "data".
  std::string text;
};

/// A member is unset when the data cannot tell, and a range holds every value that the data allows.
struct Diagnosis {
  std::optional<RopeKind> kind;
  std::optional<Range<Index>> rotary_offset, rotary_dim;
  std::optional<Range<double>> gain;
  std::optional<bool> reversed;
  std::vector<Range<double>> frequencies;  ///< Of the narrowest possible span, once its start is known.
  /// Among the first `unscaled_pairs` pairs, each is slower than the one before by exp(`decay`). With `rotary_dim` that
  /// gives the base, which is set if known within a factor of 2. NTK scaling is a change of base, and shows as one.
  std::optional<Range<double>> decay, base;
  Index unscaled_pairs = 0;
  std::vector<Difference> differences;  ///< From the config, if one was given. Empty if it reproduces the data.
  std::string summary;                  ///< All of the above, as lines to print.
};

}  // namespace inspect

namespace detail {

template <class Data>
class Diagnoser {
 public:
  Diagnoser(const Data& data, const Config* expected) : data_(data) {
    const char* obstacle = find_rotation();
    describe();
    if (obstacle != nullptr) say("{}", obstacle);
    if (expected != nullptr) compare(*expected);
  }

  inspect::Diagnosis result;

 private:
  using PairMotion = decltype(std::declval<Data>().motion(0, 0));
  static constexpr double fastest_usual = 1.5;  // Radians a position. Unscaled RoPE starts at 1.
  static constexpr Interval usual_frequencies{-fastest_usual, fastest_usual};
  struct Decay {
    Interval rate;
    Index pairs;
  };

  // Returns what stopped it early, if anything did.
  const char* find_rotation() {
    if (!data_.changed) return "Nothing moved: the positions are 0, the heads are zero or RoPE was not applied.";
    auto layouts = possible_layouts();
    if (layouts.empty()) return "No pairing keeps the pairs' lengths: something other than RoPE changed these heads.";
    const auto all = [&](const auto& holds) { return std::all_of(layouts.begin(), layouts.end(), holds); };
    const auto drop = [&](const auto& unlikely) {
      layouts.erase(std::remove_if(layouts.begin(), layouts.end(), unlikely), layouts.end());
    };
    const Geometry core = *std::min_element(layouts.begin(), layouts.end(), [](const Geometry& a, const Geometry& b) {
      return a.pairs != b.pairs ? a.pairs < b.pairs : a.offset > b.offset;
    });
    if (all([&](const Geometry& other) { return other.kind == core.kind; })) result.kind = core.kind;

    const char* obstacle = nullptr;
    if (!result.kind || !all([&](const Geometry& other) { return same_partners(other, core); })) {
      obstacle = "Several layouts fit: give more heads, and positions other than 0.";
    } else if (!read_frequencies(core)) {
      obstacle = "The angles are not proportional to the positions: are these the positions that were used?";
    } else {
      // Frequencies start near 1 and fall, so no span starts before a pair at 1, or with a far slower pair.
      const bool at_one = find_decay(core) && first_.contains(*result.reversed ? -1 : 1);
      if (at_one || (core.offset > 0 && is_cliff(core, -1, 0))) {
        drop([&](const Geometry& other) { return other.offset < core.offset; });
      }
      const Index end = core.offset + 2 * core.pairs;
      if (core.kind == RopeKind::Interleaved && end + 2 <= core.head_dim &&
          is_cliff(core, core.pairs, core.pairs - 1)) {
        drop([&](const Geometry& other) { return other.offset + 2 * other.pairs > end; });
      }
    }
    for (const Geometry& layout : layouts) {
      widen(result.rotary_offset, {layout.offset, layout.offset});
      widen(result.rotary_dim, {2 * layout.pairs, 2 * layout.pairs});
    }
    if (result.rotary_offset->low != result.rotary_offset->high) result.frequencies.clear();
    if (result.decay) {
      const Interval base{base_for(result.rotary_dim->low).low, base_for(result.rotary_dim->high).high};
      if (base.high < 2 * base.low) result.base = base;
    }
    return obstacle;
  }

  static bool same_partners(const Geometry& a, const Geometry& b) {
    return a.kind == RopeKind::Interleaved ? (a.offset - b.offset) % 2 == 0 : a.pairs == b.pairs;
  }

  // Unset if the layout does not fit. `gain_of(x, y)` is `gain_as_pair`.
  template <class GainOf>
  std::optional<Interval> gain_with(const Geometry& layout, const GainOf& gain_of) const {
    const auto changed = data_.changed.value_or(inspect::Range<Index>{layout.offset, layout.offset});
    const Index into = changed.low - layout.offset;
    if (into < 0 || changed.high >= layout.offset + 2 * layout.pairs) return std::nullopt;
    Interval gain{0, max_magnitude};
    for (Index i = 0; i < layout.pairs; ++i) {  // Starts at a pair that moved, where a wrong layout fails at once.
      const Index j = (i + (layout.kind == RopeKind::Interleaved ? into / 2 : into)) % layout.pairs;
      const std::optional<Interval> own = gain_of(layout.first_of(j), layout.second_of(j));
      if (own) gain = {std::max(gain.low, own->low), std::min(gain.high, own->high)};
      if (!own || gain.low > gain.high) return std::nullopt;
    }
    return gain;
  }

  auto possible_layouts() {
    std::vector<Geometry> layouts;
    const Index size = data_.head_dim;
    // By x: how far away the last partner tried was, and the outcome.
    std::vector<std::pair<Index, std::optional<Interval>>> tried(static_cast<std::size_t>(size));
    const auto gain_of = [&](Index x, Index y) {
      auto& [distance, gain] = tried[static_cast<std::size_t>(x)];
      if (std::exchange(distance, y - x) != y - x) gain = data_.gain_as_pair(x, y);
      return gain;
    };
    for (const RopeKind kind : {RopeKind::Interleaved, RopeKind::SplitHalf}) {
      for (Index pairs = 1; 2 * pairs <= size; ++pairs) {
        for (Index offset = 0; offset + 2 * pairs <= size; ++offset) {
          const Geometry layout{size, offset, pairs, kind, Path::Portable};
          if (const auto gain = gain_with(layout, gain_of)) {
            layouts.push_back(layout);
            widen(result.gain, *gain);
          }
        }
      }
    }
    return layouts;
  }

  bool read_frequencies(const Geometry& core) {
    bool forward = false, backward = false;
    for (Index j = 0; j < core.pairs; ++j) {
      motions_.push_back(data_.motion(core.first_of(j), core.second_of(j)));
      const std::optional<Interval> frequency = frequency_in(motions_.back(), {-data_.fastest, data_.fastest});
      if (!frequency) {
        result.frequencies.clear();
        return false;
      }
      result.frequencies.push_back(*frequency);
      // Even positions cannot tell f from f - pi, so the direction goes by the usual frequencies where one fits.
      const bool unusual = largest_size(*frequency) > fastest_usual;
      const Interval usual =
          unusual ? frequency_in(motions_.back(), usual_frequencies).value_or(*frequency) : *frequency;
      forward = forward || usual.low > 0;
      backward = backward || usual.high < 0;
    }
    if (forward != backward) result.reversed = backward;
    return true;
  }

  // Whether the still pair just outside the core is too slow to be the next in line after `edge`. Between two pairs,
  // scaling divides by 64 at most, and a base up to 1e8 by 1e8^(1 / pairs).
  bool is_cliff(const Geometry& core, Index outside, Index edge) const {
    const Index x = core.first_of(outside), y = core.second_of(outside);
    if (x < 0 || !data_.gain_as_pair(x, y)) return false;
    const std::optional<Interval> speed = frequency_in(data_.motion(x, y), usual_frequencies);
    const std::optional<Interval> inner = frequency_in(motions_[static_cast<std::size_t>(edge)], usual_frequencies);
    const double drop = outside < 0 ? 2 : 64 * std::pow(1e8, 1 / static_cast<double>(core.pairs + 1));
    return speed && inner && largest_size(*speed) * drop < smallest_size(*inner);
  }

  // Where pair 0 aliases even among the usual frequencies, only 1 is tried.
  bool find_decay(const Geometry& core) {
    if (motions_[0].least_blur() > 1) return false;  // Fast pairs would fit anything, and favour a low base.
    int found = 0;
    Decay last{};
    for (const double sign : {1.0, -1.0}) {
      const std::optional<Interval> measured =
          frequency_in(motions_[0], sign > 0 ? Interval{0, fastest_usual} : Interval{-fastest_usual, 0});
      if (!measured) continue;
      const Interval first =
          largest_size(*measured) < 1.1 * smallest_size(*measured) ? *measured : Interval{sign, sign};
      const std::optional<Decay> decay = fit_decay(first, core.pairs);
      if (!decay) continue;
      ++found;
      first_ = first;
      last = *decay;
    }
    if (found != 1) return false;
    result.reversed = first_.low < 0;
    result.decay = last.rate;
    result.unscaled_pairs = last.pairs;
    return true;
  }

  std::optional<Decay> fit_decay(const Interval& first, Index pairs) const {
    const auto fit = [&](const Interval& within, Index count) {
      return possible_values(within, [&](const Interval& rate) {
        const double least = std::exp(-rate.high), most = std::exp(-rate.low);
        Interval next = first;
        for (std::size_t j = 0; j < static_cast<std::size_t>(count); ++j) {
          if (!motions_[j].allows(next)) return false;
          next = {next.low * (first.low > 0 ? least : most), next.high * (first.low > 0 ? most : least)};
        }
        return true;
      });
    };
    const Interval any{2 * std::log(10.0) / static_cast<double>(data_.head_dim),
                       std::log(1e12) / static_cast<double>(pairs)};  // Bases from 10 to 1e12.
    Index fitting = 0;
    Interval rate = any;
    for (Index failing = pairs + 1, count = pairs; fitting + 1 < failing; count = (fitting + failing) / 2) {
      const auto rates = fit(any, count);
      (rates ? fitting : failing) = count;
      rate = rates.value_or(rate);
    }
    if (fitting < 4 || 4 * fitting < pairs) return std::nullopt;
    if (fitting < pairs) {  // Scaling slows pairs down. A faster one is something else, such as an image's second axis.
      const double plain = first.high * std::exp(-rate.low * static_cast<double>(fitting));
      const Interval slower{std::min(plain, 0.0), std::max(plain, 0.0)};
      if (!frequency_in(motions_[static_cast<std::size_t>(fitting)], slower)) return std::nullopt;
    }
    // In a narrow span even pair 1 may be scaled; then pair 2 must clearly agree with it.
    const Interval third = result.frequencies[2];
    if (rate.high > 2.4 && largest_size(third) > 1.02 * smallest_size(third)) return std::nullopt;
    // Where angles alias, a fit may be chance. The run's first pairs must find it alone, for the others to confirm it.
    const Index finders = fitting < pairs ? fitting / 2 : std::max(Index{2}, pairs - 4);
    const Interval found = fit(any, finders).value_or(any);
    if (found.high > 1.1 * found.low) return std::nullopt;
    // Scaling sets in gradually and would bias the fit, so the answer comes from the pairs within ten times the first.
    const Index fast = std::clamp(static_cast<Index>(std::log(10.0) / rate.high), Index{2}, finders);
    const Interval within{found.low * 0.8, found.high * 1.25};
    const std::optional<Interval> answer = fit(within, fast);
    const bool sharp = answer && answer->high < 1.1 * answer->low && answer->low > std::max(any.low, within.low) &&
                       answer->high < std::min(any.high, within.high);
    return sharp ? std::optional(Decay{*answer, fitting}) : std::nullopt;
  }

  Interval base_for(Index rotary_dim) const {
    const double pairs = static_cast<double>(rotary_dim) / 2;
    return {std::exp(std::min(result.decay->low * pairs, 700.0)),
            std::exp(std::min(result.decay->high * pairs, 700.0))};
  }

  template <class... Values>
  static std::string worded(const char* format, Values... values) {
    Status text;
    refuse(text, format, values...);
    return text.message();
  }
  template <class Number>
  static std::string shown(const std::optional<inspect::Range<Number>>& range) {
    if (!range) return "cannot tell";
    const std::string low = worded("{}", range->low), high = worded("{}", range->high);
    return low == high ? low : low + " to " + high;
  }
  template <class... Values>
  void say(const char* format, Values... values) {
    result.summary += worded(format, values...) + '\n';
  }
  template <class... Values>
  void differ(const char* field, const char* format, Values... values) {
    result.differences.push_back({field, worded(format, values...)});
    say("Differs: {}", result.differences.back().text.c_str());
  }

  void describe() {
    say("pairing: {}", result.kind ? name(*result.kind) : "cannot tell");
    say("rotary_offset: {}\nrotary_dim: {}", shown(result.rotary_offset).c_str(), shown(result.rotary_dim).c_str());
    say("direction: {}", !result.reversed ? "cannot tell" : (*result.reversed ? "reversed" : "forward"));
    say("gain: {}\nbase: {}", shown(result.gain).c_str(), shown(result.base).c_str());
    if (!result.decay) return;
    if (const auto [least, most] = *result.rotary_dim; least != most) {
      say("The span may hold pairs too slow to see; larger positions would show them.");
      for (const Index width : {least, most}) {
        say("If rotary_dim is {}, base is {}.", width, shown(std::optional(base_for(width))).c_str());
      }
    }
    if (result.frequencies.empty()) return;  // Pairs cannot be numbered until the span's start is known.
    if (!first_.contains(1) && !first_.contains(-1)) {
      say("Pair 0 is scaled to {}.", shown(std::optional(first_)).c_str());
    }
    if (2 * result.unscaled_pairs < result.rotary_dim->low) say("Pairs from {} on are scaled.", result.unscaled_pairs);
  }

  void compare(const Config& config) {
    const Geometry layout = geometry_of(config, RopeKind::Unset);
    const Frequencies wanted = frequencies(config);
    require(config.head_dim == data_.head_dim, "the views have head_dim {}; the config's is {}", data_.head_dim,
            config.head_dim);
    const auto axes = static_cast<int>(data_.axes());
    require(axes == config.axes.count || (axes == 1 && !config.axes.spatial),
            "the positions have {} axes; the config has {}", axes, config.axes.count);
    // The first of `count` pairs that `motion_of` does not allow the config's frequency.
    const auto first_misfit = [&](std::size_t count, const auto& motion_of) {
      std::size_t j = 0;
      while (j < count &&
             motion_of(j).allows({wanted.per_pair[j], wanted.per_pair[j]}, axes == 1 ? 0 : config.axes.of_pair[j])) {
        ++j;
      }
      return j;
    };
    const auto own_motion = [&](std::size_t j) {
      return data_.motion(layout.first_of(static_cast<Index>(j)), layout.second_of(static_cast<Index>(j)));
    };
    const auto own_gain = gain_with(layout, [&](Index x, Index y) { return data_.gain_as_pair(x, y); });
    const std::size_t pairs = wanted.per_pair.size(), own_misfit = own_gain ? first_misfit(pairs, own_motion) : 0;

    const auto gain = own_gain ? own_gain : result.gain;
    if (gain && !gain->contains(wanted.gain)) {
      differ("gain", "the gain is {}; the config's is {}", shown(gain).c_str(), wanted.gain);
    }
    if (own_misfit == pairs) {
      if (result.differences.empty()) say("The config reproduces this data; what cannot be told is not confirmed.");
      return;
    }
    if (result.kind && result.kind != config.kind) {
      differ("kind", "the pairing is {}; the config's is {}", name(*result.kind), name(config.kind));
    }
    const std::size_t before_causes = result.differences.size();  // What follows would each explain wrong frequencies.
    if (result.rotary_dim &&
        !(result.rotary_dim->contains(2 * layout.pairs) && result.rotary_offset->contains(layout.offset))) {
      differ("span", "rotary_dim is {} at offset {}; the config's is {} at offset {}", shown(result.rotary_dim).c_str(),
             shown(result.rotary_offset).c_str(), 2 * layout.pairs, layout.offset);
    }
    if (result.reversed && result.reversed != (wanted.per_pair[0] < 0)) {
      differ("reversed", "the pairs turn the other way from the config's");
    }
    if (result.decay && pairs > 1 && std::abs(wanted.per_pair[1]) > 0) {
      const Index width = result.rotary_dim->low == result.rotary_dim->high ? result.rotary_dim->low : 2 * layout.pairs;
      const Interval base = base_for(width);
      const bool same_decay = result.decay->contains(std::log(std::abs(wanted.per_pair[0] / wanted.per_pair[1])));
      if (result.rotary_dim->contains(width) && !same_decay && !base.contains(config.base)) {
        differ("base", "the base is {} for rotary_dim {}; the config's is {}", shown(std::optional(base)).c_str(),
               width, config.base);
      }
    }
    const std::size_t seen = std::min(pairs, result.frequencies.size());
    const std::size_t j = first_misfit(seen, [&](std::size_t i) -> const PairMotion& { return motions_[i]; });
    if (j < seen && result.differences.size() == before_causes) {
      differ("frequencies", "pair {} is the first not to turn as the config says: {} radians a position, against {}{}",
             j, shown(std::optional(result.frequencies[j])).c_str(), wanted.per_pair[j],
             axes == 1 ? "" : " (or it follows another axis)");
    }
    if (result.differences.empty()) differ("data", "the config does not reproduce this data at these positions");
  }

  const Data& data_;
  std::vector<PairMotion> motions_;
  Interval first_{};  // The frequency of pair 0 that `result.decay` goes with.
};

template <class Before, class After, class Positions, class Data = Evidence<>>
inspect::Diagnosis diagnosis_of(const View<Before>& before, const View<After>& after, const Positions& positions,
                                const Config* expected, const inspect::Tolerance& tolerance) {
  const Data data(before, after, positions, tolerance);
  return Diagnoser<Data>(data, expected).result;
}

}  // namespace detail

namespace inspect {

/// Works out the rotation that took `before` to `after`. The views have equal sizes, any element types and finite
/// values; `positions` is as for `apply`, and may be negative or fractional. A few heads at a few dozen positions, both
/// neighbouring and distant, tell the most.
template <class Before, class After, class Positions>
Diagnosis diagnose(const View<Before>& before, const View<After>& after, const Positions& positions,
                   const Tolerance& tolerance = {}) {
  return detail::diagnosis_of(before, after, detail::as_positions(positions), nullptr, tolerance);
}

/// Also lists how that rotation differs from `expected`, which needs its `kind`.
template <class Before, class After, class Positions>
Diagnosis diagnose(const View<Before>& before, const View<After>& after, const Positions& positions,
                   const Config& expected, const Tolerance& tolerance = {}) {
  return detail::diagnosis_of(before, after, detail::as_positions(positions), &expected, tolerance);
}

}  // namespace inspect
ROPEKIT_NAMESPACE_END
