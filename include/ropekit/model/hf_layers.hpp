// Finds the text model in a config.json, and says what each of its layers is.
#pragma once

#include "hf_models.hpp"
#include "json_value.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::hf {

template <class Json>
struct TextModel {
  using Value = JsonValue<Json>;

  Value keys;
  std::string type;
  Model row = unknown_model;
  bool known = false;

  // An unknown type is let through only with a stated pairing.
  TextModel(const Json& document, RopeKind stated) : keys(&document, "the config") {
    const bool lenient = stated != RopeKind::Unset;
    require(keys.is_object(), "the config must be a JSON object");
    if (keys["model_type"] || !lenient) type = keys["model_type"].text();
    const Model* sizes = find_row(wrapper_defaults, type);
    for (int depth = 0; unwrap(lenient); ++depth) {
      require(depth < max_config_depth, "text_config is nested over {} deep", max_config_depth);
    }
    const Model* found = find_row(models, type);
    require(found || lenient,
            "model_type \"{}\" is unknown. If it rotates as transformers' models do, pass its pairing as a RopeKind; "
            "otherwise fill in a Config",
            type.c_str());
    known = found != nullptr;
    if (known) row = *found;
    if (known && sizes)
      row = {row.names,      sizes->hidden_size, sizes->heads, sizes->head_dim, sizes->layers,
             sizes->context, sizes->base,        row.traits,   row.fraction};
    if (!known && keys["qk_rope_head_dim"]) row.traits = Latent;
  }

  bool is(const char* names) const { return listed(type, names); }
  bool has(Trait trait) const { return (row.traits & trait) != 0; }

  // Whether rope parameters are one object for each layer type.
  static bool is_nested(const Value& parameters) {
    for (const Value& member : parameters.members()) {
      if (member.is_object() || listed(member.key(), "full_attention sliding_attention")) return true;
    }
    return false;
  }
  Value parameters() const { return keys["rope_scaling"].is_empty() ? keys["rope_parameters"] : keys["rope_scaling"]; }

  // The setting that turns RoPE off for the whole model, or null.
  const char* switched_off() const {
    const auto is_set = [&](const char* key) { return keys[key] && keys[key].flag(); };
    const auto embeds = [&](const char* how) {
      return keys["position_embedding_type"] && keys["position_embedding_type"].text() == how;
    };
    if ((is("falcon") || !known) && is_set("alibi")) return "alibi is true";
    if (is("zamba2") && !is_set("use_mem_rope")) return "use_mem_rope is not true";
    if (is("esm") && !embeds("rotary")) return "position_embedding_type is not \"rotary\"";
    if (is("granitemoehybrid") && !embeds("rope")) return "position_embedding_type is not \"rope\"";
    const Value inner = parameters()["rope_theta"];
    if (is("olmo_hybrid") && (inner.exists() ? inner : keys["rope_theta"]).is_null()) return "rope_theta is null";
    return nullptr;
  }

  // DeepSeek-V4 keys its parameters by two names of its own.
  std::string parameter_name(const std::string& layer_type) const {
    if (!is("deepseek_v4")) return layer_type;
    if (listed(layer_type, "compressed_sparse_attention heavily_compressed_attention")) return "compress";
    return layer_type == sliding_attention ? "main" : layer_type;
  }

  // Whether a list gives each layer its own base or fraction.
  bool varies_by_layer() const { return is("granite_swa granitemoe_swa step3p5"); }

  // Layer i's entry in a list that has one for each layer.
  static Value entry(const Value& list, Index i) {
    require(i < list.length(), "{} has no entry for layer {}; it needs one for each layer", list.key(), i);
    return list.item(i);
  }

  std::vector<Layer> layers() const {
    const Value listed_types = keys["layer_types"] | keys["layers_block_type"];
    const Index count = layer_count(listed_types);
    const bool is_on = switched_off() == nullptr;
    std::vector<Layer> all;
    for (Index i = 0; i < count; ++i) {
      std::string name = listed_types ? parameter_name(entry(listed_types, i).text()) : default_layer_type(i, count);
      if (is(gemma4_family) && i == count - 1) name = full_attention;
      require(!name.empty() && name.size() <= 64 && name.find(' ') == std::string::npos,
              "layer_types holds \"{}\"; a type is 1 to 64 characters without spaces", name.c_str());
      all.push_back({name, is_on && rotates(name, i, count)});
    }
    return all;
  }

  static bool is_attention(const std::string& layer_type) {
    return !listed(layer_type, "conv linear_attention mamba recurrent");
  }

 private:
  // Steps one level towards the text model, if there is one.
  bool unwrap(bool lenient) {
    if (find_row(models, type)) return false;
    const std::string inner = wrapped_type(type);
    const Value text = keys["text_config"] | keys["thinker_config"];
    if (inner.empty() && !(lenient && text)) return false;
    if (text) {
      type = text["model_type"] ? text["model_type"].text() : inner;
      if (inner == "deepseek_v3" && type == "kimi_k2") type = inner;
      keys = text;
    } else if (keys["depth"] && !keys["vision_config"]) {
      type += "_vision";  // Published vision configs carry their parent's model_type.
    } else {
      require(is(flat_wrappers), "text_config is missing; {} keeps its text model there", type.c_str());
      type = inner;
    }
    return true;
  }

