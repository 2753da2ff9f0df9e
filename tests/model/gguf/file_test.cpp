// A model's GGUF file must give the frequencies that transformers gave for its config.json.
#include <cmath>
#include <fstream>
#include <gguf_lookup.hpp>
#include <nlohmann/json.hpp>
#include <rope.hpp>

#include "support/catch.hpp"

using namespace ropekit;

namespace {

std::string path_of(const std::string& name) { return ROPEKIT_GGUF_DIR "/" + name + ".gguf"; }

}  // namespace

TEST_CASE("a GGUF file gives the rotation of its config.json") {
  const std::string name = GENERATE("llama31_8b", "phi2", "qwen25_7b_yarn", "deepseek_v2_lite", "ministral3_8b",
                                    "olmo3_32b_full", "qwen3_vl_8b", "phi4_mini_long", "gemma3_4b_full",
                                    "gemma3_27b_sliding", "gemma4_31b_full", "gemma4_31b_sliding");
  INFO(name);
  const auto sample = nlohmann::json::parse(std::ifstream(ROPEKIT_CONFORMANCE_DIR "/hf/" + name + ".json"));
  const auto& expect = sample["expect"];

  Config config = config_from_gguf(GgufLookup(path_of(name)),
                                   sample["layer_type"].is_null() ? "" : sample["layer_type"].get<std::string>());
  if (!sample["seq_len"].is_null()) config.sequence_length = sample["seq_len"].get<Index>();

  const bool rows_reordered = name == "llama31_8b" || name == "ministral3_8b";
  CHECK((config.kind == RopeKind::Interleaved) == (rows_reordered || expect["kind"] == "interleaved"));
  CHECK(config.head_dim == expect["head_dim"].get<Index>());
  CHECK(config.rotary_offset == expect["rotary_offset"].get<Index>());
  CHECK(config.axes.of_pair == expect.value("axis_of_pair", std::vector<std::uint8_t>()));
  const Frequencies got = frequencies(config);
  CHECK(std::abs(got.gain - expect["attention_factor"].get<double>()) <= 1e-6);
  CHECK(std::abs(got.softmax_factor - sample.value("softmax_scale_factor", 1.0)) <= 1e-6);
  REQUIRE(got.per_pair.size() == expect["inv_freq"].size());
  for (std::size_t j = 0; j < got.per_pair.size(); ++j) {
    const double wanted = expect["inv_freq"][j];
    CHECK(std::abs(got.per_pair[j] - wanted) <= 2e-6 * wanted + 1e-30);  // GGUF stills a pair by dividing it by 1e30.
  }
}

TEST_CASE("a split model needs all its parts") {
  const std::vector<std::string> parts = {path_of("split-00001-of-00002"), path_of("split-00002-of-00002")};
  CHECK(frequencies(config_from_gguf(GgufLookup(parts))).per_pair[0] == 0.5);
  CHECK_THROWS_WITH(GgufLookup(parts[0]), mentions("name all its parts"));
}

TEST_CASE("the GGUF lookup names what it cannot read") {
  CHECK_THROWS_WITH(GgufLookup(path_of("absent")), mentions("cannot be read as GGUF"));
  CHECK_THROWS_WITH(config_from_gguf(GgufLookup(path_of("cut_short"))), mentions("ends before"));
  CHECK_THROWS_WITH(config_from_gguf(GgufLookup(path_of("oversized"))), mentions("not a small f32 tensor"));
}
