// Half-precision conversion, and NaN and infinity.
#include <limits>

#include "support/tensor.hpp"

using namespace test;

namespace {

// A value from its fields, for a format with `fraction` bits after the point.
double decode(unsigned bits, int fraction) {
  const int bias = (1 << (14 - fraction)) - 1, exponent = static_cast<int>(bits & 0x7fff) >> fraction;
  const unsigned digits = bits & ((1U << fraction) - 1);
  const double size =
      std::ldexp(digits + (exponent == 0 ? 0 : 1U << fraction), std::max(exponent, 1) - bias - fraction);
  return (bits & 0x8000) != 0 ? -size : size;
}

// Converts through the kernel: as elements that are carried over, after two that turn.
template <class To, class From>
std::vector<To> converted(std::vector<From> values, Path path) {
  const std::size_t count = values.size();
  values.resize((count / 64 + 1) * 64);
  std::vector<From> heads;
  for (auto next = values.begin(); next != values.end(); next += 64) {
    heads.resize(heads.size() + 2);
    heads.insert(heads.end(), next, next + 64);
  }
  Config config = config_of(66, RopeKind::SplitHalf, 1, path);
  config.rotary_dim = 2;
  std::vector<To> wide(heads.size()), out;
  const auto rows = static_cast<Index>(heads.size() / 66);
  RotaryEmbedding<float, RopeKind::SplitHalf>(config).apply(heads_first(heads, rows, 1, 66),
                                                            into(heads_first(wide, rows, 1, 66)), starting_at(0));
  for (std::size_t i = 0; i < count; ++i) out.push_back(wide[i / 64 * 66 + 2 + i % 64]);
  return out;
}

}  // namespace

TEMPLATE_TEST_CASE("every half pattern, tie and overflow converts alike on every path", "", float16, bfloat16) {
  constexpr int fraction = std::is_same_v<TestType, float16> ? 10 : 7;
  constexpr unsigned infinity = 0x7fffU >> fraction << fraction;
  const Path path = GENERATE(from_range(supported_paths()));
  INFO(name(path));

  std::vector<TestType> patterns(65536);
  for (unsigned bits = 0; bits < 65536; ++bits) patterns[bits].bits = static_cast<std::uint16_t>(bits);
  const auto widened = converted<float>(patterns, path);

  std::vector<float> inputs;
  std::vector<unsigned> expected;
  int wrong = 0;
  for (unsigned bits = 0; bits < 65536; ++bits) {
    const unsigned size = bits & 0x7fff;
    const double value = decode(bits, fraction);
    if (size >= infinity) {
      wrong += (size == infinity ? widened[bits] == std::copysign(HUGE_VAL, value) : std::isnan(widened[bits])) ? 0 : 1;
      continue;
    }
    wrong += widened[bits] == value && std::signbit(widened[bits]) == std::signbit(value) ? 0 : 1;
    if (path == Path::Avx512Bf16 && fraction == 7 && size < 0x80) continue;  // The instruction flushes subnormals.
    const auto tie = static_cast<float>((value + decode(bits + 1, fraction)) / 2);
    inputs.insert(inputs.end(),
                  {static_cast<float>(value), std::nextafter(tie, 0.0F), tie, std::nextafter(tie, tie * HUGE_VALF)});
    expected.insert(expected.end(), {bits, bits, bits + (bits & 1), bits + 1});
  }
  inputs.insert(inputs.end(), {std::numeric_limits<float>::max(), -HUGE_VALF});
  expected.insert(expected.end(), {infinity, 0x8000 | infinity});
  const auto narrowed = converted<TestType>(inputs, path);
  for (std::size_t i = 0; i < inputs.size(); ++i) wrong += narrowed[i].bits == expected[i] ? 0 : 1;
  CHECK(wrong == 0);

  for (const std::uint32_t nan : {0x7f800001U, 0x7fffffffU, 0xffffffffU, 0xff80ffffU, 0x7fc00000U}) {
    CHECK((converted<TestType, float>({detail::bit_cast<float>(nan)}, path)[0].bits & 0x7fffU) > infinity);
  }
}

