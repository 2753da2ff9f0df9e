// q8_0 and float8_e4m3 caches: writing, reading and shifting them equals the separate steps, bit for bit.
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/steps.hpp"

using namespace test;

namespace {

using Rope = RotaryEmbedding<float>;

// Where the source has the destination's format, padding keeps its bytes, and so do blocks that no step changes.
template <class To, class From>
std::vector<To> stored(const CacheTrial& trial, const Floats& turned, [[maybe_unused]] const std::vector<From>& source,
                       [[maybe_unused]] bool whole_head) {
  std::vector<To> out = encoded<To>(turned);
  if constexpr (std::is_same_v<From, To>) {
    constexpr Index block = detail::block_of<To>;
    const Index first = trial.config.rotary_offset, end = first + *trial.config.rotary_dim,
                width = trial.shape.head_dim;
    for (std::size_t i = 0; i < out.size(); ++i) {
      const Index element = static_cast<Index>(i) * block, at = element % width;
      const bool padding = trial.position(0, element / width / trial.shape.heads) < 0;
      if (padding || (!whole_head && (at + block <= first || at >= end))) out[i] = source[i];
    }
  }
  return out;
}

// Blocks whose largest value is not 127 would change if they were quantised again.
template <class T>
std::vector<T> random_keys(Random& random, const Shape& shape) {
  auto keys = random_tensor<T>(random, shape);
  if constexpr (std::is_same_v<T, q8_0>) {
    for (q8_0& block : keys) {
      for (std::int8_t& value : block.values) value = static_cast<std::int8_t>(value * 3 / 4);
    }
  }
  return keys;
}

template <class From, class To>
void check_copy() {
  for_each_trial<CacheTrial>(16, [](Random& random, const CacheTrial& trial) {
    const Rope rope(trial.config);
    const auto keys = random_keys<From>(random, trial.shape);
    const GuardedTensor<From> source(random, trial.shape, keys);
    const GuardedTensor<To> cache(random, trial.shape, random_tensor<To>(random, trial.shape));
    trial.in_parts([&](Part part) {
      rope.apply(source.view, into(cache.view), trial.positions, SkipNegative{}, trial.scale, part);
    });
    CHECK(same_bits(cache.values(), stored<To>(trial, trial.turned(decoded(keys)), keys, trial.scale.factor != 1)));
    CHECK(same_bits(source.values(), keys));
  });
}

template <class From, class To>
void check_normed_write() {
  for_each_trial<CacheTrial>(16, [](Random& random, const CacheTrial& trial) {
    const Rope rope(trial.config);
    const auto keys = random_keys<From>(random, trial.shape);
    const auto before = random_tensor<To>(random, trial.pages);
    const GuardedTensor<From> source(random, trial.shape, keys);
    const GuardedTensor<To> cache(random, trial.pages, before);
    const RmsNorm norm{trial.weights};
    trial.in_parts([&](Part part) {
      rope.apply(source.view, into(cache.view), trial.positions, SkipNegative{}, trial.scale, part, norm,
                 to_slots(trial.slots));
    });
    CHECK(same_bits(cache.values(), trial.paged(encoded<To>(trial.turned(decoded(keys), norm)), before)));
  });
}

// The values as a call stores them when it turns nothing, at position 0, and what it reads back from them.
template <class To, class From>
std::vector<To> converted(std::vector<From> values, Path path) {
  const Index heads = static_cast<Index>(values.size()) * detail::block_of<From> / 64;
  std::vector<To> out(static_cast<std::size_t>(heads * 64 / detail::block_of<To>));
  Rope(config_of(64, RopeKind::SplitHalf, 1, path))
      .apply(tokens_first(values, 1, heads, 64), into(tokens_first(out, 1, heads, 64)), std::vector<Index>{-1},
             SkipNegative{});
  return out;
}

bool is_nan(float value) { return (detail::bit_cast<std::uint32_t>(value) & 0x7fffffff) > 0x7f800000; }

}  // namespace

TEMPLATE_TEST_CASE("rotating into a quantised cache rounds once", "", q8_0, float8_e4m3) {
  check_copy<float, TestType>();
  check_copy<TestType, TestType>();
  check_copy<TestType, float>();
  check_normed_write<bfloat16, TestType>();
}

TEST_CASE("one quantised format is normed into the other") {
  check_normed_write<q8_0, float8_e4m3>();
  check_normed_write<float8_e4m3, q8_0>();
}

