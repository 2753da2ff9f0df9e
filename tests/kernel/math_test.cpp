// ropekit's own sine, cosine, logarithm and powers, against long double.
#include "support/tensor.hpp"

using namespace test;

namespace {

// Where long double is only a double, its own error is as large as ours.
constexpr long double ulp = std::numeric_limits<double>::epsilon() + 2 * std::numeric_limits<long double>::epsilon();

}  // namespace

TEMPLATE_TEST_CASE("sine and cosine hold in every quadrant, at its ends and far out", "", float, double) {
  Random random(1);
  std::vector<double> frequencies = random.values<double>(37), positions{0, 1, -1};
  for (int eighth = 0; eighth <= 16; ++eighth) frequencies.push_back(eighth * 0.78539816339744831);
  for (int power = -30; power < 23; ++power) positions.push_back(std::ldexp(random.values<double>(1)[0], power));
  const auto pairs = static_cast<Index>(frequencies.size()), rows = static_cast<Index>(positions.size());
  const Config config = config_of(2 * pairs, RopeKind::SplitHalf, 0, GENERATE(from_range(supported_paths())));
  std::vector<TestType> table(2 * frequencies.size() * positions.size());
  ComputedRope<TestType>(config, {frequencies.data(), pairs})
      .write_rows(cos_sin_pairs(table.data(), rows, pairs), positions);

  const TestType* next = table.data();
  long double worst = 0;
  for (const long double position : positions) {
    for (const double frequency : frequencies) {
      // One rounding of the result, and the angle's own in double.
      const long double angle = position * frequency;
      const long double allowed = (sizeof(TestType) == 4 ? 3.1e-8L : 0) + ulp * (2 + 1.5L * std::abs(angle));
      for (const long double exact : {std::cos(angle), std::sin(angle)})
        worst = std::max(worst, std::abs(*next++ - exact) / allowed);
    }
  }
  CHECK(worst <= 1);
  CHECK(table[0] == 1);
  CHECK(table[1] == 0);
}

TEST_CASE("the logarithm is within two units in the last place, beside 1 too") {
  std::vector<double> values{std::numeric_limits<double>::max(), 5e-324, 0.7071, 0.70709, 2, 0.5, 10000};
  for (const double value : Random(2).values<double>(2000)) {
    const auto i = static_cast<int>(values.size());
    values.push_back(i % 3 == 0 ? 1 + std::ldexp(value, -2 - i % 45)
                                : std::ldexp(std::abs(value), i % 3 == 1 ? i % 5 - 2 : i - 1000));
  }
  long double worst = 0;
  for (const double value : values) {
    worst = std::max(worst, std::abs(detail::natural_log(value) / std::log(static_cast<long double>(value)) - 1));
  }
  CHECK(worst <= 2 * ulp);
  CHECK(detail::natural_log(1) == 0);
}

TEST_CASE("frequencies are within two units in the last place, for any base and width") {
  Config config = config_of(GENERATE(2, 6, 80, 128, 130, 4096), RopeKind::SplitHalf);
  config.base = GENERATE(0.001, 1.0, 1.0001, 100.0, 1e4, 11585.0, 5e5, 1e9, 1e30);
  const std::vector<double> got = frequencies(config).per_pair;
  long double worst = 0;
  for (std::size_t j = 0; j < got.size(); ++j) {
    const long double exponent = -static_cast<long double>(j) / static_cast<long double>(got.size());
    // The reference's rounded exponent counts for more as the base grows.
    const long double allowed = 2 * ulp + std::abs(std::log(config.base)) * std::numeric_limits<long double>::epsilon();
    worst = std::max(worst, std::abs(got[j] / std::pow(static_cast<long double>(config.base), exponent) - 1) / allowed);
  }
  CAPTURE(config.head_dim, config.base);
  CHECK(worst <= 1);
  CHECK(got[0] == 1);
}
