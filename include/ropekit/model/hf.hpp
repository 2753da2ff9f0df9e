// A Config from a Hugging Face config.json. `Json` is nlohmann's, JsonCpp's or any type with a JsonAdapter.
// All of these throw Error, naming the key, on whatever they cannot follow exactly.
#pragma once

#include "hf_rotation.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::hf {

template <class Json>
RopeKind pairing(const Model<Json>& model, RopeKind stated) {
  if (!model.known || !model.has_rope) return stated;
  const auto flag = model.setting("rope_interleave");
  const bool adjacent = model.has(PairingFlag) && flag.exists() ? flag && flag.flag() : model.has(Adjacent);
  return agreed_pairing(model.type.c_str(), adjacent ? RopeKind::Interleaved : RopeKind::SplitHalf, stated);
}

// per_layer_config, by layer. Its keys are layer numbers, which saving pads with zeros.
template <class Json>
std::vector<JsonValue<Json>> layer_overrides(const Model<Json>& model, std::size_t count) {
  std::vector<JsonValue<Json>> all(count);
  for (const auto& entry : model.keys["per_layer_config"].members()) {
    char* end = nullptr;
    const unsigned long i = std::strtoul(entry.key(), &end, 10);
    require(end != entry.key() && *end == '\0' && i < count, "per_layer_config has key \"{}\"; the layers are 0 to {}",
            entry.key(), count - 1);
    for (const auto& member : entry.members()) {
      require(!holds_any(member.key(), "rope rotary") || listed(member.key(), "qk_rope_head_dim"),
              "per_layer_config sets {}; move it to the top level for each layer in turn", member.key());
    }
    all[i] = entry;
  }
  return all;
}

// The rotation of layer `index` if there is one, else of the layers of `layer_type`, or of all if that is empty.
template <class Json>
Config read(const Model<Json>& model, std::string_view layer_type, std::optional<Index> index, RopeKind stated) {
  model.admit(stated);
  const Layers<Json> stack(model);
  require(!stack.switched_off(), "{} does not use RoPE: {}", model.type.c_str(), stack.switched_off());
  const std::vector<Layer> layers = stack.all();
  const auto overrides = layer_overrides(model, layers.size());
  const auto count = static_cast<Index>(layers.size());
  if (index) require(*index >= 0 && *index < count, "layer is {}; it must be 0 to {}", *index, count - 1);
  const std::string type = stack.reported_name(std::string(layer_type));
  const bool varies = model.has(ListsByLayer) || model.is(Quirk::Molmo2);

  Choice<> choice;
  std::string offered;
  bool type_exists = false, attends = false;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    const auto number = static_cast<Index>(i);
    const bool has_type = kind_of(layer.type) == kind_of(type);
    type_exists = type_exists || has_type;
    attends = attends || is_attention(layer.type);
    require(layer.rotates || index != number, "layer {} does not rotate", number);
    const bool is_special = overrides[i] || varies || index == number;
    if (!layer.rotates || (!is_special && listed(layer.type, offered))) continue;
    if (!is_special) offered += layer.type + ' ';
    const bool wanted = index ? *index == number : type.empty() || has_type;
    choice.offer(Rotation<Json>(model, layer.type, number, overrides[i]).config(), layer.type, wanted);
  }

  // A sparse config may describe a rotation that none of its default layers has.
  const TypeDefaults* defaults = find_type_defaults(model, type);
  const bool described = model.parameters()[type].is_object() || (defaults && defaults->base > 0) ||
                         (!attends && (type.empty() || type == full_attention));
  if (choice.empty() && !type_exists && described) {
    const std::string name = type.empty() ? full_attention : type;
    choice.offer(Rotation<Json>(model, name, -1, {}).config(), name, true);
  }
  Config config = choice.take(type);
  config.kind = pairing(model, stated);
  return config;
}

template <class Json>
Model<Json> text_model(const Json& document) {
  return {document, Wanted::Text};
}

}  // namespace detail::hf

/// The rotation of a model's layers of `layer_type`, which may be left out if all that rotate do so alike.
/// `pairing` admits a model type that is not known here; for a known one it must agree.
template <class Json>
Config config_from_hf(const Json& document, std::string_view layer_type = {}, RopeKind pairing = RopeKind::Unset) {
  return detail::hf::read(detail::hf::text_model(document), layer_type, std::nullopt, pairing);
}

template <class Json>
Config config_from_hf(const Json& document, RopeKind pairing) {
  return config_from_hf(document, {}, pairing);
}

/// The rotation of the vision tower in a model's whole config.json.
template <class Json>
Config vision_config_from_hf(const Json& document) {
  return detail::hf::read<Json>({document, detail::hf::Wanted::Tower}, {}, std::nullopt, RopeKind::Unset);
}

/// The rotation of one layer, for models that give each its own base.
template <class Json>
Config layer_config_from_hf(const Json& document, Index layer, RopeKind pairing = RopeKind::Unset) {
  return detail::hf::read(detail::hf::text_model(document), {}, layer, pairing);
}

/// The pairing of a model that is known here. Unset for any other, whose pairing can only be stated.
template <class Json>
RopeKind known_pairing_from_hf(const Json& document) {
  return detail::hf::pairing(detail::hf::text_model(document), RopeKind::Unset);
}

/// Each layer's type, and whether it rotates.
template <class Json>
std::vector<Layer> layers_from_hf(const Json& document, RopeKind pairing = RopeKind::Unset) {
  const auto model = detail::hf::text_model(document);
  model.admit(pairing);
  return detail::hf::Layers<Json>(model).all();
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
