// A Config from a GGUF file's metadata, read by the engine's own code.
#pragma once

#include "gguf_models.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// What a lookup is asked for. Llama 3, LongRoPE and Gemma 4 keep their scaling in small f32 tensors, and no key
/// betrays them: a lookup that skips tensors gets a wrong rotation.
enum class GgufEntry { Key, Tensor };

/// What it answers: nothing if the file has no such entry, a number or boolean, a string, or an array's or tensor's
/// values.
using GgufValue = std::variant<std::monostate, double, std::string, std::vector<double>>;

namespace detail::gguf {

template <class Lookup>
class Reader {
 public:
  Reader(Lookup& lookup, RopeKind stated) : lookup_(lookup) {
    name_ = text_at("general.architecture");
    require(!name_.empty(), "general.architecture is missing");
    const Architecture* row = find_row(architectures, name_);
    require(row || stated != RopeKind::Unset,
            "general.architecture \"{}\" is unknown. If it rotates as llama.cpp's models do, pass its pairing as a "
            "RopeKind; otherwise fill in a Config",
            name_.c_str());
    mode_ = row ? row->mode : stated == RopeKind::Interleaved ? GgmlRope::normal : GgmlRope::neox;
    is_latent_ = is(latent) || ((is("dflash") || !row) && number("attention.kv_lora_rank", 0) > 0) ||
                 (is("dflash") && number("hyper_connection.count", 0) > 0);
    if (is("dflash") && is_latent_) mode_ = GgmlRope::normal;
    for (const double& section : numbers("rope.dimension_sections")) {
      sections_.push_back(whole_number("rope.dimension_sections", section, 0, max_head_dim / 2));
      require(row || section == 0, "rope.dimension_sections is set for an unknown architecture; use config_from_ggml");
    }
    const bool has_sections = sections_.size() > 1 && sections_[0] > 0 && (sections_[1] > 0 || is("dflash"));
    if (has_sections && is(mrope_if_sections)) mode_ = GgmlRope::mrope;
    if (const SlidingLayers* found = find_row(sliding_layers, name_)) sliding_ = *found;
    kind_ = mode_ == GgmlRope::normal ? RopeKind::Interleaved : RopeKind::SplitHalf;
    if (mode_ != no_rope) agreed_pairing(name_.c_str(), kind_, stated);
  }

  std::vector<Layer> layers() const {
    const Index count = size("block_count", 0, max_layers);
    const std::vector<double> pattern = numbers("attention.sliding_window_pattern"),
                              marks = numbers("attention.rope_pattern"), kv_heads = numbers("attention.head_count_kv"),
                              ratios = numbers("attention.compress_ratios");
    const double window = number("attention.sliding_window", -1);
    const bool is_hybrid =
        !(has(NeedsWindow) && window <= 0) && !(is("llama4") && window == 0) && !(is("exaone4") && count != 64);
    const Index period =
        pattern.size() == 1 ? size("attention.sliding_window_pattern", 0, max_layers) : sliding_.period;
    const Index interval =
        is("qwen35 qwen35moe qwen3next qwen4exp") ? size("full_attention_interval", 4, max_layers) : 1;
    const double dense = is("cohere2moe") ? number("leading_dense_block_count", 0) : 0;
    const bool is_on = switched_off() == nullptr;
    std::vector<Layer> all;
    for (Index i = 0; i < count; ++i) {
      const auto entry = [&](const std::vector<double>& list, bool fallback) {
        return list.size() > 1 && i < static_cast<Index>(list.size()) ? list[static_cast<std::size_t>(i)] != 0
                                                                      : fallback;
      };
      const bool slides = is_hybrid && entry(pattern, !is_full_layer(i, period, has(FullFirst)));
      const bool attends = entry(kv_heads, true) && is_full_layer(i, interval, false);
      const bool skips = (has(OnlySliding) && is_hybrid && !slides && static_cast<double>(i) >= dense) ||
                         (is("afmoe llama4 smollm3") && is_hybrid && is_full_layer(i, 4, false));
      const char* type = !attends ? linear_attention : slides ? sliding_attention : full_attention;
      if (is("deepseek4")) type = entry(ratios, false) ? "compress" : "main";
      all.push_back({type, is_on && attends && entry(marks, !skips)});
    }
    return all;
  }

