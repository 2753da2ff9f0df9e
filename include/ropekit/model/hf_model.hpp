// Finds the model to read in a config.json, and refuses a file that could only be guessed at.
#pragma once

#include "hf_families.hpp"
#include "json_value.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::hf {

enum class Wanted { Text, Tower };

inline std::vector<std::string> words(std::string_view list) {
  std::vector<std::string> all;
  for (std::size_t at = 0; at < list.size(); at += all.back().size() + 1) {
    all.emplace_back(list.substr(at, list.find(' ', at) - at));
  }
  return all;
}

inline bool holds_any(std::string_view key, std::string_view parts) {
  for (const std::string& part : words(parts)) {
    if (key.find(part) != std::string_view::npos) return true;
  }
  return false;
}

// Lower case, without punctuation. Not std::tolower, which follows the locale.
inline std::string letters_of(std::string_view key) {
  std::string letters;
  for (const char c : key) {
    if (c >= 'A' && c <= 'Z') letters += static_cast<char>(c - 'A' + 'a');
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) letters += c;
  }
  return letters;
}

template <class Json>
struct Model {
  using Value = JsonValue<Json>;

  Value keys;
  std::string type;
  Defaults row = unknown_defaults;
  Family family = unknown_family;
  bool known = false, has_rope = true;

  // Finds the model. `admit` must follow before it is read.
  Model(const Json& document, Wanted wanted) : keys(&document, "the config") {
    require(keys.is_object(), "the config must be a JSON object");
    type = keys["model_type"] ? keys["model_type"].text() : "";
    refuse_other_formats();
    const Defaults* sizes = find_row(wrapper_defaults, type);
    for (int depth = 0; wanted == Wanted::Tower ? !enter_tower() : enter_text(); ++depth) {
      require(depth < max_config_depth, "text_config is nested over {} deep", max_config_depth);
    }
    if (wanted == Wanted::Tower && find_wrapper(type)) enter_text();  // The tower may wrap an encoder.
    refuse_if_unreadable(type);
    // Without latent attention, DeepSeek-VL2's own code runs Llama's.
    const Family* own = find_row(families, type);
    if (own && own->quirk == Quirk::DeepseekV2 && keys["use_mla"] && !keys["use_mla"].flag()) type = "llama", own = {};
    has_rope = !listed(type, types_without_rope);
    const Defaults* defaults = find_defaults(type);
    known = defaults != nullptr || !has_rope;
    if (defaults) row = *defaults;
    if (defaults && sizes && wanted == Wanted::Text) {
      row.hidden_size = sizes->hidden_size;
      row.heads = sizes->heads;
      row.head_dim = sizes->head_dim;
      row.layers = sizes->layers;
      row.context = sizes->context;
      row.base = sizes->base;
    }
    if (known) family = own ? *own : Family{""};
    if (!known && keys["qk_rope_head_dim"]) family.traits |= Latent | ScalesSoftmax;
    require(wanted == Wanted::Text || defaults != nullptr, "the vision tower{}{} is not one that is known to use RoPE",
            type.empty() ? "" : " ", type.c_str());
  }

  // An unknown type is let through only with a stated pairing, and only if it looks like a plain text decoder.
  void admit(RopeKind stated) const {
    refuse_misspelt_keys();
    if (known) return;
    refuse_signs_of_more();
    require(
        stated != RopeKind::Unset,
        "model_type {}{}{}. If it rotates as Llama does, pass its pairing as a RopeKind; otherwise fill in a Config",
        type.empty() ? "is missing" : "\"", type.c_str(), type.empty() ? "" : "\" is unknown");
    require(
        setting(theta) || !parameters().is_empty() || setting(fraction_key) || keys["rotary_dim"],
        "rope_theta is missing, and nothing else says that this unknown model uses RoPE; add it, or fill in a Config");
  }

  bool has(Trait trait) const { return ((row.traits | family.traits) & trait) != 0; }
  bool is(Quirk quirk) const { return family.quirk == quirk; }
  bool is_tower() const { return row.layout >= Layout::Grid; }
  // The name under which the generated tables know this model.
  const char* table_name() const { return find_row(model_defaults, type) ? type.c_str() : family.like; }