TEMPLATE_TEST_CASE("in place, quantised blocks outside the span keep their bytes", "", q8_0, float8_e4m3) {
  for_each_trial<CacheTrial>(16, [](Random& random, const CacheTrial& trial) {
    const Rope rope(trial.config);
    const auto keys = random_keys<TestType>(random, trial.shape);
    const GuardedTensor<TestType> cache(random, trial.shape, keys), twice(random, trial.shape, keys);
    trial.in_parts([&](Part part) {
      rope.apply(cache.view, trial.positions, SkipNegative{}, trial.scale, part);
      rope.apply(twice.view, into(twice.view), trial.positions, SkipNegative{}, trial.scale, part);
    });
    CHECK(
        same_bits(cache.values(), stored<TestType>(trial, trial.turned(decoded(keys)), keys, trial.scale.factor != 1)));
    CHECK(same_bits(twice.values(), cache.values()));
  });
}

TEST_CASE("q8_0 is normed across heads in place") {
  for_each_trial<CacheTrial>(16, [](Random& random, const CacheTrial& trial) {
    const Rope rope(trial.config);
    const auto keys = random_keys<q8_0>(random, trial.shape);
    const GuardedTensor<q8_0> cache(random, trial.shape, keys);
    const RmsNormAcrossHeads norm{trial.weights_across};
    trial.in_parts(
        [&](Part part) { rope.apply(cache.view, trial.positions, SkipNegative{}, trial.scale, part, norm); });
    CHECK(same_bits(cache.values(), stored<q8_0>(trial, trial.turned(decoded(keys), norm), keys, true)));
  });
}

TEMPLATE_TEST_CASE("a quantised cache shifts in place or from a saved copy, alike on every vector path", "", q8_0,
                   float8_e4m3) {
  for_each_trial<CacheTrial>(16, [](Random& random, CacheTrial& trial) {
    auto amounts = random.positions(trial.shape.seq, 1 - trial.config.max_position, trial.config.max_position - 1);
    if (random.flip()) std::fill(amounts.begin(), amounts.end(), amounts[0]);
    trial.positions = {0};
    const Rope rope(trial.config);
    const auto keys = random_keys<TestType>(random, trial.shape);
    const GuardedTensor<TestType> saved(random, trial.shape, keys),
        cache(random, trial.shape, random_keys<TestType>(random, trial.shape));
    trial.in_parts([&](Part part) { rope.shift(saved.view, into(cache.view), amounts, part); });
    Floats wide = decoded(keys);
    if (trial.config.path != Path::Portable) trial.config.path = best_path();
    Rope(trial.config).shift(view_of(wide, trial.shape), amounts);
    CHECK(same_bits(cache.values(), stored<TestType>(trial, wide, keys, false)));
    trial.in_parts([&](Part part) { rope.shift(saved.view, amounts, part); });
    CHECK(same_bits(saved.values(), cache.values()));
  });
}

TEST_CASE("q8_0 spans of whole blocks shift as their floats do") {
  const auto [width, span, offset] =
      GENERATE(table<Index, Index, Index>({{64, 64, 0}, {128, 128, 0}, {192, 64, 128}, {256, 192, 32}}));
  const Shape shape{1, 3, 20, width};
  Random random(5);
  const auto keys = random_tensor<q8_0>(random, shape);
  auto amounts = random.positions(shape.seq, -2000, 2000);
  std::fill_n(amounts.begin(), 12, -1500);
  for (const Path path : supported_paths()) {
    for (const RopeKind kind : both_kinds) {
      CAPTURE(width, name(path), kind);
      Config config = config_of(width, kind, 2001, path);
      config.rotary_dim = span;
      config.rotary_offset = offset;
      const Rope rope(config);
      Floats wide = decoded(keys);
      rope.shift(view_of(wide, shape), amounts);
      auto wanted = encoded<q8_0>(wide);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        const Index element = static_cast<Index>(i) * 32 % width;
        if (element < offset || element >= offset + span) wanted[i] = keys[i];
      }
      const GuardedTensor<q8_0> cache(random, shape, keys);
      rope.shift(cache.view, amounts);
      CHECK(same_bits(cache.values(), wanted));
    }
  }
}

TEST_CASE("q8_0 rounds ties away from zero, and has stated outcomes for zeros, NaN and infinity") {
  const Path path = GENERATE(from_range(supported_paths()));
  Floats ties;
  for (int twice = -254; ties.size() < 64 * 9; ++twice) {
    if (ties.size() % 32 == 0) ties.push_back(127);
    ties.push_back(static_cast<float>(std::min(twice, 254)) / 2);
  }
  CHECK(same_bits(converted<q8_0>(ties, path), encoded<q8_0>(ties)));

  for (std::size_t at = 0; at < 32; ++at) {
    Floats values = Random(1).values<float>(192);
    std::fill_n(values.begin(), 32, at % 2 == 0 ? 0.0F : -0.0F);
    std::fill_n(values.begin() + 32, 32, 1e-42F);
    const auto last = encoded<q8_0>({values.end() - 32, values.end()});
    values[64 + at] = std::nanf("");
    values[96 + at] = HUGE_VALF;
    values[128 + at] = -HUGE_VALF;
    const auto blocks = converted<q8_0>(values, path);
    CHECK(same_bits({blocks[0], blocks[1], blocks[5]}, std::vector<q8_0>{{}, {}, last[0]}));
    const Floats back = converted<float>(blocks, path);
    CHECK(std::all_of(back.begin() + 64, back.begin() + 160, is_nan));
  }
}

