// The rotation in long double, sharing no code with the library, and how far a result may lie from it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <random>
#include <rope.hpp>
#include <vector>

namespace test {

using namespace ropekit;
using Exact = std::vector<long double>;

inline constexpr std::array both_kinds{RopeKind::Interleaved, RopeKind::SplitHalf};

inline Config config_of(Index head_dim, RopeKind kind, Index max_position = 4096, Path path = best_path()) {
  Config config;
  config.head_dim = head_dim;
  config.kind = kind;
  config.max_position = max_position;
  config.path = path;
  return config;
}

template <class T>
long double widen(T value) {
  return static_cast<std::conditional_t<sizeof(T) == 8, double, float>>(value);
}
template <class T>
T narrow(long double value) {
  return static_cast<T>(static_cast<std::conditional_t<sizeof(T) == 8, double, float>>(value));
}
template <class T>
Exact widen(const T* values, Index count) {
  Exact out;
  for (Index i = 0; i < count; ++i) out.push_back(widen(values[i]));
  return out;
}

template <class T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0);
}

// The same numbers from every standard library.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  Index between(Index low, Index high) {
    return low + static_cast<Index>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool flip() { return between(0, 1) == 1; }
  template <class T>
  std::vector<T> values(Index count) {
    std::vector<T> out(static_cast<std::size_t>(count));
    for (T& value : out) value = narrow<T>(static_cast<double>(engine_() >> 11) * 0x1p-51 - 2);
    return out;
  }
  std::vector<Index> positions(Index count, Index low, Index high) {
    std::vector<Index> out(static_cast<std::size_t>(count));
    for (Index& position : out) position = between(low, high);
    return out;
  }

 private:
  std::mt19937_64 engine_;
};

inline std::pair<std::size_t, std::size_t> elements_of(const Config& config, Index pair) {
  const Index half = config.rotary_dim.value_or(config.head_dim) / 2;
  const bool adjacent = config.kind == RopeKind::Interleaved;
  const Index first = config.rotary_offset + (adjacent ? 2 * pair : pair);
  return {static_cast<std::size_t>(first), static_cast<std::size_t>(first + (adjacent ? 1 : half))};
}

// An unscaled config's rotation of one head, with a position for each axis.
inline Exact rotated(const Config& config, Exact head, const Exact& position) {
  const Index width = config.rotary_dim.value_or(config.head_dim);
  for (Index j = 0; j < width / 2; ++j) {
    const long double frequency = std::pow(static_cast<long double>(config.base),
                                           -2.0L * static_cast<long double>(j) / static_cast<long double>(width));
    const long double angle =
        frequency * position[position.size() > 1 ? config.axes.of_pair[static_cast<std::size_t>(j)] : 0];
    const auto [a, b] = elements_of(config, j);
    const long double x = head[a], y = head[b], c = std::cos(angle), s = std::sin(angle);
    head[a] = config.gain * (x * c - y * s);
    head[b] = config.gain * (y * c + x * s);
  }
  return head;
}

// Half a unit in the last place of a half type.
template <class T>
long double one_rounding(long double value) {
  if (sizeof(T) != 2 || value == 0) return 0;
  const int exponent = std::ilogb(value);
  return std::ldexp(1.0L, std::is_same_v<T, float16> ? std::max(exponent, -14) - 11 : exponent - 8);
}

// The documented bound, as a share of the pair's length.
template <class T>
long double bound(long double position) {
  return sizeof(T) == 8 ? 1e-15L + 4e-16L * std::abs(position) : 4e-7L;
}

// The worst error in a head as a share of what is allowed, so at most 1 passes. A NaN gives 1e9.
template <class T>
long double error_share(const Config& config, const T* result, const Exact& exact, long double allowed) {
  Exact length;
  for (const long double value : exact) length.push_back(std::abs(value));
  for (Index j = 0; j < config.rotary_dim.value_or(config.head_dim) / 2; ++j) {
    const auto [a, b] = elements_of(config, j);
    length[a] = length[b] = std::hypot(exact[a], exact[b]);
  }
  long double worst = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    if (!detail::is_finite(static_cast<double>(widen(result[i])))) return 1e9;
    const long double error = std::abs(widen(result[i]) - exact[i]), slack = allowed * length[i];
    if (error > 0) worst = std::max(worst, error / (slack + one_rounding<T>(std::abs(exact[i]) + slack) + 1e-300L));
  }
  return worst;
}

}  // namespace test
