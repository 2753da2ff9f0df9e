// Outputs of transformers and ggml, reproduced from their configs and arguments alone.
#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <rope.hpp>

#include "support/catch.hpp"

using namespace ropekit;
using Json = nlohmann::json;

namespace {

const std::filesystem::path root = ROPEKIT_CONFORMANCE_DIR;

Json load(const std::filesystem::path& file) { return Json::parse(std::ifstream(file)); }

std::vector<Json> cases_in(const char* folder) {
  std::vector<Json> all;
  for (const auto& entry : std::filesystem::directory_iterator(root / folder)) all.push_back(load(entry.path()));
  return all;
}

template <class T>
std::vector<T> flatten(const Json& rows) {
  if (!rows[0].is_array()) return rows.get<std::vector<T>>();
  std::vector<T> all;
  for (const Json& row : rows) all.insert(all.end(), row.begin(), row.end());
  return all;
}

void check_description(const Json& sample, const Config& config, const FrequencySpan& span) {
  const Json& expect = sample["expect"];
  REQUIRE(config.head_dim == expect["head_dim"].get<Index>());
  REQUIRE(config.rotary_dim == expect["rotary_dim"].get<Index>());
  REQUIRE(config.rotary_offset == expect["rotary_offset"].get<Index>());
  REQUIRE(config.kind == (expect["kind"] == "interleaved" ? RopeKind::Interleaved : RopeKind::SplitHalf));
  const auto wanted = expect["inv_freq"].get<std::vector<double>>();
  REQUIRE(span.pairs == static_cast<Index>(wanted.size()));
  for (std::size_t j = 0; j < wanted.size(); ++j) {
    REQUIRE(std::abs(span.per_pair[j] - wanted[j]) <= 2e-6 * std::abs(wanted[j]));
  }
  CHECK(std::abs(span.gain - expect["attention_factor"].get<double>()) <= 1e-6);
  CHECK(std::abs(span.softmax_factor - sample.value("softmax_scale_factor", 1.0)) <= 1e-6);
  const std::vector<int> axes(span.axis_of_pair, span.axis_of_pair + (span.axes > 1 ? span.pairs : 0));
  CHECK(axes == expect.value("axis_of_pair", std::vector<int>()));
}

// The peers form angles in f32, so the allowance grows by `per_radian`. Elements outside the span get none.
void check_output(const Json& sample, const std::vector<float>& got, double per_radian) {
  const Json& expect = sample["expect"];
  const auto input = flatten<float>(sample["input"]), output = flatten<float>(sample["output"]);
  const auto positions = flatten<double>(sample["positions"]);
  const std::size_t seq = sample["input"].size(), head = expect["head_dim"], pairs = expect["inv_freq"].size();
  const bool adjacent = expect["kind"] == "interleaved";
  std::vector<double> allowed(input.size());
  for (std::size_t token = 0; token < seq; ++token) {
    for (std::size_t j = 0; j < pairs; ++j) {
      const std::size_t a = token * head + expect["rotary_offset"].get<std::size_t>() + (adjacent ? 2 * j : j);
      const std::size_t b = a + (adjacent ? 1 : pairs);
      const std::size_t axis = expect.contains("axis_of_pair") ? expect["axis_of_pair"][j].get<std::size_t>() : 0;
      const double angle = std::abs(positions[axis * seq + token] * expect["inv_freq"][j].get<double>());
      allowed[a] = allowed[b] =
          expect["attention_factor"].get<double>() * std::hypot(input[a], input[b]) * (3e-7 + per_radian * angle);
    }
  }
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < got.size(); ++i) wrong += std::abs(double{got[i]} - output[i]) <= allowed[i] ? 0u : 1u;
  CHECK(wrong == 0);
}