  Config config(const std::string& layer_type) const {
    require(!switched_off(), "{} does not use RoPE{}", name_.c_str(), switched_off());
    Choice<> choice;
    std::string offered;
    const auto offer = [&](const std::string& type) {
      if (listed(type, offered)) return;
      offered += type + ' ';
      choice.offer(rotation(type), type, layer_type.empty() || type == layer_type);
    };
    for (const Layer& layer : layers()) {
      if (layer.rotates) offer(layer.type);
    }
    // A file that does not say which layers slide may still say how they rotate.
    const bool lacks_pattern = sliding_.period == 1 && numbers("attention.sliding_window_pattern").empty();
    if (lacks_pattern && !numbers("rope.freq_base_swa").empty()) offer(sliding_attention);
    return choice.take(layer_type);
  }

 private:
  bool is(const char* names) const { return listed(name_, names); }
  bool has(Trait trait) const { return (sliding_.traits & trait) != 0; }
  std::string full_key(const char* key) const { return name_ + '.' + key; }

  GgufValue ask(GgufEntry entry, const char* name) const { return lookup_(entry, name); }
  std::string text_at(const std::string& key) const {
    const GgufValue value = ask(GgufEntry::Key, key.c_str());
    const auto* text = std::get_if<std::string>(&value);
    require(text || value.index() == 0, "{} is ill-typed; it must be a string", key.c_str());
    return text ? *text : std::string();
  }
  std::vector<double> numbers_at(GgufEntry entry, const std::string& name) const {
    const GgufValue value = ask(entry, name.c_str());
    if (value.index() == 0) return {};
    const auto* list = std::get_if<std::vector<double>>(&value);
    const double* first = list ? list->data() : std::get_if<double>(&value);
    const std::size_t count = list ? list->size() : 1;
    require(first && count > 0 && count <= max_config_entries, "{} must be 1 to {} numbers", name.c_str(),
            max_config_entries);
    for (std::size_t i = 0; i < count; ++i) require(is_finite(first[i]), "{} must be finite", name.c_str());
    return {first, first + count};
  }
  std::vector<double> numbers(const char* key) const { return numbers_at(GgufEntry::Key, full_key(key)); }
  double number(const char* key, double fallback) const {
    const std::vector<double> values = numbers(key);
    require(values.size() <= 1, "{} is a list; it must be one number", full_key(key).c_str());
    return values.empty() ? fallback : values[0];
  }
  double positive(const char* key, double fallback) const {
    return positive_number(full_key(key).c_str(), number(key, fallback));
  }
  // A fallback of 0 means that there is none.
  Index size(const char* key, Index fallback, Index most = max_max_position) const {
    require(fallback > 0 || !numbers(key).empty(), "{} is missing", full_key(key).c_str());
    return whole_number(full_key(key).c_str(), number(key, static_cast<double>(fallback)), 1, most);
  }

  // Null, or the end of a sentence that says why the model does not rotate.
  const char* switched_off() const {
    if (mode_ == no_rope) return "";
    if (is("bert starcoder")) return ": it learns absolute positions";
    if (is("baichuan") && number("block_count", 0) == 40) return ": the 13B model has ALiBi";
    const bool is_granite = is("granite granitehybrid granitemoe graniteswitch");
    return is_granite && number("rope.scaling.finetuned", 1) == 0 ? ": rope.scaling.finetuned is false" : nullptr;
  }

  Index head_dim(bool slides) const {
    for (const char* key : {"attention.key_length_mla_swa", "attention.key_length_mla", "attention.key_length_swa",
                            "attention.key_length"}) {
      if ((slides || !std::strstr(key, "_swa")) && number(key, 0) != 0) return size(key, 0, max_head_dim);
    }
    for (const double& heads : numbers("attention.head_count")) {  // Recurrent layers list 0.
      if (heads != 0)
        return size("embedding_length", 0) / whole_number("attention.head_count", heads, 1, max_max_position);
    }
    return size("attention.key_length", 0);
  }

