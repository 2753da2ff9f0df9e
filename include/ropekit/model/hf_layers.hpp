// What each layer of a model is, and whether it rotates.
#pragma once

#include "hf_model.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::hf {

// One name for the layer types that transformers has renamed, or that differ from full_attention only in their mask.
inline std::string_view kind_of(std::string_view type) {
  if (listed(type, "attention indexed_attention deepseek_sparse_attention qwen_sparse_attention"))
    return full_attention;
  if (listed(type, "compressed_sparse_attention heavily_compressed_attention")) return "compress";
  return type;
}

inline bool is_attention(std::string_view type) { return !listed(type, "conv linear_attention mamba recurrent"); }

template <class Json>
const TypeDefaults* find_type_defaults(const Model<Json>& model, std::string_view type) {
  for (const TypeDefaults& row : type_defaults) {
    if (kind_of(type) == kind_of(row.type) && listed(model.table_name(), row.names)) return &row;
  }
  return nullptr;
}

// Layer i's entry in a list that has one for each layer.
template <class Value>
Value entry(const Value& list, Index i) {
  require(i < list.length(), "{} has no entry for layer {}; it needs one for each layer", list.key(), i);
  return list.item(i);
}

template <class Value>
bool holds_index(const Value& indices, Index i) {
  for (Index k = 0; indices && k < indices.length(); ++k) {
    if (indices.item(k).whole(0, max_max_position) == i) return true;
  }
  return false;
}

template <class Json>
class Layers {
  using Value = JsonValue<Json>;

 public:
  explicit Layers(const Model<Json>& model)
      : model_(model), keys_(model.keys), listed_(model.setting("layer_types")), parameters_(model.parameters()) {
    // Dory's files count each layer's MLP as a layer of its own.
    if (model.is(Quirk::Dory) && listed_ && listed_.length() > 1 && listed_.item(1).text() == "mlp") stride_ = 2;
    count_ = std::max(count() / stride_, Index{1});
  }

  // The setting that turns RoPE off for the whole model, or null.
  const char* switched_off() const {
    const Value scheme = keys_["position_embedding_type"], base = parameters_[theta];
    const auto embeds = [&](const char* how) { return scheme && scheme.text() == how; };
    if (!model_.has_rope) return "its code in transformers has none";
    if (model_.is_set("mla_use_nope")) return "mla_use_nope is true";
    if (model_.is(Quirk::Falcon) && model_.is_set("alibi")) return "alibi is true";
    if (model_.is(Quirk::Zamba2) && !model_.is_set("use_mem_rope")) return "use_mem_rope is not true";
    if (model_.is(Quirk::Esm) && !embeds("rotary")) return "position_embedding_type is not \"rotary\"";
    if (model_.is(Quirk::GraniteHybrid) && !embeds("rope")) return "position_embedding_type is not \"rope\"";
    if (model_.is(Quirk::OlmoHybrid) && (base.exists() ? base : keys_[theta]).is_null()) return "rope_theta is null";
    // Only its size tells the 13B model's config from the 7B's.
    if (model_.is(Quirk::Baichuan) && (count_ == 40 || keys_["hidden_size"].number_or(0) == 5120)) {
      return "Baichuan 13B has ALiBi";
    }
    return nullptr;
  }

  // DeepSeek-V4 keys its parameters by two names of its own, and its layers are reported by those.
  std::string reported_name(const std::string& type) const {
    if (!model_.is(Quirk::DeepseekV4)) return type;
    return type == sliding_attention ? "main" : std::string(kind_of(type));
  }

  std::vector<Layer> all() const {
    const bool is_on = switched_off() == nullptr;
    std::vector<Layer> layers;
    for (Index i = 0; i < count_; ++i) {
      std::string name = listed_ ? reported_name(entry(listed_, i * stride_).text()) : default_type(i);
      if (model_.has(GlobalHead) && i == count_ - 1) name = full_attention;
      require(!name.empty() && name.size() <= 64 && name.find(' ') == std::string::npos,
              "layer_types holds \"{}\"; a type is 1 to 64 characters without spaces", name.c_str());
      layers.push_back({name, is_on && rotates(name, i)});
    }
    return layers;
  }

 private:
  Index count() const {
    // Each of LongCat's layers attends twice.
    if (model_.is(Quirk::Longcat) && keys_["num_layers"]) return 2 * keys_["num_layers"].whole(1, max_layers / 2);
    if (const Value given = model_.setting("num_hidden_layers")) return given.whole(1, max_layers);
    const Value list = listed_ | model_.first_of(keys_, "no_rope_layers layer_rope_theta compress_ratios");
    if (!list || list.length() == 0) return model_.row.layers;
    require(list.length() <= max_layers, "{} lists over {} layers", list.key(), max_layers);
    return list.length();
  }

