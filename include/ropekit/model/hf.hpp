// A Config from a Hugging Face config.json. `Json` is nlohmann's, JsonCpp's or any type with a JsonAdapter.
// All of these throw Error, naming the key, on whatever they cannot follow exactly.
#pragma once

#include "hf_rotation.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::hf {

inline bool mentions_rope(std::string_view key) {
  return key.find("rope") != std::string_view::npos || key.find("rotary") != std::string_view::npos;
}

template <class Json>
RopeKind pairing(const TextModel<Json>& model, RopeKind stated) {
  if (!model.known) return stated;
  bool adjacent = model.has(Adjacent);
  const auto option = model.keys["rope_interleave"];
  if (option.exists() && model.is("axk1 deepseek_v3 glm4_moe_lite mistral4 youtu")) adjacent = option && option.flag();
  return agreed_pairing(model.type.c_str(), adjacent ? RopeKind::Interleaved : RopeKind::SplitHalf, stated);
}

// A known model's code is known to ignore its other keys. An unknown model's is not.
template <class Json>
void refuse_private_keys(const TextModel<Json>& model) {
  constexpr const char* understood =
      "partial_rotary_factor qk_rope_head_dim rope_parameters rope_scaling rope_theta rotary_dim rotary_emb_base "
      "rotary_pct rope_interleave rope_interleaved rotary_emb_interleaved";
  for (const auto& member : model.keys.members()) {
    require(!member || !mentions_rope(member.key()) || listed(member.key(), understood),
            "\"{}\" may change how this unknown model rotates; remove it if it does not, or fill in a Config",
            member.key());
  }
}

// per_layer_config, by layer. Its keys are layer numbers, which saving pads with zeros.
template <class Json>
std::vector<JsonValue<Json>> layer_overrides(const TextModel<Json>& model, std::size_t count) {
  std::vector<JsonValue<Json>> all(count);
  for (const auto& entry : model.keys["per_layer_config"].members()) {
    char* end = nullptr;
    const unsigned long i = std::strtoul(entry.key(), &end, 10);
    require(end != entry.key() && *end == '\0' && i < count, "per_layer_config has key \"{}\"; the layers are 0 to {}",
            entry.key(), count - 1);
    for (const auto& member : entry.members()) {
      require(!mentions_rope(member.key()), "per_layer_config sets {}; move it to the top level for each layer in turn",
              member.key());
    }
    all[i] = entry;
  }
  return all;
}

// The rotation of layer `index` if there is one, else of the layers of `type`, or of all if that is empty.
template <class Json>
Config read(const Json& document, std::string_view layer_type, std::optional<Index> index, RopeKind stated) {
  const TextModel<Json> model(document, stated);
  if (!model.known) refuse_private_keys(model);
  require(!model.switched_off(), "this model does not use RoPE: {}", model.switched_off());
  const std::string type = model.parameter_name(std::string(layer_type));
  const std::vector<Layer> layers = model.layers();
  const auto overrides = layer_overrides(model, layers.size());
  const auto count = static_cast<Index>(layers.size());
  if (index) require(*index >= 0 && *index < count, "layer is {}; it must be 0 to {}", *index, count - 1);

  Choice<> choice;
  std::string offered;
  bool type_exists = false, attends = false;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    const auto number = static_cast<Index>(i);
    type_exists = type_exists || layer.type == type;
    attends = attends || model.is_attention(layer.type);
    require(layer.rotates || index != number, "layer {} does not rotate", number);
    const bool is_special = overrides[i] || model.varies_by_layer() || index == number;
    if (!layer.rotates || (!is_special && listed(layer.type, offered))) continue;
    if (!is_special) offered += layer.type + ' ';
    const bool wanted = index ? *index == number : type.empty() || layer.type == type;
    choice.offer(Rotation<Json>(model, layer.type, number, overrides[i]).config(), layer.type, wanted);
  }

  // A sparse config may describe a rotation that none of its default layers has.
  bool described = model.parameters()[type].is_object() || (!attends && (type.empty() || type == full_attention));
  for (const LayerDefaults& row : layer_defaults) described = described || (model.is(row.names) && type == row.type);
  if (choice.empty() && !type_exists && described) {
    const std::string name = type.empty() ? full_attention : type;
    choice.offer(Rotation<Json>(model, name, -1, {}).config(), name, true);
  }
  Config config = choice.take(type);
  config.kind = pairing(model, stated);
  return config;
}

}  // namespace detail::hf

/// The rotation of a model's layers of `layer_type`, which may be left out if all that rotate do so alike.
/// `pairing` admits a model type that is not known here; for a known one it must agree.
template <class Json>
Config config_from_hf(const Json& document, std::string_view layer_type = {}, RopeKind pairing = RopeKind::Unset) {
  return detail::hf::read(document, layer_type, std::nullopt, pairing);
}

template <class Json>
Config config_from_hf(const Json& document, RopeKind pairing) {
  return config_from_hf(document, {}, pairing);
}

/// The rotation of one layer, for models that give each its own base.
template <class Json>
Config layer_config_from_hf(const Json& document, Index layer, RopeKind pairing = RopeKind::Unset) {
  return detail::hf::read(document, {}, layer, pairing);
}

/// The pairing of a model that is known here. Unset for any other, whose pairing can only be stated.
template <class Json>
RopeKind known_pairing_from_hf(const Json& document) {
  return detail::hf::pairing(detail::hf::TextModel<Json>(document, RopeKind::SplitHalf), RopeKind::Unset);
}

/// Each layer's type, and whether it rotates.
template <class Json>
std::vector<Layer> layers_from_hf(const Json& document, RopeKind pairing = RopeKind::Unset) {
  return detail::hf::TextModel<Json>(document, pairing).layers();
}

/// The types of the layers that rotate, in order of first use.
template <class Json>
std::vector<std::string> layer_types_from_hf(const Json& document, RopeKind pairing = RopeKind::Unset) {
  std::vector<std::string> types;
  for (const Layer& layer : layers_from_hf(document, pairing)) {
    if (layer.rotates && std::find(types.begin(), types.end(), layer.type) == types.end()) types.push_back(layer.type);
  }
  return types;
}

ROPEKIT_NAMESPACE_END