  Config rotation(const std::string& type) const {
    const bool slides = type == sliding_attention;
    Config config;
    config.kind = kind_;
    config.head_dim = head_dim(slides);
    Index rotary = is("deepseek2-ocr") ? config.head_dim
                                       : size("rope.dimension_count", is_latent_ ? 0 : config.head_dim, max_head_dim);
    if (slides) rotary = size("rope.dimension_count_swa", rotary, max_head_dim);
    if (!slides && is("step35")) rotary /= 2;
    config.rotary_dim = rotary;
    if (is_latent_) config.rotary_offset = config.head_dim - rotary;
    config.max_position = size("context_length", 0);
    config.base = positive("rope.freq_base", 1e4);
    if (slides) config.base = positive("rope.freq_base_swa", has(SharesBase) ? config.base : 1e4);
    if (type == "compress") config.base = positive("attention.compress_rope_freq_base", 0);
    const double alpha = number("rope.scaling.alpha", 0), width = static_cast<double>(config.head_dim);
    if (alpha > 0 && width > 2) config.base *= std::pow(alpha, width / (width - 2));
    if (type != "main" && (!slides || has(SharesScale))) read_scaling(config);
    if ((mode_ & GgmlRope::mrope) != 0) config.axes = axes(rotary / 2);
    return config;
  }

  std::vector<double> divisors(const char* tensor, Index pairs, double factor) const {
    std::vector<double> values = numbers_at(GgufEntry::Tensor, tensor);
    if (static_cast<Index>(values.size()) > pairs) values.resize(static_cast<std::size_t>(pairs));  // As ggml reads it.
    for (double& value : values) value = positive_number(tensor, value) * factor;
    return values;
  }

  void read_scaling(Config& config) const {
    const std::string type = text_at(full_key("rope.scaling.type"));
    require(type.empty() || listed(type, "none linear yarn longrope"),
            "rope.scaling.type \"{}\" is unknown; it must be none, linear, yarn or longrope", type.c_str());
    const double stored = number("rope.scaling.factor", number("rope.scale_linear", 0));
    require(!numbers("rope.scaling.factor").empty() || stored != 0 || type != "yarn",
            "rope.scaling.factor is missing, and yarn needs it");
    const double factor = stored == 0 || type == "none" ? 1 : positive_number("rope.scaling.factor", stored);
    const char* trained_key = "rope.scaling.original_context_length";
    const Index trained = number(trained_key, 0) == 0 ? config.max_position : size(trained_key, 0),
                pairs = *config.rotary_dim / 2;
    config.max_position = scaled_context(config.max_position, trained, factor);
    config.gain = positive("rope.scaling.attn_factor", 1);

    const std::vector<double> fixed = divisors("rope_freqs.weight", pairs, factor);
    const LongRopeScaling both{divisors("rope_factors_short.weight", pairs, factor),
                               divisors("rope_factors_long.weight", pairs, factor), trained, 1, 1.0};
    const bool is_longrope = !both.short_factor.empty() || !both.long_factor.empty();
    require(is_longrope || type != "longrope",
            "rope.scaling.type is longrope, but the lookup gave no tensor rope_factors_long.weight");
    require(!fixed.empty() || !is("gemma4 gemma4-assistant"),
            "the lookup gave no tensor rope_freqs.weight, which {} needs", name_.c_str());
    if (type == "yarn") {
      require(fixed.empty() && !is_longrope,
              "rope.scaling.type is yarn beside a tensor of divisors; use config_from_ggml");
      config.scaling = yarn(factor, trained);
    } else if (!fixed.empty()) {
      config.scaling = DivisorScaling{fixed};
    } else if (is_longrope) {
      config.scaling = both;
    } else if (factor != 1) {
      config.scaling = LinearScaling{factor};
    }
  }

