// A Config from a GGUF file's metadata, read by the engine's own code.
#pragma once

#include "gguf_metadata.hpp"
#include "gguf_models.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::gguf {

template <class Lookup>
class Reader {
 public:
  // Tests pass a `record` in place of the table's.
  Reader(Lookup& lookup, RopeKind stated, const Architecture* record = nullptr) : file_(lookup) {
    if (!record) record = find_row(architectures, file_.architecture());
    model_ = record ? *record : plain_decoder(stated);
    require(!has(SeveralSpans), "{} has three rotations in each head; use config_from_ggml for each",
            file_.architecture());
    if (has(CopiesTarget)) copy_target();
    const std::vector<double> sections = file_.numbers("rope.dimension_sections");
    if (has(MaySection) && sections.size() > 1 && sections[0] > 0 && sections[1] > 0) model_.mode = GgmlRope::mrope;
    if (model_.mode != no_rope) agreed_pairing(file_.architecture(), kind(), stated);
  }

  std::vector<Layer> layers() const {
    const Index count = file_.size("block_count", 0, max_layers), main = main_layers();
    const Index dense = has(AlsoDense) ? file_.count("leading_dense_block_count", 0, max_layers) : 0;
    const bool is_hybrid = has_sliding_layers(), is_on = switched_off() == nullptr;
    const bool skips_fourth = has(SkipsFourth) && (is_hybrid || !has(UnlessWindow0));
    std::vector<Layer> all;
    for (Index i = 0; i < count; ++i) {
      const bool slides = is_hybrid && is_sliding(i), is_dense = has(AlsoDense) && (i < dense || i >= main);
      const bool skips = (has(OnlySliding) && is_hybrid && !slides && !is_dense) || (skips_fourth && i % 4 == 3) ||
                         (has(SkipsFirst) && is_hybrid && i % 4 == 0) ||
                         (has(RopeList) && !flag("attention.rope_pattern", i, true));
      const bool attends = has_attention(i);
      const char* type = !attends ? linear_attention : slides ? sliding_attention : full_attention;
      if (has(Compresses)) type = flag("attention.compress_ratios", i, false) ? "compress" : "main";
      all.push_back({type, is_on && attends && !skips});
    }
    return all;
  }

  Config config(const std::string& layer_type) const {
    require(!switched_off(), "{} does not use RoPE{}", file_.architecture(), switched_off());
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
    const bool lacks_list =
        model_.sliding_period == by_list && file_.numbers("attention.sliding_window_pattern").empty();
    if (lacks_list && has_sliding_layers() && file_.is_set("rope.freq_base_swa")) offer(sliding_attention);
    return choice.take(layer_type);
  }

 private:
  bool has(Trait trait) const { return (model_.traits & trait) != 0; }
  RopeKind kind() const { return model_.mode == normal ? RopeKind::Interleaved : RopeKind::SplitHalf; }

  Architecture plain_decoder(RopeKind stated) const {
    const auto refuse_if = [&](bool shown, const char* key, const char* meaning) {
      require(!shown, "general.architecture \"{}\" is unknown, and its {} shows {}; fill in a Config from its code",
              file_.architecture(), key, meaning);
    };
    for (const Sign& sign : signs) {
      for (const char* key : sign.keys) refuse_if(key && file_.is_set(key), key, sign.meaning);
    }
    for (const char* key : {"attention.head_count", "attention.head_count_kv", "attention.rope_pattern"}) {
      const std::vector<double> list = file_.numbers(key);
      refuse_if(std::count(list.begin(), list.end(), 0) > 0, key, "layers without RoPE");
    }
    refuse_if(file_.number("attention.causal", 1) == 0, "attention.causal", "an encoder");
    require(stated != RopeKind::Unset,
            "general.architecture \"{}\" is unknown. If all its layers rotate as Llama's do, pass its pairing as a "
            "RopeKind; otherwise fill in a Config",
            file_.architecture());
    return {"", stated == RopeKind::Interleaved ? normal : neox};
  }

