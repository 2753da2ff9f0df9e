// config.json through JsonCpp, which can read the Infinity and NaN that Python writes.
#include <json/json.h>

#include <rope.hpp>
#include <sstream>

#include "support/catch.hpp"

using namespace ropekit;

namespace {

Json::Value parse(const std::string& text) {
  Json::CharReaderBuilder reader;
  reader["allowSpecialFloats"] = true;
  std::istringstream stream(text);
  Json::Value document;
  REQUIRE(Json::parseFromStream(reader, stream, &document, nullptr));
  return document;
}

}  // namespace

TEST_CASE("JsonCpp's values are read, with Infinity and NaN in other keys") {
  const Json::Value document = parse(R"({"model_type": "bamba", "time_step_limit": [0.0, Infinity], "eps": NaN,
    "num_hidden_layers": 3, "attn_layer_indices": [1], "rope_theta": 500000, "head_dim": null, "rope_scaling":
    {"type": "yarn", "factor": 4.5, "truncate": false, "original_max_position_embeddings": 4096}})");
  const Config config = config_from_hf(document);
  CHECK(config.base == 5e5);
  CHECK(config.rotary_dim == 64);
  CHECK(std::get<YarnScaling>(config.scaling).factor == 4.5);
  CHECK_FALSE(std::get<YarnScaling>(config.scaling).truncate);
  CHECK(layers_from_hf(document)[1].rotates);
  CHECK(layer_config_from_hf(document, 1).base == 5e5);
  CHECK(known_pairing_from_hf(document) == RopeKind::SplitHalf);
  CHECK(known_pairing_from_hf(parse(R"({"model_type": "novel"})")) == RopeKind::Unset);
}

TEST_CASE("JsonCpp's values of the wrong kind are refused by name") {
  for (const std::string value : {"Infinity", "NaN", "true", "\"1\"", "[1]", "{}", "null"}) {
    CHECK_THROWS_WITH(config_from_hf(parse(R"({"model_type": "llama", "rope_theta": )" + value + "}")),
                      mentions("rope_theta"));
  }
}