template <class Position, class Rope>
std::vector<float> rotate(const Json& sample, const Rope& rope) {
  auto x = flatten<float>(sample["input"]);
  const auto positions = flatten<Position>(sample["positions"]);
  const auto seq = static_cast<Index>(sample["input"].size()), axes = static_cast<Index>(positions.size()) / seq;
  const auto view = heads_first(x.data(), 1, seq, sample["expect"]["head_dim"].get<Index>());
  if (axes == 1) {
    rope.apply(view, positions);
  } else {
    rope.apply(view, per_axis(positions.data(), axes, seq));
  }
  return x;
}

void check_computed(const Json& sample, Config config, const FrequencySpan& span, double per_radian) {
  check_description(sample, config, span);
  for (const Path path : supported_paths()) {
    CAPTURE(path);
    config.path = path;
    check_output(sample, rotate<double>(sample, ComputedRope<float>(config, span)), per_radian);
  }
}

void check_config(const Json& sample, Config config, double per_radian) {
  double buffer[max_head_dim / 2];
  check_computed(sample, config, write_frequencies(config, buffer, max_head_dim / 2), per_radian);
  for (const double position : flatten<double>(sample["positions"])) {
    if (position < 0 || position != std::floor(position)) return;  // No table holds it.
  }
  for (const Path path : supported_paths()) {
    CAPTURE(path);
    config.path = path;
    check_output(sample, rotate<Index>(sample, RotaryEmbedding<float>(config)), per_radian);
  }
}

}  // namespace

TEST_CASE("every transformers case follows from its config") {
  const std::vector<Json> samples = cases_in("hf");
  REQUIRE(samples.size() >= 59);
  for (const Json& sample : samples) {
    INFO(sample["name"].get<std::string>());
    const Json& type = sample["layer_type"];
    Config config =
        type.is_null() ? config_from_hf(sample["config"]) : config_from_hf(sample["config"], type.get<std::string>());
    if (!sample["seq_len"].is_null()) config.sequence_length = sample["seq_len"].get<Index>();
    check_config(sample, config, 2e-6);
  }
}

TEST_CASE("every ggml case follows from its arguments") {
  const std::vector<Json> samples = cases_in("ggml");
  REQUIRE(samples.size() >= 16);
  for (const Json& sample : samples) {
    INFO(sample["name"].get<std::string>());
    const Json& given = sample["args"];
    GgmlRope args{given["n_dims"],      given["mode"],       given["n_ctx_orig"],
                  given["freq_base"],   given["freq_scale"], given["ext_factor"],
                  given["attn_factor"], given["beta_fast"],  given["beta_slow"]};
    std::copy(given["sections"].begin(), given["sections"].end(), args.sections);
    const std::vector<float> factors(given["freq_factors"].begin(), given["freq_factors"].end());
    args.freq_factors = factors.empty() ? nullptr : factors.data();
    args.n_freq_factors = static_cast<Index>(factors.size());
    args.backward = sample["op"].get<std::string>().contains("_back");
    const auto head_dim = static_cast<Index>(sample["input"][0].size());
    check_config(sample, config_from_ggml(args, head_dim, 2048), 4e-6);

    double values[64];
    std::uint8_t axes[64];
    check_computed(sample, layout_from_ggml(args, head_dim), write_frequencies(args, values, axes, 64), 4e-6);
  }
}

TEST_CASE("prompts are numbered as get_rope_index numbers them") {
  const Json samples = load(root / "prompts.json");
  REQUIRE(samples.size() >= 6);
  for (const Json& sample : samples) {
    INFO(sample["parts"].dump());
    std::vector<PromptPart> parts;
    for (const Json& part : sample["parts"]) {
      parts.push_back(part.is_number() ? text_run(part)
                      : part[0] == 1   ? image_grid(part[1], part[2])
                                       : video_grid(part[0], part[1], part[2], sample["time_step"]));
    }
    const PromptPositions prompt = prompt_positions(parts);
    CHECK(prompt.ids == sample["ids"].get<std::vector<Index>>());
    CHECK(prompt.seq * prompt.axes == static_cast<Index>(prompt.ids.size()));
    CHECK(prompt.next == sample["next"].get<Index>());
  }
}