TEST_CASE("q8_0 rounds as roundf does at every tie and on both sides of it") {
  Floats values;  // Each block starts with 127, which makes its scale 1.
  for (int whole = -127; whole < 127; ++whole) {
    values.push_back(127);
    float value = static_cast<float>(whole) + 0.5F;
    for (int i = 0; i < 15; ++i) value = std::nextafter(value, -200.0F);
    for (int i = 0; i < 31; ++i, value = std::nextafter(value, 200.0F)) values.push_back(value);
  }
  Floats wanted = values;
  for (float& value : wanted) value = std::round(value) + 0.0F;  // Adding 0 turns -0 into 0.
  for (const Path path : supported_paths()) {
    INFO(name(path));
    std::vector<q8_0> blocks(254);
    RotaryEmbedding<float>(config_of(32, RopeKind::SplitHalf, 8, path))
        .apply(tokens_first(values, 1, 254, 32), into(tokens_first(blocks.data(), 1, 254, 32)), starting_at(0));
    CHECK(same_bits(decoded(blocks), wanted));
  }
}

TEST_CASE("q8_0 heads and strides must be whole blocks") {
  std::vector<q8_0> blocks(12);
  CHECK_THROWS_WITH(Rope(config_of(48, RopeKind::SplitHalf)).shift(tokens_first(blocks.data(), 2, 2, 48), 1),
                    mentions("whole number of blocks of 32"));
  const Rope rope(config_of(32, RopeKind::SplitHalf));
  for (Index View<q8_0>::* stride : {&View<q8_0>::batch_stride, &View<q8_0>::head_stride, &View<q8_0>::seq_stride}) {
    View<q8_0> view{blocks.data(), 2, 2, 2, 32, 192, 96, 32};
    CHECK(rope.check(view, shifted_by(1)).ok());
    view.*stride += 2;
    CHECK_THAT(rope.check(view, shifted_by(1)).message(), mentions("whole number of blocks of 32"));
  }
  CHECK_THROWS_WITH(tokens_first(blocks, 3, 4, 34), mentions("holds 384 elements"));
  CHECK(tokens_first(blocks, 3, 2, 64).slice_tokens(1, 2).slice_heads(1, 1).data == &blocks[6]);
  CHECK_THROWS_WITH(tokens_first(blocks.data(), 2, 2, 48).slice_heads(1, 1), mentions("inside a block"));
}

TEST_CASE("float8_e4m3 agrees with torch on every pattern and every tie") {
  const auto torch = nlohmann::json::parse(std::ifstream(ROPEKIT_CONFORMANCE_DIR "/float8_e4m3.json"));
  const auto floats_in = [&](const char* key) {
    Floats out;
    for (const auto& bits : torch.at(key)) out.push_back(detail::bit_cast<float>(bits.get<std::uint32_t>()));
    return out;
  };
  const Floats values = floats_in("value_of_code"), inputs = floats_in("inputs");
  std::vector<float8_e4m3> patterns(256), codes(inputs.size());
  for (std::size_t i = 0; i < 256; ++i) patterns[i].bits = static_cast<std::uint8_t>(i);
  for (std::size_t i = 0; i < codes.size(); ++i) codes[i].bits = torch.at("code_of_input").at(i).get<std::uint8_t>();
  const auto check_widened = [&](const Floats& got) {
    CHECK(std::equal(got.begin(), got.end(), values.begin(), values.end(), [](float a, float b) {
      return is_nan(b) ? is_nan(a) : detail::bit_cast<std::uint32_t>(a) == detail::bit_cast<std::uint32_t>(b);
    }));
  };
  REQUIRE(inputs.size() > 1000);
  check_widened(decoded(patterns));
  CHECK(same_bits(encoded<float8_e4m3>(inputs), codes));
  for (const Path path : supported_paths()) {
    INFO(name(path));
    check_widened(converted<float>(patterns, path));
    CHECK(same_bits(converted<float8_e4m3>(inputs, path), codes));
  }
}

TEST_CASE("float8_e4m3 saturates at 448, and keeps a NaN") {
  Floats values{448, 464, 465, 480, 1e30F, HUGE_VALF, -465, -HUGE_VALF, std::nanf("")};
  values.resize(64);
  const Path path = GENERATE(from_range(supported_paths()));
  for (const Floats& back : {decoded(encoded<float8_e4m3>(values)), decoded(converted<float8_e4m3>(values, path))}) {
    CHECK(Floats(back.begin(), back.begin() + 8) == Floats{448, 448, 448, 448, 448, 448, -448, -448});
    CHECK(is_nan(back[8]));
  }
}