  std::string default_type(Index i) const {
    switch (model_.family.quirk) {
      case Quirk::DeepseekV4: {
        const Value ratios = keys_["compress_ratios"];
        return ratios && entry(ratios, i).whole(0, max_max_position) == 0 ? "main" : "compress";
      }
      case Quirk::Llama4: return is_marked(i) ? "chunked_attention" : full_attention;
      case Quirk::Bamba: return holds_index(keys_["attn_layer_indices"], i) ? full_attention : linear_attention;
      case Quirk::Lfm2:
        return !keys_["full_attn_idxs"] || holds_index(keys_["full_attn_idxs"], i) ? full_attention : "conv";
      default: break;
    }
    const Value blocks = keys_["block_types"], marks = keys_["hybrid_layer_pattern"],
                windowed = keys_["use_sliding_window"];
    if (model_.is(Quirk::RecurrentGemma) && blocks)
      return entry(blocks, i % std::max(Index{1}, blocks.length())).text();
    if (model_.is(Quirk::Mimo) && marks) return entry(marks, i).whole(0, 1) == 1 ? sliding_attention : full_attention;
    if (model_.is(Quirk::Dots3) && windowed && !windowed.flag()) return type_of('i');
    if (model_.is(Quirk::OlmoHybrid) && count_ < 4 && i == count_ - 1) return full_attention;
    if (*model_.row.pattern != '\0') return type_of(pattern_letter(i));
    const Value from = keys_["max_window_layers"];
    if (keys_["sliding_window"].is_null() || !windowed.is_flag() || !windowed.flag() || !from) return full_attention;
    const bool is_late = i >= from.whole(0, max_layers);
    return (model_.is(Quirk::Qwen2Moe) ? i % 2 == 0 && !is_late : is_late) ? sliding_attention : full_attention;
  }

  static std::string type_of(char letter) {
    for (const char* type : {sliding_attention, linear_attention, "indexed_attention", "window_attention", "conv",
                             "hybrid", "recurrent"}) {
      if (*type == letter) return type;
    }
    return full_attention;
  }

  char pattern_letter(Index i) const {
    const std::string_view pattern = model_.row.pattern, cycle = pattern.substr(pattern.find('|') + 1);
    const Value period = keys_[model_.row.period_key];
    if (model_.has(LastFull) && i == count_ - 1) return 'f';
    if (i < dense_prefix()) return is_full_layer(i, dense_prefix_period(), false) ? 'f' : 's';
    i = model_.has(FromLast) ? count_ - 1 - i : i - dense_prefix();
    const auto at = static_cast<std::size_t>(i);
    if (at + 1 + cycle.size() < pattern.size()) return pattern[at];
    if (!period) return cycle[at % cycle.size()];
    if (period.is_text() && !period.text().empty()) {  // Such as EXAONE's "LLLG".
      return period.text()[at % period.text().size()] == 'G' ? 'f' : 's';
    }
    const bool full_first = cycle.front() == 'f';
    return is_full_layer(i, period.size_or(0), full_first) == full_first ? cycle.front() : cycle.back();
  }

  // Cohere 2 MoE starts with dense layers, which have a pattern of their own.
  Index dense_prefix() const {
    const Value count = keys_["first_k_dense_replace"];
    return model_.is(Quirk::Cohere2Moe) && count ? count.whole(0, max_layers) : 0;
  }
  Index dense_prefix_period() const { return keys_["prefix_dense_sliding_window_pattern"].size_or(1); }

  bool is_marked(Index i) const {
    const Value marks = keys_["no_rope_layers"];
    if (!marks || marks.length() == 0) return (i + 1) % keys_["no_rope_layer_interval"].size_or(4) != 0;
    const Value mark = entry(marks, i);
    return mark.is_flag() ? mark.flag() : mark.whole(0, 1) == 1;
  }

  bool rotates(const std::string& name, Index i) const {
    if (!is_attention(name) || parameters_[name].is_null()) return false;
    if (const TypeDefaults* defaults = find_type_defaults(model_, name)) return parameters_[name] || defaults->base > 0;
    if (model_.has(MarkedLayers)) return is_marked(i);
    const Value bases = keys_["layer_rope_theta"], crossing = keys_["cross_attention_layers"];
    if (bases && (model_.is(Quirk::GraniteSwa) || model_.is(Quirk::Muse))) return entry(bases, i).number_or(0) != 0;
    if (model_.is(Quirk::Muse)) return (count_ - 1 - i) % 4 != 0;
    if (model_.is(Quirk::Mllama)) return crossing ? !holds_index(crossing, i) : i % 5 != 3 || i > 38;
    if (model_.is(Quirk::Cohere2Moe) && dense_prefix_period() == 1) {
      const Value mlps = keys_["mlp_layer_types"];
      if (mlps ? entry(mlps, i).text() == "dense" : i < dense_prefix()) return true;
    }
    if (keys_["sliding_window"].is_null() && (model_.has(NeedsWindow) || model_.has(WindowlessRotates))) {
      return model_.has(WindowlessRotates);
    }
    return !model_.has(SlidingOnly) || name == sliding_attention;
  }

  const Model<Json>& model_;
  const Value& keys_;
  Value listed_, parameters_;
  Index count_ = 0, stride_ = 1;
};

}  // namespace detail::hf
ROPEKIT_NAMESPACE_END