  // The first of several keys that has a value; failing that, the first key.
  static Value first_of(const Value& object, std::string_view names) {
    Value found;
    for (const std::string& name : words(names)) {
      if (object[name] || *found.key() == '\0') found = object[name];
      if (found) break;
    }
    return found;
  }
  // Null if the family has no spelling of its own.
  const char* spelling(std::string_view usual) const {
    for (const Spelling& own : family.spellings) {
      if (usual == own.usual) return own.keys;
    }
    for (const Spelling& common : common_spellings) {
      if (usual == common.usual) return common.keys;
    }
    return nullptr;
  }
  Value setting(const char* usual) const { return first_of(keys, spelling(usual) ? spelling(usual) : usual); }
  bool is_set(const char* key) const { return keys[key] && keys[key].flag(); }

  // Whether rope parameters are one object for each layer type.
  static bool is_nested(const Value& parameters) {
    for (const Value& member : parameters.members()) {
      if (member.is_object() || listed(member.key(), "full_attention sliding_attention")) return true;
    }
    return false;
  }

  // rope_parameters, or its older name. Beside the former, the latter may only repeat it or add to its layer types.
  Value parameters() const {
    Value older = keys["rope_scaling"], newer = keys["rope_parameters"];
    if (older.is_empty() || newer.is_empty()) return older.is_empty() ? newer : older;
    if (is_nested(newer) && !is_nested(older)) return is(Quirk::DeepseekV4) ? newer : older;
    for (const Value& member : older.members()) {
      const bool names_scheme = listed(member.key(), "type rope_type");
      require(names_scheme ? scheme_of(older) == scheme_of(newer) : member.equals(newer[member.key()]),
              "rope_scaling and rope_parameters disagree on {}; move what you mean into rope_parameters, and remove "
              "rope_scaling",
              member.key());
    }
    return newer;
  }

 private:
  static std::string scheme_of(const Value& parameters) {
    const Value named = first_of(parameters, "rope_type type");
    return !named || named.text() == "mrope" ? "default" : named.text();
  }

  void refuse_other_formats() const {
    if (!type.empty()) return;
    require(!first_of(keys, "_class_name _diffusers_version"),
            "this is a config of diffusers, not of transformers; fill in a Config, with axial_axes");
    require(!keys["dim"] || !keys["n_layers"],
            "this is a params.json in {} format, which pairs and scales differently; pass the model's config.json, or "
            "fill in a Config",
            first_of(keys, "hidden_dim head_dim") ? "Mistral's" : "Meta's");
  }

  void enter(const Value& part, const char* usual_type, bool is_fixed) {
    refuse_misspelt_keys();
    type =
        !is_fixed && part["model_type"] && !part["model_type"].text().empty() ? part["model_type"].text() : usual_type;
    keys = part;
  }

  // Steps one level towards the text model, if there is one.
  bool enter_text() {
    if (find_defaults(type) || find_row(refusals, type)) return false;
    const Wrapper* wrapper = find_wrapper(type);
    const Value part = (wrapper ? keys[wrapper->key] : Value()) | first_of(keys, text_keys);
    if (part) {
      refuse_stranded_scaling(part);
      enter(part, wrapper ? wrapper->text : "", wrapper && (wrapper->traits & FixedText) != 0);
    } else if (wrapper && first_of(keys, "patch_size depth") && !first_of(keys, "vision_config vocab_size")) {
      // A published vision_config carries its wrapper's model_type.
      require(*wrapper->tower != '\0', "the vision tower of {} is not one that is known to use RoPE", type.c_str());
      type = wrapper->tower;
    } else if (wrapper) {
      const Value classes = keys["architectures"];
      const bool is_llama = classes.is_list() && classes.length() > 0 && holds_any(classes.item(0).text(), "Llama");
      require(listed(type, flat_wrappers) || (type == "llava" && is_llama),
              "{} is missing; {} keeps its text model there", wrapper->key, type.c_str());
      type = wrapper->text;
    }
    return part || wrapper;
  }

