#include <cmath>
#include <numeric>
#include <rope.hpp>

#include "support/catch.hpp"

using namespace ropekit;

namespace {

Config scaled(Index head_dim, double base, const Scaling& scaling) {
  return {head_dim, base, 8192, {}, 0, RopeKind::SplitHalf, scaling};
}

// Rotates a head of 1, 2, 3, ...
std::vector<float> rotated(const Config& config, Index position) {
  std::vector<float> x(static_cast<std::size_t>(config.head_dim));
  std::iota(x.begin(), x.end(), 1.0f);
  RotaryEmbedding<float>(config).apply(heads_first(x.data(), 1, 1, config.head_dim), starting_at(position));
  return x;
}

void check_near(const std::vector<float>& got, const std::vector<double>& wanted) {
  REQUIRE(got.size() == wanted.size());
  for (std::size_t i = 0; i < got.size(); ++i) CHECK(std::abs(got[i] - wanted[i]) < 1e-4);
}

}  // namespace

TEST_CASE("Llama 3 scaling uses its own constants") {
  const auto pair = [](std::size_t j, const Llama3Scaling& llama) {
    return frequencies(scaled(64, 5e5, llama)).per_pair[j];
  };
  CHECK(pair(31, {32, 8192, 1, 4}) == Approx(9.4183e-8).epsilon(1e-5));
  for (const Llama3Scaling& other :
       {Llama3Scaling{8, 8192, 1, 4}, {32, 4096, 1, 4}, {32, 8192, 1.5, 4}, {32, 8192, 1, 8}}) {
    CHECK(pair(16, other) != pair(16, {32, 8192, 1, 4}));
  }
}

TEST_CASE("a scaling with two of its values swapped is refused") {
  const auto with = [](const Scaling& scaling) {
    Config config = scaled(4, 1e4, scaling);
    config.sequence_length = 100;
    return frequencies(config);
  };
  for (const Scaling& slip : std::vector<Scaling>{
           YarnScaling{32768, 4}, YarnScaling{4, 4096, 1, 32}, DynamicNtkScaling{2048, 2}, Llama3Scaling{8192, 8},
           LongRopeScaling{{1, 2}, {1, 8}, 32, 4096}, LongRopeScaling{{1, 2}, {1, 8}, 32, 4096, 1.2},
           LongRopeScaling{{1, 8}, {1, 2}, 4096, 32}}) {
    CHECK_THROWS_WITH(with(slip), mentions("swapped"));
  }
  CHECK_THROWS_WITH(with(Llama3Scaling{8, 8192, 4, 1}), mentions("at least low_freq_factor"));
  CHECK_THROWS_WITH(with(ProportionalScaling{8, 0.25}), mentions("fraction is 8"));
  CHECK_NOTHROW(with(YarnScaling{32, 4096, 1, 1}));  // Kimi K2.
  CHECK_NOTHROW(with(LongRopeScaling{{1, 2}, {1, 2}, 4096, 0, 1.2}));
  CHECK_NOTHROW(with(LongRopeScaling{{1.1, 2}, {1, 8}, 4096, 32}));
}

TEST_CASE("YaRN honours truncate") {
  CHECK(frequencies(scaled(64, 15e4, YarnScaling{32, 4096, 32, 1, false})).per_pair[17] ==
        Approx(1.2932e-4).epsilon(5e-5));
  CHECK(frequencies(scaled(64, 15e4, YarnScaling{32, 4096, 32, 1, true})).per_pair[17] ==
        Approx(2.2795e-4).epsilon(5e-5));
}

TEST_CASE("YaRN's magnitude goes to the gain or to the softmax") {
  YarnScaling yarn{40, 4096};
  CHECK(frequencies(scaled(64, 1e4, yarn)).gain == Approx(1.3689).epsilon(5e-5));
  CHECK(frequencies(scaled(64, 1e4, yarn)).softmax_factor == 1);
  yarn.mscale = yarn.mscale_all_dim = 1;
  CHECK(frequencies(scaled(64, 1e4, yarn)).gain == 1);
  CHECK(frequencies(scaled(64, 1e4, yarn)).softmax_factor == Approx(1.3689 * 1.3689).epsilon(5e-5));
}

TEST_CASE("a table's capacity does not change its rows") {
  Config small = scaled(64, 1e4, YarnScaling{4, 1024}), large = small;
  large.max_position = 4096;
  small.max_position = 64;
  CHECK(rotated(small, 63) == rotated(large, 63));
  CHECK_THROWS_AS(rotated(small, 64), Error);
  small.max_position = 66;
  for (const Index position : {63, 64, 65}) CHECK(rotated(small, position) == rotated(large, position));
}

TEST_CASE("dynamic NTK depends on the stated length alone") {
  Config config = scaled(128, 1e4, DynamicNtkScaling{2, 2048});
  CHECK_THROWS_WITH(frequencies(config), mentions("sequence_length is unset"));
  const auto base_at = [&](Index length) {
    config.sequence_length = length;
    return std::pow(frequencies(config).per_pair[1], -64);
  };
  CHECK(base_at(100) == Approx(1e4));
  CHECK(base_at(4096) == Approx(30527.74).epsilon(1e-6));
  CHECK_THROWS_WITH(rotated(config, 4096), mentions("sequence_length"));
  CHECK(base_at(100) == Approx(1e4));
  CHECK(frequencies(scaled(128, 1e4, NtkScaling{3})).per_pair[1] == Approx(std::pow(30527.74, -1.0 / 64)));
}