  // The targets are DeepSeek-V4, Mistral Large 4 and M-RoPE models, in this order.
  void copy_target() {
    if (file_.is_set("hyper_connection.count")) {
      model_ = {"", normal, CopiesTarget | Latent | Compresses};
    } else if (file_.is_set("attention.kv_lora_rank")) {
      model_ = {"", normal, CopiesTarget | Latent | Same, always_slides, 0, Yarn::Mistral};
    } else if (file_.is_set("rope.dimension_sections")) {
      model_.mode = GgmlRope::mrope;
    }
  }

  // Blocks that predict further tokens come last, and count in no pattern of layers.
  Index main_layers() const {
    const Index count = file_.size("block_count", 0, max_layers);
    return count - file_.count("nextn_predict_layers", 0, count);
  }

  // Layer i's entry in a list. One value stands for all layers.
  bool flag(const char* key, Index i, bool fallback) const {
    const std::vector<double> list = file_.numbers(key);
    const std::size_t place = list.size() == 1 ? 0 : static_cast<std::size_t>(i);
    return place < list.size() ? list[place] != 0 : fallback;
  }

  bool has_sliding_layers() const {
    if (model_.sliding_period == never_slides) return false;
    const double window = file_.number("attention.sliding_window", -1);
    return !(has(NeedsWindow) && window <= 0) && !(has(UnlessWindow0) && window == 0) &&
           !(has(Needs64) && main_layers() != 64);
  }

  bool is_sliding(Index i) const {
    const char* key = "attention.sliding_window_pattern";
    if (model_.sliding_period == always_slides) return true;
    if (model_.sliding_period == by_list || file_.numbers(key).size() > 1) return flag(key, i, false);
    const Index period = file_.count(key, model_.sliding_period, max_layers);
    return i < main_layers() && (period == 0 || !is_full_layer(i, period, has(FullFirst)));
  }

  bool has_attention(Index i) const {
    if (model_.attention_period == 0) return flag("attention.head_count_kv", i, true);
    const Index period = file_.size("full_attention_interval", model_.attention_period, max_layers);
    return !flag("attention.recurrent_layers", i, i < main_layers() && !is_full_layer(i, period, false));
  }

  // Null, or the end of a sentence that says why the model does not rotate.
  const char* switched_off() const {
    if (model_.mode == no_rope) return ": it has absolute positions, a relative bias or no positions";
    if (has(Needs32) && main_layers() != 32) return ": only the model of 32 layers does, and the 13B has ALiBi";
    const bool is_off = has(IfFinetuned) && file_.number("rope.scaling.finetuned", 1) == 0;
    return is_off ? ": rope.scaling.finetuned is false" : nullptr;
  }

  Index head_dim(bool slides) const {
    for (const char* key : {"attention.key_length_mla_swa", "attention.key_length_mla", "attention.key_length_swa",
                            "attention.key_length"}) {
      if ((slides || !std::strstr(key, "_swa")) && file_.is_set(key)) return file_.size(key, 0, max_head_dim);
    }
    for (const double& heads : file_.numbers("attention.head_count")) {  // Recurrent layers list 0.
      if (heads == 0) continue;
      return file_.size("embedding_length", 0) / whole_number("attention.head_count", heads, 1, max_max_position);
    }
    return file_.size("attention.key_length", 0);
  }

  double base(const std::string& type, double head_dim) const {
    if (type == "compress") return file_.positive("attention.compress_rope_freq_base", 0);
    const double own = has(FixedBase) ? 1e4 : file_.positive("rope.freq_base", 1e4);
    if (type == sliding_attention && !has(OneBase)) {
      return file_.positive("rope.freq_base_swa", has(SharesBase) ? own : 1e4);
    }
    const double alpha = has(Alpha) ? file_.number("rope.scaling.alpha", 0) : 0;
    return alpha > 0 && head_dim > 2 ? own * std::pow(alpha, head_dim / (head_dim - 2)) : own;
  }

