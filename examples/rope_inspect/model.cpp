// Reads a config.json into the distinct rotations of its layers.
#include "model.hpp"

#include <json/json.h>

#include <cerrno>
#include <fstream>
#include <memory>

using namespace ropekit;

namespace {

// The limit stops a file of weights, named by mistake, from being read whole.
std::string read_text(const std::filesystem::path& path) {
  constexpr std::size_t most_mib = 64;
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot open " + path.string());
  std::string text;
  for (char block[4096]; file.read(block, sizeof block).gcount() > 0;) {
    text.append(block, static_cast<std::size_t>(file.gcount()));
    if (text.size() > most_mib << 20) {
      throw std::runtime_error(path.string() + " is over " + std::to_string(most_mib) + " MiB; give a config.json");
    }
  }
  return text;
}

// As Python's json module reads it: Infinity and NaN are numbers, and of two equal keys the last counts.
Json::Value parse(std::filesystem::path path) {
  if (std::filesystem::is_directory(path)) path /= "config.json";
  Json::CharReaderBuilder settings;
  Json::CharReaderBuilder::strictMode(&settings.settings_);
  settings["allowSpecialFloats"] = true;
  settings["rejectDupKeys"] = false;
  const std::unique_ptr<Json::CharReader> reader(settings.newCharReader());
  const std::string text = read_text(path);
  Json::Value json;
  std::string errors;
  if (reader->parse(text.data(), text.data() + text.size(), &json, &errors)) return json;
  std::replace(errors.begin(), errors.end(), '\n', ' ');
  throw std::runtime_error(path.string() + " is not JSON in UTF-8: " + errors);
}

std::string name_in(const Json::Value& json) {
  return json["model_type"].isString() ? json["model_type"].asString() : "model";
}

bool has_vision_tower(const Json::Value& json) {
  try {
    vision_config_from_hf(json);
    return true;
  } catch (const Error&) {
    return false;  // --vision gives the reason.
  }
}

}  // namespace

Model read_vision_tower(const std::filesystem::path& path) {
  const Json::Value json = parse(path);
  const Config config = vision_config_from_hf(json);
  return {name_in(json) + " vision tower", {{"", {}, config}}, {}, true};
}

Model read_model(const std::filesystem::path& path, RopeKind pairing) {
  const Json::Value json = parse(path);
  const std::vector<Layer> layers = layers_from_hf(json, pairing);
  Model model{name_in(json), {}, {}, known_pairing_from_hf(json) != RopeKind::Unset, has_vision_tower(json)};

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