TEST_CASE("LongRoPE switches past the trained length, and never within a prompt") {
  Config config = scaled(4, 1e4, LongRopeScaling{{1, 2}, {4, 8}, 4096, 2});
  CHECK_THROWS_WITH(frequencies(config), mentions("sequence_length is unset"));
  config.sequence_length = 4096;
  CHECK(frequencies(config).per_pair[0] == 1);
  CHECK_THROWS_WITH(rotated(config, 4096), mentions("sequence_length"));
  config.sequence_length = 4097;
  CHECK(frequencies(config).per_pair[0] == 0.25);

  config.sequence_length = 5000;
  const RotaryEmbedding<float> rope(config);
  std::vector<float> whole(4 * 5000, 1.0f), chunked = whole;
  rope.apply(tokens_first(whole.data(), 5000, 1, 4), starting_at(0));
  for (Index first = 0; first < 5000; first += 1024) {
    rope.apply(tokens_first(chunked.data() + 4 * first, std::min<Index>(1024, 5000 - first), 1, 4), starting_at(first));
  }
  CHECK((whole == chunked));
  CHECK(whole[4] == Approx(frequencies(config).gain * (std::cos(0.25) - std::sin(0.25))));
}

TEST_CASE("partial is not proportional") {
  Config partial = scaled(8, 1e4, NoScaling{});
  partial.rotary_dim = 4;
  check_near(rotated(partial, 1), {-1.9841, 1.9599, 2.4624, 4.0198, 5, 6, 7, 8});
  check_near(rotated(scaled(8, 1e4, ProportionalScaling{0.5}), 1), {-3.6671, 1.3910, 3, 4, 3.5430, 6.1697, 7, 8});
}

TEST_CASE("divisors and the caller's frequencies are checked and used") {
  CHECK(frequencies(scaled(4, 16, DivisorScaling{{2, 4}})).per_pair == std::vector<double>{0.5, 0.0625});
  CHECK(frequencies(scaled(4, 16, CustomFrequencies{{3, 0}})).per_pair == std::vector<double>{3, 0});
  CHECK_THROWS_WITH(frequencies(scaled(4, 16, DivisorScaling{{2, 0}})), mentions("divisors is 0"));
  CHECK_THROWS_WITH(frequencies(scaled(4, 16, CustomFrequencies{{1}})), mentions("per_pair has 1 values"));
}

TEST_CASE("each pair turns by its own axis") {
  const bool interleaved = GENERATE(false, true);
  Config config = scaled(128, 1e4, CustomFrequencies{std::vector<double>(64, 0.25)});
  config.axes = interleaved ? interleaved_axes({24, 20, 20}) : sectioned_axes({24, 20, 20});
  const int ids[] = {3, 5, 7};
  for (const Path path : supported_paths()) {
    config.path = path;
    std::vector<float> x(64, 1.0f);
    x.resize(128);
    RotaryEmbedding<float>(config).apply(heads_first(x.data(), 1, 1, 128), per_axis(ids, 3, 1));
    for (std::size_t j = 0; j < 64; ++j) {
      const std::size_t axis = interleaved ? (j < 60 ? j % 3 : 0) : j < 24 ? 0 : j < 44 ? 1 : 2;
      CHECK(std::atan2(x[64 + j], x[j]) == Approx(0.25 * ids[axis]));
    }
  }
}

TEST_CASE("one list of positions drives all axes of text, and none of a grid") {
  Config config = scaled(12, 1e4, NoScaling{});
  const std::vector<float> plain = rotated(config, 9);
  config.axes = ernie_axes(2, 2, 2);
  CHECK(config.axes.of_pair == std::vector<std::uint8_t>{1, 2, 1, 2, 0, 0});
  CHECK(rotated(config, 9) == plain);
  config.axes = grid_axes(6);
  CHECK_THROWS_AS(rotated(config, 9), Error);
}

TEST_CASE("axes and prompts are checked before they are built") {
  const Index huge = Index{1} << 62;
  CHECK_THROWS_AS(sectioned_axes({}), Error);
  CHECK_THROWS_AS(sectioned_axes({4, -1}), Error);
  CHECK_THROWS_AS(interleaved_axes({huge, huge}), Error);
  CHECK_THROWS_AS(ernie_axes(2, 3, 2), Error);
  CHECK_THROWS_AS(grid_axes(5), Error);
  CHECK_THROWS_AS(prompt_positions({image_grid(0, 4)}), Error);
  CHECK_THROWS_AS(prompt_positions({video_grid(huge, huge, huge)}), Error);
  CHECK_THROWS_AS(prompt_positions({text_run(max_prompt_tokens), text_run(1)}), Error);
  CHECK(prompt_positions({text_run(20), image_grid(32, 32)}).next == 52);
  CHECK(prompt_positions({image_grid(1, 2)}, 9).ids == std::vector<Index>{9, 9, 9, 9, 9, 10});
  CHECK(prompt_positions({text_run(0)}, 9).next == 9);
}
