#include <cmath>
#include <fstream>
#include <iterator>
#include <limits>
#include <nlohmann/json.hpp>
#include <rope.hpp>

#include "support/catch.hpp"

using namespace ropekit;

namespace {

std::vector<double> per_pair(Index pairs, const Axes& axes, const Scaling& scaling = {}) {
  Config config{2 * pairs, 16};
  config.axes = axes;
  config.scaling = scaling;
  config.sequence_length = 200;
  return frequencies(config).per_pair;
}

std::vector<Index> times(const PromptPositions& prompt) { return {prompt.ids.data(), prompt.ids.data() + prompt.seq}; }

// The code of docs/images.md.
void rotate_prompt(const RotaryEmbedding<float>& rope, View<float> q_view, View<float> k_view, View<float> next_token) {
  const auto prompt = prompt_positions({text_run(2), video_grid(4, 2, 2, 1.5), text_run(3)});
  rope.apply_qk(q_view, k_view, per_axis(prompt.ids.data(), prompt.axes, prompt.seq));
  rope.apply(next_token, starting_at(prompt.next));  // 10, although the prompt has 21 tokens
}

void flux(View<float> q_view, View<float> k_view) {
  constexpr int text = 512, height = 64, width = 48, seq = text + height * width;
  Config config;
  config.head_dim = 128;
  config.kind = RopeKind::Interleaved;
  config.axes = axial_axes({8, 28, 28});
  config.max_position = std::max(height, width);
  const RotaryEmbedding<float> rope(config);

  std::vector<int> ids(3 * seq);
  int *row = ids.data() + seq + text, *column = row + seq;
  for (int i = 0; i < height * width; ++i) {
    row[i] = i / width;
    column[i] = i % width;
  }
  rope.apply_qk(q_view, k_view, per_axis(ids.data(), 3, seq));
}

void wan(View<float> q_view, View<float> k_view) {
  constexpr int frames = 5, height = 30, width = 52;
  Config config;
  config.head_dim = 128;
  config.kind = RopeKind::Interleaved;
  config.axes = axial_axes({22, 21, 21});
  config.max_position = std::max({frames, height, width});
  const RotaryEmbedding<float> rope(config);

  const auto video = prompt_positions({video_grid(frames, height, width)});
  rope.apply_qk(q_view, k_view, per_axis(video.ids.data(), video.axes, video.seq));
}

void qwen_image(View<float> q_view, View<float> k_view) {
  constexpr int text = 40, height = 71, width = 92, seq = text + height * width;
  Config config;
  config.head_dim = 128;
  config.kind = RopeKind::Interleaved;
  config.axes = axial_axes({8, 28, 28});
  const ComputedRope<float> rope(config);

  std::vector<int> ids(3 * seq);
  int *frame = ids.data(), *row = frame + seq, *column = row + seq;
  for (int i = 0; i < text; ++i) frame[i] = row[i] = column[i] = std::max(height, width) / 2 + i;
  for (int i = 0; i < height * width; ++i) {
    row[text + i] = i / width - (height + 1) / 2;
    column[text + i] = i % width - (width + 1) / 2;
  }
  rope.apply_qk(q_view, k_view, per_axis(ids.data(), 3, seq));
}

void check_recipe(const char* model, void (*recipe)(View<float>, View<float>), double tolerance) {
  const auto sample = nlohmann::json::parse(std::ifstream(ROPEKIT_CONFORMANCE_DIR "/diffusers.json")).at(model);
  const auto seq = sample["seq"].get<Index>();
  const auto head = sample["input"].get<std::vector<float>>();
  std::vector<float> q;
  for (Index token = 0; token < seq; ++token) q.insert(q.end(), head.begin(), head.end());
  std::vector<float> k = q;
  recipe(tokens_first(q, seq, 1, 128), tokens_first(k, seq, 1, 128));
  CHECK((q == k));
  REQUIRE(sample["tokens"].size() == 10);
  for (std::size_t i = 0; i < 10; ++i) {
    const auto token = sample["tokens"][i].get<std::size_t>();
    INFO(model << ", token " << token);
    for (std::size_t j = 0; j < 128; ++j) {
      REQUIRE(std::abs(q[128 * token + j] - sample["output"][i][j].get<double>()) <= tolerance);
    }
  }
}

std::string without_spaces(const char* path) {
  std::ifstream file(path);
  return {std::istream_iterator<char>(file), {}};
}

}  // namespace

