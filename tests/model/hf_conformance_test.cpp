// config_from_hf against what transformers' models were measured to do, and against published files.
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <regex>
#include <rope.hpp>
#include <set>
#include <sstream>

#include "support/catch.hpp"

using namespace ropekit;
using Json = nlohmann::json;

namespace {

std::vector<Json> read_lines(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<Json> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(Json::parse(line));
  return lines;
}

RopeKind pairing_in(const Json& expect) {
  return expect["pairing"] == "interleaved" ? RopeKind::Interleaved : RopeKind::SplitHalf;
}

// The first thing in which a config differs from a rotation; empty if there is none.
std::string difference(Config config, const Json& expect, Index length) {
  config.sequence_length = length;
  const Frequencies got = frequencies(config);
  const auto close = [](double a, double b) { return std::abs(a - b) <= 2e-5 * std::abs(b); };
  if (config.head_dim != expect["head_dim"]) return "head_dim " + std::to_string(config.head_dim);
  if (*config.rotary_dim != expect["rotary_dim"]) return "rotary_dim " + std::to_string(*config.rotary_dim);
  if (config.rotary_offset != expect["rotary_offset"]) return "rotary_offset";
  if (config.kind != pairing_in(expect)) return "pairing";
  if (!close(got.gain, expect["gain"])) return "gain";
  if (!close(got.softmax_factor, expect.value("softmax_factor", got.softmax_factor))) return "softmax_factor";
  for (std::size_t j = 0; j < got.per_pair.size(); ++j) {
    if (!close(got.per_pair[j], expect["frequencies"][j])) return "frequency " + std::to_string(j);
  }
  const Json& axes = expect["axis_of_pair"];
  return config.axes.of_pair == (axes.is_null() ? Json::array() : axes).get<std::vector<std::uint8_t>>() ? "" : "axes";
}

// What is wrong with the reading of a measured case, layer by layer; empty if nothing is.
std::string fault_in(const Json& sample, const std::map<std::string, Json>& rotations) {
  const Json& document = sample["config"];
  const std::string marks = sample["layers"];
  const auto rotation = [&](std::size_t layer) {
    return rotations.at(sample["rotations"][static_cast<std::size_t>(marks[layer] - '0')]);
  };
  try {
    if (sample["call"] == "vision") {
      return difference(vision_config_from_hf(document), rotation(marks.find('0')), 16);
    }
    const std::vector<Layer> layers = layers_from_hf(document);
    std::string got;
    std::set<std::string> checked;
    for (std::size_t i = 0; i < std::min(layers.size(), marks.size()); ++i) {
      got += layers[i].rotates ? marks[i] == '-' ? '?' : marks[i] : '-';
      if (got[i] == '-' || got[i] == '?' || !checked.insert(layers[i].type + marks[i]).second) continue;
      const std::string fault = difference(layer_config_from_hf(document, static_cast<Index>(i)), rotation(i), 16);
      if (!fault.empty()) return fault + " in layer " + std::to_string(i);
    }
    // Some models pass through their layers more than once, so a count is held only where the layers differ.
    const bool is_uniform = marks.find_first_not_of(marks[0]) == std::string::npos;
    return got == marks || (is_uniform && got == marks.substr(0, got.size())) ? "" : "layers " + got + ", not " + marks;
  } catch (const Error& error) {
    return std::string("refused: ") + error.what();
  }
}

// As fault_in, for a line of the published set. A refusal is a fault only if `must_read`.
std::string published_fault(const Json& document, const Json& sample, RopeKind stated, bool must_read) {
  try {
    const std::string type = sample["layer_type"].is_null() ? "" : sample["layer_type"].get<std::string>();
    const Config config = config_from_hf(document, type, stated);
    return sample["expect"].is_null() ? "no Config is right"
                                      : difference(config, sample["expect"], sample["sequence_length"]);
  } catch (const Error& error) {
    return must_read ? std::string("refused: ") + error.what() : "";
  }
}

}  // namespace

TEST_CASE_IF_SET("ROPEKIT_PUBLISHED_CONFIGS", published_configs, "published configs are read rightly") {
  const std::filesystem::path folder = setting;
  const std::vector<Json> samples = read_lines(folder / "expected.jsonl");
  REQUIRE_FALSE(samples.empty());
  for (Json sample : samples) {
    INFO(sample["file"] << ' ' << sample["layer_type"] << ' ' << sample["sequence_length"]);
    std::ostringstream text;
    text << std::ifstream(folder / "configs" / sample["file"].get<std::string>()).rdbuf();
    // nlohmann's parser stops at Python's Infinity, which no key about RoPE holds.
    const Json document = Json::parse(std::regex_replace(text.str(), std::regex("Infinity"), "0"));
    if (document.value("model_type", "") == "vibevoice" && document.contains("decoder_config")) {
      // The set has transformers' reading, which skips decoder_config for a default Qwen2. The file's own base is
      // right.
      CHECK(config_from_hf(document).base == document["decoder_config"]["rope_theta"].get<double>());
      continue;
    }
    CHECK_THAT(published_fault(document, sample, RopeKind::Unset, sample["must_read"]), Catch::Matchers::Equals(""));
    for (const RopeKind stated : {RopeKind::SplitHalf, RopeKind::Interleaved}) {
      if (!sample["expect"].is_null() && stated != pairing_in(sample["expect"])) continue;
      CHECK_THAT(published_fault(document, sample, stated, false), Catch::Matchers::Equals(""));
    }
  }
}

TEST_CASE("every model type rotates as it did when run in transformers") {
  std::map<std::string, Json> rotations;
  std::set<std::string> types, refused;
  for (const Json& line : read_lines(ROPEKIT_CONFORMANCE_DIR "/transformers.jsonl")) {
    if (line.contains("rotation")) rotations[line["rotation"]] = line;
    if (!line.contains("type")) continue;
    const std::string type = line["type"];
    INFO(type << ", " << line["case"] << ", " << line["call"]);
    types.insert(type);
    if (line["layers"].is_null()) {
      refused.insert(type);
      for (const RopeKind stated : {RopeKind::Unset, RopeKind::SplitHalf, RopeKind::Interleaved}) {
        CHECK_THROWS_WITH(config_from_hf(line["config"], stated), !mentions("is unknown"));
      }
      continue;
    }
    CHECK_THAT(fault_in(line, rotations), Catch::Matchers::Equals(""));
    if (line["case"] == "default" && !line["rotations"].empty()) {
      CHECK(pairing_of(type, WeightFormat::Safetensors) == pairing_in(rotations.at(line["rotations"][0])));
    }
  }
  CHECK(types.size() > 350);
  CHECK(refused.size() * 20 <= types.size());
}
