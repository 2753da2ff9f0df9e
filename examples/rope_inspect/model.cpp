// Reads a config.json into the distinct rotations of its layers.
#include "model.hpp"

#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>

using namespace ropekit;

namespace {

nlohmann::json parse(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot open " + path.string());
  try {
    return nlohmann::json::parse(file);
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error(path.string() + " is not JSON in UTF-8: " + error.what());
  }
}

}  // namespace

Model read_model(std::filesystem::path path, RopeKind pairing) {
  if (std::filesystem::is_directory(path)) path /= "config.json";
  const nlohmann::json json = parse(path);
  const std::vector<Layer> layers = layers_from_hf(json, pairing);
  const auto type = json.find("model_type");
  Model model{type != json.end() && type->is_string() ? type->get<std::string>() : "model", {}, {}};

  Index index = 0;
  for (const Layer& layer : layers) {
    if (layer.rotates) {
      const Config config = layer_config_from_hf(json, index, pairing);
      auto same = std::find_if(model.rotations.begin(), model.rotations.end(), [&](const Rotation& other) {
        return other.layer_type == layer.type && statements_for(other.config) == statements_for(config);
      });
      if (same == model.rotations.end()) same = model.rotations.insert(same, {layer.type, {}, config});
      same->layers.push_back(index);
    } else {
      model.layers_without_rope.push_back(index);
    }
    ++index;
  }
  // This throws the reason why nothing rotates, unless the file describes a rotation without listing its layers.
  if (model.rotations.empty()) model.rotations.push_back({"", {}, config_from_hf(json, pairing)});
  return model;
}

void choose_sequence_length(Config& config, std::optional<Index> length) {
  if (std::holds_alternative<DynamicNtkScaling>(config.scaling) ||
      std::holds_alternative<LongRopeScaling>(config.scaling)) {
    config.sequence_length = length.value_or(config.max_position);
  }
}