TEST_CASE("each axial axis has the frequencies of a head of its own") {
  CHECK(per_pair(3, axial_axes({1, 2})) == std::vector<double>{1, 1, 0.25});
  for (const Scaling& scaling : std::vector<Scaling>{NoScaling{}, LinearScaling{3}, NtkScaling{3},
                                                     DynamicNtkScaling{2, 64}, Llama3Scaling{8, 64}}) {
    std::vector<double> wanted;
    for (const Index pairs : {1, 8, 28}) {
      for (const double frequency : per_pair(pairs, {}, scaling)) wanted.push_back(frequency);
    }
    CHECK(per_pair(37, axial_axes({1, 8, 0, 28}), scaling) == wanted);
  }
  CHECK(per_pair(8, grid_axes(8)) == per_pair(8, axial_axes({4, 4})));
  CHECK(per_pair(8, sectioned_axes({4, 4})) == per_pair(8, {}));
}

TEST_CASE("axial axes take values per pair as given, and refuse what goes by a pair's place in the head") {
  CHECK(per_pair(4, grid_axes(4), CustomFrequencies{{4, 3, 2, 1}}) == std::vector<double>{4, 3, 2, 1});
  CHECK(per_pair(4, grid_axes(4), DivisorScaling{{1, 2, 4, 8}}) == std::vector<double>{1, 0.125, 0.25, 0.03125});
  CHECK_THROWS_WITH(per_pair(4, grid_axes(4), YarnScaling{4, 64}), mentions("restart"));
  CHECK_THROWS_WITH(per_pair(4, grid_axes(4), ProportionalScaling{0.5}), mentions("restart"));
  CHECK_THROWS_WITH(per_pair(64, axial_axes({16, 56, 56})), mentions("each of 64 pairs"));
  CHECK_THROWS_WITH(per_pair(2, Axes{2, {0, 200}, true, true}), mentions("axis 200"));
}

TEST_CASE("frames may lie a fractional step apart") {
  CHECK(times(prompt_positions({video_grid(4, 1, 1, 1.5)})) == std::vector<Index>{0, 1, 3, 4});
  CHECK(times(prompt_positions({video_grid(5, 1, 1, 0.75)}, 7)) == std::vector<Index>{7, 7, 8, 9, 10});
  CHECK(times(prompt_positions({video_grid(101, 1, 1, 0.29)})).back() == 29);
  CHECK(times(prompt_positions({video_grid(4, 1, 1, 9999999)})).back() == 29999997);
  for (const double step : {-0.5, 1e30, std::numeric_limits<double>::quiet_NaN()}) {
    CHECK_THROWS_WITH(prompt_positions({video_grid(2, 1, 1, step)}), mentions("time_step"));
  }
}

TEST_CASE("text after a video resumes past its last frame") {
  const PromptPositions prompt = prompt_positions({text_run(2), video_grid(4, 2, 2, 2), text_run(1)});
  CHECK(times(prompt).back() == 9);
  CHECK(prompt.next == 10);
}

TEST_CASE("the recipes give diffusers' queries") {
  check_recipe("flux", flux, 2e-6);
  check_recipe("wan", wan, 2e-6);
  check_recipe("qwen_image", qwen_image, 2e-5);
}

TEST_CASE("the manual's prompt has the positions that it states") {
  Config config{6, 1e4, 16};
  config.kind = RopeKind::Interleaved;
  config.scaling = CustomFrequencies{{0.25, 0.25, 0.25}};
  config.axes = sectioned_axes({1, 1, 1});
  std::vector<float> q(22 * 6), k(21 * 6);
  for (std::size_t i = 0; i < q.size(); i += 2) q[i] = 1;
  rotate_prompt(RotaryEmbedding<float>(config), tokens_first(q.data(), 21, 1, 6), tokens_first(k, 21, 1, 6),
                tokens_first(q.data() + 21 * 6, 1, 1, 6));
  std::vector<long> seen;
  for (std::size_t i = 0; i < q.size(); i += 6) seen.push_back(std::lround(4 * std::atan2(q[i + 1], q[i])));
  CHECK(seen == std::vector<long>{0, 1, 2, 2, 2, 2, 3, 3, 3, 3, 5, 5, 5, 5, 6, 6, 6, 6, 7, 8, 9, 10});
}

TEST_CASE("the manual shows the code that runs here") {
  const std::string page = without_spaces(ROPEKIT_CONFORMANCE_DIR "/../../docs/images.md"),
                    source = without_spaces(ROPEKIT_CONFORMANCE_DIR "/../model/axes_test.cpp"), fence = "```cpp";
  int blocks = 0;
  for (std::size_t at = page.find(fence); at != std::string::npos; at = page.find(fence, at), ++blocks) {
    at += fence.size();
    const std::string body = '{' + page.substr(at, page.find("```", at) - at) + '}';
    INFO(body);
    CHECK(source.contains(body));
  }
  CHECK(blocks == 4);
}