  YarnScaling yarn(double factor, Index trained) const {
    YarnScaling yarn{factor, trained, positive("rope.scaling.yarn_beta_fast", is("grok") ? 8 : 32),
                     positive("rope.scaling.yarn_beta_slow", 1),
                     number("rope.scaling.yarn_truncate", is("gpt-oss") ? 0 : 1) != 0};
    const double extend = number("rope.scaling.yarn_ext_factor", 1);
    require(extend == 1 || extend < 0, "rope.scaling.yarn_ext_factor is {}; for other than 1, use config_from_ggml",
            extend);
    // DeepSeek's files hold a tenth of mscale_all_dim and Mistral's all of it. Neither holds mscale.
    const double multiplier = number("rope.scaling.yarn_log_multiplier", 0);
    require(multiplier == 0 || is_latent_ || is("mistral3"),
            "rope.scaling.yarn_log_multiplier is set, and its meaning for {} is unknown; use config_from_ggml",
            name_.c_str());
    yarn.mscale_all_dim = is_latent_ ? 10 * multiplier : multiplier;
    yarn.mscale = is("deepseek2") ? yarn.mscale_all_dim : 1;
    yarn.scales_softmax = is_latent_ && !is("deepseek4");
    if (is("deepseek4")) yarn.attention_factor = 1;

    // Converters write both the whole gain and a multiplier of it to this key, so it is safe only if it agrees.
    const double usual = 1 + 0.1 * std::log(std::max(factor, 1.0)),
                 stored = number("rope.scaling.yarn_attn_factor", usual);
    require(std::abs(stored - usual) < 1e-4 || is("grok deepseek4"),
            "rope.scaling.yarn_attn_factor is {}, which llama.cpp replaces with {}; hide the key from the lookup, and "
            "set YarnScaling::attention_factor if it is the gain you want",
            stored, usual);
    return yarn;
  }

  // With three sections the axes are the model's three. ggml gives leftover interleaved pairs to a fourth.
  Axes axes(Index pairs) const {
    const std::string order = text_at(full_key("rope.section_order"));
    require(order.empty() || order == "tyxz", "rope.section_order is {}; hide the key and reorder the positions",
            order.c_str());
    require(sections_.size() == 3 || sections_.size() == 4, "rope.dimension_sections must hold four numbers");
    GgmlRope args;
    args.mode = mode_;
    for (std::size_t k = 0; k < sections_.size(); ++k) args.sections[k] = static_cast<int>(sections_[k]);
    check_ggml_sections(args);
    Axes axes{args.sections[3] > 0 ? 4 : 3};
    for (Index j = 0, place = 0; j < pairs; ++j) {
      axes.of_pair.push_back(static_cast<std::uint8_t>(ggml_axis(args, j, place) % axes.count));
    }
    return axes;
  }

  Lookup& lookup_;
  std::string name_;
  std::vector<Index> sections_;
  SlidingLayers sliding_ = no_sliding_layers;
  int mode_ = no_rope;
  RopeKind kind_ = RopeKind::Unset;
  bool is_latent_ = false;
};

}  // namespace detail::gguf

/// The rotation of a GGUF model's layers of `layer_type`, which may be left out if all that rotate do so alike.
/// `lookup(GgufEntry, const char* name)` returns a GgufValue. `pairing` admits an architecture that is not known
/// here; for a known one it must agree. Throws Error, naming the key, on whatever it cannot follow exactly.
template <class Lookup>
Config config_from_gguf(Lookup lookup, std::string_view layer_type = {}, RopeKind pairing = RopeKind::Unset) {
  return detail::gguf::Reader<Lookup>(lookup, pairing).config(std::string(layer_type));
}

template <class Lookup>
Config config_from_gguf(Lookup lookup, RopeKind pairing) {
  return config_from_gguf(std::move(lookup), {}, pairing);
}

/// Each layer's type, and whether it rotates.
template <class Lookup>
std::vector<Layer> layers_from_gguf(Lookup lookup, RopeKind pairing = RopeKind::Unset) {
  return detail::gguf::Reader<Lookup>(lookup, pairing).layers();
}

ROPEKIT_NAMESPACE_END