  Index layer_count(const Value& listed_types) const {
    if (is("longcat_flash") && keys["num_layers"]) return 2 * keys["num_layers"].whole(1, max_layers / 2);
    const Value count = keys["num_hidden_layers"] | keys["n_layer"] | keys["n_layers"] |
                        keys["decoder_num_hidden_layers"] | keys["depth"];
    if (count) return count.whole(1, max_layers);
    for (const Value& list :
         {listed_types, keys["no_rope_layers"], keys["layer_rope_theta"], keys["compress_ratios"]}) {
      if (!list || list.length() == 0) continue;
      require(list.length() <= max_layers, "{} lists over {} layers", list.key(), max_layers);
      return list.length();
    }
    return row.layers;
  }

  static bool holds(const Value& indices, Index i) {
    for (Index k = 0; indices && k < indices.length(); ++k) {
      if (indices.item(k).whole(0, max_max_position) == i) return true;
    }
    return false;
  }

  Index dense_prefix() const {
    const Value count = keys["first_k_dense_replace"];
    return is("cohere2_moe") && count ? count.whole(0, max_layers) : 0;
  }
  Index dense_prefix_period() const { return keys["prefix_dense_sliding_window_pattern"].size_or(1); }

  std::string default_layer_type(Index i, Index count) const {
    if (const LayerPattern* pattern = find_row(layer_patterns, type)) return patterned_type(*pattern, i, count);
    if (is("deepseek_v4")) {
      const Value ratios = keys["compress_ratios"];
      return ratios && entry(ratios, i).whole(0, max_max_position) == 0 ? "main" : "compress";
    }
    if (is("llama4_text")) return marked_to_rotate(i) ? "chunked_attention" : full_attention;
    if (is("bamba")) return holds(keys["attn_layer_indices"], i) ? full_attention : linear_attention;
    if (is("lfm2") && keys["full_attn_idxs"]) return holds(keys["full_attn_idxs"], i) ? full_attention : "conv";
    if (is("granitemoehybrid")) return linear_attention;
    if (is("zamba2")) return (i > 0 && i <= 42 && i % 6 == 0) || i == 47 || i == 51 ? "hybrid" : linear_attention;
    if (is("falcon_h1 zaya")) return "hybrid";
    if (is("axk2 deepseek_v32 glm_moe_dsa hy_v4")) return "deepseek_sparse_attention";
    if (is("recurrent_gemma")) {
      const Value blocks = keys["block_types"];
      if (!blocks) return i % 3 == 2 ? "attention" : "recurrent";
      return entry(blocks, i % std::max(Index{1}, blocks.length())).text();
    }
    return slides(i) ? sliding_attention : full_attention;
  }

  bool slides(Index i) const {
    if (keys["sliding_window"].is_null()) return false;
    if (is("ministral muse_glimmer_assistant")) return true;
    const Value enabled = keys["use_sliding_window"], from = keys["max_window_layers"];
    if (!enabled.is_flag() || !enabled.flag() || !from) return false;
    return is("qwen2_moe") ? i % 2 == 0 && i < from.whole(0, max_layers) : i >= from.whole(0, max_layers);
  }

  std::string patterned_type(const LayerPattern& pattern, Index i, Index count) const {
    const Value given = keys[pattern.period_key];
    bool full = false;
    if (is("exaone4 exaone_moe") && given.is_text() && !given.text().empty()) {  // Such as "LLLG".
      full = given.text()[static_cast<std::size_t>(i) % given.text().size()] == 'G';
    } else if (i < dense_prefix()) {
      full = is_full_layer(i, dense_prefix_period(), false);
    } else if (is("muse_glimmer_text")) {
      full = is_full_layer(count - 1 - i, pattern.period, true);
    } else {
      full = is_full_layer(i - dense_prefix(), given.size_or(pattern.period), pattern.full_first);
    }
    if (i == 0 && is("mimo_v2_flash")) full = true;
    if (i == count - 1 && (is("neomme") || (is("olmo_hybrid") && count < pattern.period))) full = true;
    return !full ? pattern.other_type : is("qwen4_exp_text") ? "qwen_sparse_attention" : full_attention;
  }

  // Despite its name, no_rope_layers holds 1 for a layer that rotates.
  bool marked_to_rotate(Index i) const {
    const Value marks = keys["no_rope_layers"];
    if (!marks || marks.length() == 0) return (i + 1) % keys["no_rope_layer_interval"].size_or(4) != 0;
    const Value mark = entry(marks, i);
    return mark.is_flag() ? mark.flag() : mark.whole(0, 1) == 1;
  }

  bool rotates(const std::string& name, Index i, Index count) const {
    if (!is_attention(name) || parameters()[name].is_null()) return false;
    const bool sliding = name == sliding_attention, windowless = keys["sliding_window"].is_null();
    if (is("llama4_text smollm3")) return marked_to_rotate(i);
    if (is("afmoe")) return sliding;
    if (is("cohere2")) return sliding && !windowless;
    if (is("exaone4 exaone_moe")) return sliding || windowless;
    if (is("cohere2_moe")) {
      const bool dense =
          keys["mlp_layer_types"] ? entry(keys["mlp_layer_types"], i).text() == "dense" : i < dense_prefix();
      return (sliding && !windowless) || (dense && dense_prefix_period() == 1);
    }
    if (is("mllama_text_model")) {
      return keys["cross_attention_layers"] ? !holds(keys["cross_attention_layers"], i) : i % 5 != 3 || i > 38;
    }
    if (is("granite_swa granitemoe_swa muse_glimmer_text") && keys["layer_rope_theta"]) {
      const Value base = entry(keys["layer_rope_theta"], i);
      return base && base.number() != 0;
    }
    return !is("muse_glimmer_text") || (count - 1 - i) % 4 != 0;
  }
};

}  // namespace detail::hf
ROPEKIT_NAMESPACE_END