TEST_CASE("rotated bfloat16 rounds ties to even, overflows to infinity and keeps a NaN") {
  const Path path = GENERATE(from_range(supported_paths()));
  const RopeKind kind = GENERATE(RopeKind::SplitHalf, RopeKind::Interleaved);
  constexpr std::uint16_t any_nan = 0x7fc0;
  const std::pair<std::uint32_t, std::uint16_t> cases[] = {
      {0x3f808000, 0x3f80}, {0x3f818000, 0x3f82}, {0x3f808001, 0x3f81}, {0x3f817fff, 0x3f81},  {0xbfff8000, 0xc000},
      {0x7f7f8000, 0x7f80}, {0xff7f7fff, 0xff7f}, {0xff800000, 0xff80}, {0x7fffffff, any_nan}, {0xffffffff, any_nan}};
  for (const auto& [product, expected] : cases) {
    INFO(name(path) << ", bits " << product);
    const std::vector<float> cos(32, detail::bit_cast<float>(product)), sin(32);
    std::vector<bfloat16> head(64, bfloat16(1.0F));
    TableRope<float>(config_of(64, kind, 1, path), separate_rows(cos.data(), sin.data(), 1, 32))
        .apply(heads_first(head, 1, 1, 64), starting_at(0));
    for (bfloat16& value : head) {
      if (std::isnan(static_cast<float>(value))) value.bits = any_nan;
    }
    CHECK(std::count_if(head.begin(), head.end(), [wanted = expected](bfloat16 x) { return x.bits == wanted; }) == 64);
  }
}

TEMPLATE_TEST_CASE("elements outside the span keep their bits, NaN payloads too", "", float, double, float16,
                   bfloat16) {
  Config config = config_of(33, GENERATE(from_range(both_kinds)), 8, GENERATE(from_range(supported_paths())));
  config.rotary_offset = GENERATE(0, 5);
  config.rotary_dim = config.rotary_offset == 0 ? 32 : 10;
  config.gain = 2;
  const std::uint64_t signalling =
      sizeof(TestType) == 8
          ? 0x7ff0000000000123
          : (sizeof(TestType) == 4 ? 0x7f800123 : (std::is_same_v<TestType, float16> ? 0x7c23 : 0x7f83));
  std::vector<TestType> head(33), copy(33);
  for (TestType& value : head) std::memcpy(&value, &signalling, sizeof value);
  const RotaryEmbedding<TestType> rope(config);
  rope.apply(heads_first(head, 1, 1, 33), into(heads_first(copy, 1, 1, 33)), starting_at(7));
  rope.apply(heads_first(head, 1, 1, 33), starting_at(7));
  for (Index i = 0; i < 33; ++i) {
    if (i >= config.rotary_offset && i < config.rotary_offset + *config.rotary_dim) continue;
    CHECK(std::memcmp(detail::bytes_of(head.data() + i), &signalling, sizeof(TestType)) == 0);
    CHECK(std::memcmp(detail::bytes_of(copy.data() + i), &signalling, sizeof(TestType)) == 0);
  }
}

TEMPLATE_TEST_CASE("a NaN or infinity spoils only its own pair, or its own head under a norm", "", float, bfloat16) {
  const Config config = config_of(70, GENERATE(from_range(both_kinds)), 8, GENERATE(from_range(supported_paths())));
  const RotaryEmbedding<TestType> rope(config);
  const auto input = Random(1).values<TestType>(210);
  const std::vector<float> weight(70, 1);
  auto clean = input, clean_normed = input;
  rope.apply(heads_first(clean, 3, 1, 70), starting_at(7));
  rope.apply(heads_first(clean_normed, 3, 1, 70), starting_at(7), RmsNorm{weight});
  for (Index pair = 0; pair < 35; ++pair) {
    const auto [a, b] = elements_of(config, pair);
    auto x = input;
    x[70 + (pair % 2 == 0 ? a : b)] = static_cast<TestType>(pair % 3 == 0 ? HUGE_VALF : std::nanf(""));
    auto normed = x;
    rope.apply(heads_first(x, 3, 1, 70), starting_at(7));
    for (const std::size_t i : {70 + a, 70 + b}) {
      CHECK_FALSE(std::isfinite(widen(x[i])));
      x[i] = clean[i];
    }
    CHECK(same_bits(x, clean));
    rope.apply(heads_first(normed, 3, 1, 70), starting_at(7), RmsNorm{weight});
    std::copy_n(clean_normed.begin() + 70, 70, normed.begin() + 70);
    CHECK(same_bits(normed, clean_normed));
  }
}

TEST_CASE("an engine's own half type goes in without a copy, at any alignment") {
  struct EngineHalf {
    std::uint16_t raw;
  };
  const RotaryEmbedding<bfloat16> rope(config_of(40, RopeKind::SplitHalf, 8, GENERATE(from_range(supported_paths()))));
  auto expected = Random(2).values<bfloat16>(40);
  std::vector<EngineHalf> own(40);
  unsigned char odd[81];
  std::memcpy(own.data(), expected.data(), 80);
  std::memcpy(odd + 1, expected.data(), 80);
  rope.apply(heads_first(expected, 1, 1, 40), starting_at(7));
  rope.apply(heads_first(as<bfloat16>(own.data()), 1, 1, 40), starting_at(7));
  rope.apply(heads_first(as<bfloat16>(reinterpret_cast<std::uint16_t*>(odd + 1)), 1, 1, 40), starting_at(7));
  CHECK(std::memcmp(own.data(), expected.data(), 80) == 0);
  CHECK(std::memcmp(odd + 1, expected.data(), 80) == 0);
}