  Config rotation(const std::string& type) const {
    const bool slides = type == sliding_attention;
    Config config;
    config.kind = kind();
    config.head_dim = head_dim(slides);
    Index rotary = config.head_dim;
    if (!has(WholeHead)) rotary = file_.size("rope.dimension_count", has(Latent) ? 0 : head_dim(false), max_head_dim);
    const Index sliding_rotary = file_.count("rope.dimension_count_swa", rotary, max_head_dim);
    require(sliding_rotary == rotary || !(has(CopiesTarget) || has(Compresses)),
            "rope.dimension_count_swa is {}, but {} has one rotary width", sliding_rotary, file_.architecture());
    if (slides) rotary = sliding_rotary;
    if (!slides && has(HalvesFull)) rotary /= 2;
    config.rotary_dim = rotary;
    if (has(Latent)) config.rotary_offset = config.head_dim - rotary;
    config.max_position = file_.size("context_length", 0);
    config.base = base(type, static_cast<double>(config.head_dim));
    require(!has(Unscaled) || !file_.is_set("rope.scaling.yarn_log_multiplier"),
            "rope.scaling.yarn_log_multiplier is set, but {} has no scaling", file_.architecture());
    if (!has(Unscaled) && type != "main") read_scaling(config, slides);
    if ((model_.mode & GgmlRope::mrope) != 0) config.axes = axes(rotary / 2);
    return config;
  }

  std::vector<double> divisors(const char* tensor, Index pairs, double factor) const {
    std::vector<double> values = file_.tensor(tensor);
    if (static_cast<Index>(values.size()) > pairs) values.resize(static_cast<std::size_t>(pairs));  // As ggml reads it.
    for (double& value : values) value = positive_number(tensor, value) * factor;
    return values;
  }

  void read_scaling(Config& config, bool slides) const {
    const std::string type = file_.text("rope.scaling.type");
    require(type.empty() || listed(type, "none linear yarn longrope"),
            "rope.scaling.type \"{}\" is unknown; it must be none, linear, yarn or longrope", type.c_str());
    const double stored = file_.number("rope.scaling.factor", file_.number("rope.scale_linear", 0));
    require(!file_.numbers("rope.scaling.factor").empty() || stored != 0 || type != "yarn",
            "rope.scaling.factor is missing, and yarn needs it");
    const bool is_scaled = type != "none" && (!slides || has(SharesScale));
    const double factor = stored == 0 || !is_scaled ? 1 : positive_number("rope.scaling.factor", stored);
    const char* trained_key = "rope.scaling.original_context_length";
    const Index trained = file_.is_set(trained_key) ? file_.size(trained_key, 0) : config.max_position;
    config.max_position = scaled_context(config.max_position, trained, factor);
    if (!has(Compresses) && !(slides && has(NoGain))) config.gain = file_.positive("rope.scaling.attn_factor", 1);

    if (factor != 1) config.scaling = LinearScaling{factor};
    const bool divides = !has(NoDivisors) && !(slides && has(FullDivisors));
    const bool is_divided = divides && read_divisors(config, factor, trained, type == "longrope");
    if (type != "yarn" || !is_scaled) return;
    require(!is_divided, "rope.scaling.type is yarn beside a tensor of divisors; use config_from_ggml");
    config.scaling = yarn(factor, trained);
  }

  // Returns whether the file has any.
  bool read_divisors(Config& config, double factor, Index trained, bool needs_longrope) const {
    const Index pairs = *config.rotary_dim / 2;
    const std::vector<double> fixed = divisors("rope_freqs.weight", pairs, factor);
    const LongRopeScaling both{divisors("rope_factors_short.weight", pairs, factor),
                               divisors("rope_factors_long.weight", pairs, factor), trained, 1, 1.0};
    const bool is_longrope = !both.short_factor.empty() || !both.long_factor.empty();
    require(is_longrope || !needs_longrope,
            "rope.scaling.type is longrope, but the lookup gave no tensor rope_factors_long.weight");
    require(!fixed.empty() || !has(NeedsDivisors), "the lookup gave no tensor rope_freqs.weight, which {} needs",
            file_.architecture());
    if (is_longrope) config.scaling = both;
    if (!fixed.empty()) config.scaling = DivisorScaling{fixed};
    return is_longrope || !fixed.empty();
  }