  // Steps one level towards vision_config, and says whether it got there.
  bool enter_tower() {
    const Wrapper* wrapper = find_wrapper(type);
    const Value tower = keys["vision_config"];
    if (!tower) {
      const bool moved = enter_text();
      require(moved || (find_defaults(type) && find_defaults(type)->layout >= Layout::Grid),
              "vision_config is missing; pass the whole config.json of a model with a vision tower");
      return !moved;
    }
    enter(tower, wrapper ? wrapper->tower : "", wrapper && (wrapper->traits & FixedTower) != 0);
    if (const Wrapper* parent = find_wrapper(type); parent && *parent->tower != '\0') type = parent->tower;
    return true;
  }

  void refuse_stranded_scaling(const Value& part) const {
    const Value outer = parameters(), inner = first_of(part, "rope_scaling rope_parameters");
    if (scheme_of(outer) == "default") return;
    const Value full = inner[full_attention] | inner;
    require(scheme_of(outer) == scheme_of(full) && outer["factor"].equals(full["factor"]),
            "{} is beside {}, where the text model does not read it; move it inside", outer.key(), part.key());
  }

  void refuse_misspelt_keys() const {
    const std::vector<std::string> proper = words(
        "rope_scaling rope_parameters rope_theta partial_rotary_factor rotary_dim rotary_pct rotary_emb_base "
        "rope_interleave rope_local_base_freq max_position_embeddings original_max_position_embeddings");
    for (const Value& member : keys.members()) {
      const std::string letters = letters_of(member.key());
      for (const std::string& key : proper) {
        require(key == member.key() || letters != letters_of(key), "\"{}\" is not read; spell it {}", member.key(),
                key.c_str());
      }
    }
  }

  // A known model's code is known to ignore its other keys. An unknown model's is not.
  void refuse_signs_of_more() const {
    constexpr const char* understood =
        "max_position_embeddings original_max_position_embeddings n_positions partial_rotary_factor qk_nope_head_dim "
        "qk_rope_head_dim rope_parameters rope_scaling rope_theta rotary_dim rotary_emb_base rotary_pct "
        "rope_interleave rope_interleaved rotary_emb_interleaved head_dim v_head_dim qk_head_dim max_window_layers";
    for (const Value& member : keys.members()) {
      const char* key = member.key();
      const bool is_off = !member || (member.is_flag() && !member.flag() && !holds_any(key, "rope rotary")) ||
                          (member.is_flag() && !member.flag() && holds_any(key, "mrope scal nope"));
      if (is_off || listed(key, understood) || (member.is_text() && listed(member.text(), "rope rotary"))) continue;
      const bool is_varied = member.is_list() && holds_any(key, "layer block attn attention") &&
                             !holds_any(key, "mlp moe") && !(listed(key, "layer_types") && is_uniform(member));
      const char* sign =
          holds_any(key, "patch image vision visual in_chan num_channels spatial mel_bins") ? "a vision or audio tower"
          : is_varied || holds_any(key, "pattern _interval every_n hybrid mamba linear_ nope swa_ layer_group")
              ? "layers that differ"
          : holds_any(key, "alibi position pos_emb relative xpos")            ? "another position scheme"
          : holds_any(key, "yarn ntk rope rotary theta head_dim kv_channels") ? "a rotation described by other keys"
                                                                              : nullptr;
      require(sign == nullptr, "model_type \"{}\" is unknown, and \"{}\" is a sign of {}; fill in a Config{}",
              type.c_str(), key, sign,
              type.empty() ? ". For a vision_config, pass the whole file to vision_config_from_hf" : "");
    }
    require(!is_nested(parameters()) && !parameters()["mrope_section"],
            "model_type \"{}\" is unknown, and its {} differ by layer or axis (mrope_section); fill in a Config",
            type.c_str(), parameters().key());
  }

  static bool is_uniform(const Value& list) {
    for (Index i = 1; i < list.length(); ++i) {
      if (!list.item(i).equals(list.item(0))) return false;
    }
    return true;
  }
};

}  // namespace detail::hf
ROPEKIT_NAMESPACE_END