  YarnScaling yarn(double factor, Index trained) const {
    const Yarn style = model_.yarn;
    YarnScaling yarn{factor, trained, file_.positive("rope.scaling.yarn_beta_fast", style == Yarn::Grok ? 8 : 32),
                     file_.positive("rope.scaling.yarn_beta_slow", 1),
                     file_.number("rope.scaling.yarn_truncate", style == Yarn::Untruncated ? 0 : 1) != 0};
    const double extend = file_.number("rope.scaling.yarn_ext_factor", 1);
    require(extend == 1 || extend < 0, "rope.scaling.yarn_ext_factor is {}; for other than 1, use config_from_ggml",
            extend);
    if (has(Compresses)) {
      yarn.attention_factor = 1;
      return yarn;
    }
    const double multiplier = file_.number("rope.scaling.yarn_log_multiplier", 0);
    require(multiplier == 0 || style == Yarn::Mistral || style == Yarn::DeepSeek2 ||
                (style == Yarn::DeepSeek3 && std::abs(multiplier - 0.1) < 1e-6),
            "rope.scaling.yarn_log_multiplier is {}, and what that means for {} is unknown; use config_from_ggml",
            multiplier, file_.architecture());
    yarn.scales_softmax = style == Yarn::DeepSeek2 || style == Yarn::DeepSeek3;
    yarn.mscale_all_dim = yarn.scales_softmax ? 10 * multiplier : multiplier;
    yarn.mscale = yarn.scales_softmax ? yarn.mscale_all_dim : 1;

    // Converters write both the whole gain and a multiplier of it to this key, so it is safe only if it agrees.
    const double usual = 1 + 0.1 * std::log(std::max(factor, 1.0)),
                 stored = file_.number("rope.scaling.yarn_attn_factor", usual);
    require(std::abs(stored - usual) < 1e-4 || style == Yarn::Grok,
            "rope.scaling.yarn_attn_factor is {}, which llama.cpp replaces with {}; hide the key from the lookup, and "
            "set YarnScaling::attention_factor if it is the gain you want",
            stored, usual);
    return yarn;
  }

  // With three sections the axes are the model's three. ggml gives leftover interleaved pairs to a fourth.
  Axes axes(Index pairs) const {
    const std::string order = file_.text("rope.section_order");
    require(order.empty() || order == "tyxz", "rope.section_order is {}; hide the key and reorder the positions",
            order.c_str());
    const std::vector<double> sections = file_.numbers("rope.dimension_sections");
    require(sections.size() == 3 || sections.size() == 4, "rope.dimension_sections must hold four numbers");
    GgmlRope args;
    args.mode = model_.mode;
    for (std::size_t k = 0; k < sections.size(); ++k) {
      args.sections[k] = static_cast<int>(whole_number("rope.dimension_sections", sections[k], 0, max_head_dim / 2));
    }
    args.n_dims = static_cast<int>(2 * pairs);
    Axes axes = config_from_ggml(args, 2 * pairs, 1).axes;
    axes.count = args.sections[3] > 0 ? 4 : 3;
    for (std::uint8_t& axis : axes.of_pair) axis = static_cast<std::uint8_t>(axis % axes.count);
    return axes;
  }

  Metadata<Lookup> file_;
  Architecture model_{"", no_rope};
};

}  // namespace detail::gguf

/// The rotation of a GGUF model's layers of `layer_type`, which may be left out if all that rotate do so alike.
/// `lookup(GgufEntry, const char* name)` returns a GgufValue. `pairing` admits an unknown architecture that looks
/// like a plain text decoder; for a known one it must agree. Throws Error, naming the key, on what it cannot follow.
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
