// One layer's Config from a config.json, by transformers' rules.
#pragma once

#include "../axes.hpp"
#include "hf_layers.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::hf {

// For vision towers and other models that set no limit on positions.
inline constexpr Index open_context = Index{1} << 20;

template <class Json>
class Rotation {
  using Value = JsonValue<Json>;

 public:
  // `index` is -1 for a layer type that has parameters but no layer. `overrides` is the layer's per_layer_config.
  Rotation(const TextModel<Json>& model, const std::string& layer_type, Index index, Value overrides)
      : model_(model), keys_(model.keys), layer_type_(layer_type), index_(index), overrides_(std::move(overrides)) {
    find_parameters();
    read_rope_type();
    config_.max_position = declared_context().size_or(model.row.context > 0 ? model.row.context : open_context);
    read_base();
    read_span();
    read_scaling();
    read_axes();
    refuse_unread_keys();
    config_.reversed = model.is("nanochat");
  }

  // All but the pairing, which is the same for every layer.
  const Config& config() const { return config_; }

 private:
  void find_parameters() {
    const Value either = model_.parameters(), scaling = keys_["rope_scaling"];
    for (const LayerDefaults& row : layer_defaults) {
      if (model_.is(row.names) && layer_type_ == row.type) defaults_ = &row;
    }
    const bool per_type = model_.known ? find_row(layer_defaults, model_.type) != nullptr : model_.is_nested(either);
    if (!per_type) {
      own_ = either;
      if (!either) preset_ = find_row(presets, model_.type);
      return;
    }
    Value nested = either;
    if (!model_.is_nested(either) && (model_.is("deepseek_v4") || !scaling.is_empty())) {
      bool is_taken = false;
      for (const LayerDefaults& row : layer_defaults)
        is_taken = is_taken || (model_.is(row.names) && row.takes_scaling);
      require(is_taken,
              "rope_scaling names no layer type; {} needs it inside rope_parameters, under the type it is for",
              model_.type.c_str());
      if (defaults_ && defaults_->takes_scaling) legacy_ = either;
      nested = model_.is("deepseek_v4") ? Value() : keys_["rope_parameters"];
    }
    for (const Value& member : nested.members()) {
      // Saving a model leaves these beside the layer types.
      const bool is_residue = listed(member.key(), "rope_theta partial_rotary_factor rope_type");
      require(!member || member.is_object() || (is_residue && model_.is_nested(nested)),
              "{} holds {} outside any layer type; {} needs it under the type it is for", nested.key(), member.key(),
              model_.type.c_str());
    }
    own_ = nested[layer_type_];
    require(own_ || defaults_, "rope_parameters has no entry for layer type {}", layer_type_.c_str());
    is_per_type_ = true;
  }

  // One of the rope parameters. Those never asked for are refused at the end.
  Value take(const char* key) {
    (taken_ += key) += ' ';
    return legacy_[key].exists() ? legacy_[key] : own_[key];
  }
  Value setting(const char* key) const { return overrides_[key].exists() ? overrides_[key] : keys_[key]; }
  Value spelled(const char* key, std::initializer_list<const char*> aliases) const {
    for (const char* alias : aliases) {
      if (!setting(key) && keys_[alias]) return keys_[alias];
    }
    return setting(key);
  }
  Value for_this_layer(const Value& value) const {
    return value.is_list() && model_.varies_by_layer() ? model_.entry(value, std::max(index_, Index{0})) : value;
  }
  Value declared_context() const { return spelled("max_position_embeddings", {"n_positions", "max_seq_len"}); }

  void read_rope_type() {
    const Value named = legacy_["rope_type"] | legacy_["type"] | take("rope_type") | take("type");
    const bool proportional = !own_ && model_.is(gemma4_family) && layer_type_ == full_attention;
    type_ = named ? named.text() : proportional ? "proportional" : "default";
    if (type_ == "su" || (type_ == "yarn" && model_.is("phi3 phi4_multimodal"))) type_ = "longrope";
    if (type_ == "xdrope" && model_.is("hunyuan_vl_text")) type_ = "dynamic";
    if (type_ == "mrope" && (find_row(axis_defaults, model_.type) || own_["mrope_section"])) type_ = "default";
    if (type_ == "axial" && model_.has(Vision)) type_ = "default";
    require(listed(type_, "default linear dynamic yarn longrope llama3 proportional"),
            "rope_type \"{}\" is unknown; it must be default, linear, dynamic, yarn, longrope, llama3 or proportional. "
            "For another scheme, put its CustomFrequencies in a Config",
            type_.c_str());
    const bool is_fixed =
        model_.has(Vision) || model_.is("codegen ernie4_5_vl_moe_text esm gptj recurrent_gemma roformer");
    require(type_ == "default" || (!is_fixed && (type_ == "longrope" || !model_.is("phimoe"))),
            "rope_type is {}, which {} does not implement; remove it, and set Config::scaling if you mean it",
            type_.c_str(), model_.type.c_str());
  }

  void read_base() {
    Value base = take("rope_theta");
    if (legacy_ && model_.is("deepseek_v4")) base = {};
    if (model_.is("granite_swa granitemoe_swa")) base = keys_["layer_rope_theta"] | base;
    if (!base) {
      const bool is_neox = model_.is("gpt_neox gpt_neox_japanese");
      const Value outer = keys_[defaults_ ? defaults_->base_key : is_neox ? "rotary_emb_base" : "rope_theta"];
      if (outer.exists()) base = outer;
      if (!base && model_.is("dbrx")) base = keys_["attn_config"]["rope_theta"];
      if (!base && (model_.is("nomic_bert") || !model_.known)) base = keys_["rotary_emb_base"] | base;
      if (base.is_null() && model_.is("modernbert modernbert-decoder")) base = keys_["global_rope_theta"];
    }
    config_.base = defaults_ ? defaults_->base : preset_ ? preset_->base : model_.row.base;
    if (base.exists() && !model_.is("codegen gptj roformer")) config_.base = for_this_layer(base).positive();
  }

  Index head_dim() const {
    const Model& row = model_.row;
    Value given = setting(model_.is("jetmoe") && !keys_["head_dim"] ? "kv_channels" : "head_dim");
    if (model_.is("hunyuan_vl_text")) given = keys_["attention_head_dim"] | given;
    if (model_.is(gemma4_family) && layer_type_ == full_attention && !keys_["per_layer_config"].exists()) {
      return keys_["global_head_dim"].size_or(512, max_head_dim);
    }
    const bool ignores_key = model_.is(
        "blt_global_transformer chameleon codegen deepseek_ocr2_text dinov3_vit gptj mllama_text_model persimmon "
        "roformer stablelm");
    if (given && !ignores_key) return given.whole(2, max_head_dim);
    if (!given.exists() && row.head_dim > 0) return row.head_dim;
    const Value hidden =
        model_.is("qwen2_vl_vision") ? keys_["embed_dim"] : spelled("hidden_size", {"n_embd", "n_embed", "d_model"});
    const Value heads =
        spelled("num_attention_heads", {"n_head", "n_heads", "num_heads", "decoder_num_attention_heads"});
    const Index width = (model_.is("zamba2") ? 2 : 1) * hidden.size_or(hidden.is_null() ? 0 : row.hidden_size);
    const Index head = width / heads.size_or(heads.is_null() ? 0 : row.heads);
    require(head >= 2 && head <= max_head_dim, "{} over {} is {}; a head must be 2 to {} wide", hidden.key(),
            heads.key(), head, max_head_dim);
    return head;
  }

  void read_fraction() {
    Value given = take("partial_rotary_factor");
    const bool is_preset = defaults_ && defaults_->fraction > 0 && (!own_ || model_.is("neomme"));
    fraction_ = is_preset ? defaults_->fraction : !own_ && model_.is("moonshine_streaming") ? 0.8 : model_.row.fraction;
    if (!given && !is_preset && !model_.is("bamba")) {
      given = keys_[model_.is("gpt_neox gpt_neox_japanese") ? "rotary_pct" : "partial_rotary_factor"];
      if (model_.is("step3p5")) given = for_this_layer(keys_["partial_rotary_factors"] | given);
      if (!model_.known) given = given | keys_["rotary_pct"];
      if (given.is_null() && !model_.is("deepseek_v4")) fraction_ = 1;
    }
    has_fraction_ = static_cast<bool>(given);
    fraction_ = given.number_or(fraction_);
    require(fraction_ > 0 && fraction_ <= 1, "{} is {}; it must be above 0 and at most 1", given.key(), fraction_);
  }

  void read_span() {
    read_fraction();
    Index &head = config_.head_dim, rotary = 0;
    const auto share = [&] { return static_cast<Index>(static_cast<double>(head) * fraction_); };
    // Elsewhere the model's unscaled code ignores the fraction, and its scaled code cannot run with one.
    const bool reads_fraction = type_ != "proportional" && (model_.has(Partial) || type_ != "default" || preset_ ||
                                                            model_.is("gpt_neox_japanese"));
    if (model_.has(Latent)) {
      const Index usual = model_.is("axk2 minicpm3") ? 32 : 64;
      const Value still = keys_["qk_nope_head_dim"];
      rotary = keys_["qk_rope_head_dim"].size_or(usual, max_head_dim);
      head = rotary + (still || !model_.known ? still.whole(0, max_head_dim) : model_.row.head_dim - usual);
    } else {
      head = head_dim();
      rotary = reads_fraction && model_.has(Partial) ? share() : head;
      Value width = keys_[model_.is("deepseek_v4") ? "qk_rope_head_dim" : "rotary_dim"];
      if (model_.is("codegen gptj")) rotary = width.is_null() ? head : 64;
      if (width && (model_.is("codegen deepseek_v4 gptj minimax minimax_m2 minimax_m3_vl_text") || !model_.known)) {
        rotary = width.whole(2, head);
        require(!has_fraction_ || rotary == share(),
                "{} is {} but partial_rotary_factor gives {}; remove the wrong one", width.key(), rotary, share());
      }
    }
    require(!reads_fraction || !has_fraction_ || fraction_ == 1 || rotary == share(),
            "partial_rotary_factor is {}, which {} does not implement; remove it, and set Config::rotary_dim if you "
            "mean it",
            fraction_, model_.type.c_str());
    require(rotary >= 2 && rotary % 2 == 0,
            "head_dim and partial_rotary_factor leave {} elements to rotate; the number must be even and positive",
            rotary);
    config_.rotary_dim = rotary;
    if (model_.has(Latent) || model_.is("deepseek_v4")) config_.rotary_offset = head - rotary;
  }

  // The context that the config declares, where a formula needs it.
  Index context() const { return declared_context().size_or(model_.row.context); }

  Index trained_context() {
    const char* key = "original_max_position_embeddings";
    if (model_.is("phi3 phi4_multimodal")) return keys_[key].size_or(4096);
    const Value given = is_per_type_ ? take(key) : keys_[key] | take(key);
    return given ? given.whole(2, max_max_position) : context();
  }

  // Reads `factor`, and stretches max_position to match. Without one it is the ratio of the two lengths.
  double factor(Index trained, bool is_optional = false) {
    const Value given = take("factor");
    const double value =
        given || !is_optional ? given.positive() : static_cast<double>(context()) / static_cast<double>(trained);
    if (given) config_.max_position = scaled_context(config_.max_position, trained, value);
    return value;
  }

  std::optional<double> gain(const char* key) {
    const Value given = take(key);
    return given ? std::optional<double>(given.positive()) : std::nullopt;
  }

  std::vector<double> divisors(const char* key) {
    const Value list = take(key);
    std::vector<double> values;
    for (Index j = 0; j < list.length(); ++j) values.push_back(list.item(j).positive());
    return values;
  }

  void read_scaling() {
    if (preset_) {
      config_.scaling = preset_scaling();
    } else if (type_ == "linear") {
      config_.scaling = LinearScaling{factor(config_.max_position)};
    } else if (type_ == "dynamic") {
      config_.scaling = ntk();
    } else if (type_ == "yarn") {
      config_.scaling = yarn();
    } else if (type_ == "longrope") {
      config_.scaling = longrope();
    } else if (type_ == "llama3") {
      const Index trained = trained_context();
      config_.scaling = Llama3Scaling{factor(trained), trained, take("low_freq_factor").positive(),
                                      take("high_freq_factor").positive()};
    } else if (type_ == "proportional") {
      config_.scaling = ProportionalScaling{fraction_, take("factor") ? factor(config_.max_position) : 1};
    } else {
      require(take("factor").number_or(1) == 1, "factor is set but rope_type is default or missing; name the scheme");
    }
  }

  Scaling preset_scaling() {
    const Preset& is = *preset_;
    const Index trained = keys_["original_max_position_embeddings"].size_or(is.trained);
    config_.max_position = scaled_context(config_.max_position, trained, is.factor);
    if (is.high_freq_factor > 0) return Llama3Scaling{is.factor, trained, is.low_freq_factor, is.high_freq_factor};
    return YarnScaling{is.factor, trained, 32, 1, is.truncate, {}, is.mscale, is.mscale, model_.has(Latent)};
  }

  Scaling ntk() {
    if (model_.is("hunyuan_v1_dense hunyuan_v1_moe hunyuan_vl_text") || !model_.known) {
      taken_ += "beta_fast beta_slow mscale mscale_all_dim ";  // Published, and read by no version of the model.
      if (take("alpha").number_or(0) != 0) {
        take("factor");
        return NtkScaling{take("alpha").positive()};
      }
    }
    return DynamicNtkScaling{factor(context()), context()};
  }

  YarnScaling yarn() {
    YarnScaling yarn;
    yarn.original_max_position = trained_context();
    yarn.factor = factor(yarn.original_max_position, take("factor").is_null());
    if (take("beta_fast").number_or(0) != 0) yarn.beta_fast = take("beta_fast").positive();
    if (take("beta_slow").number_or(0) != 0) yarn.beta_slow = take("beta_slow").positive();
    yarn.truncate = take("truncate") ? take("truncate").flag() : !take("truncate").is_null();
    yarn.attention_factor = gain("attention_factor");
    if (model_.is("deepseek_v4") && legacy_ && !take("attention_factor").exists()) yarn.attention_factor = 1;
    yarn.mscale = take("mscale").number_or(0);
    yarn.mscale_all_dim = take("mscale_all_dim").number_or(0);
    yarn.scales_softmax = model_.has(Latent);
    take("finetuned");  // A note from YaRN's own training code.
    return yarn;
  }

  LongRopeScaling longrope() {
    const Index trained = trained_context();
    LongRopeScaling rope{divisors("short_factor"), divisors("long_factor"), trained, factor(trained, true),
                         gain("attention_factor")};
    if (model_.is("phimoe") || (!model_.known && take("short_mscale"))) {
      rope.attention_factor = take("short_mscale").positive();
      rope.long_attention_factor = take("long_mscale").positive();
    }
    return rope;
  }

  void read_axes() {
    const Index pairs = *config_.rotary_dim / 2;
    if (model_.has(Vision)) return read_grid(pairs);
    if (model_.is("neomme")) config_.axes = interleaved_axes({pairs, pairs}, pairs);
    require(!model_.is("hunyuan_vl_text") || !(take("xdrope_section") | take("mrope_section")),
            "xdrope_section or mrope_section makes hunyuan_vl turn the two elements of a pair by different axes, which "
            "is not a rotation; for text alone, remove the key");
    const AxisDefaults* row = find_row(axis_defaults, model_.type);
    if (!row && (model_.known || !take("mrope_section"))) return;

    const Value given = take("mrope_section"), alternate = take("mrope_interleaved") | take("interleaved");
    require(!given || given.length() == 3, "mrope_section must hold three numbers");
    std::vector<Index> sections;
    for (Index k = 0; k < 3; ++k)
      sections.push_back(given ? given.item(k).whole(0, max_head_dim / 2) : row->sections[k]);
    const AxisOrder order = row                             ? row->order
                            : alternate && alternate.flag() ? AxisOrder::Interleaved
                                                            : AxisOrder::Sections;
    const Index sum = sections[0] + sections[1] + sections[2];
    require(sum == pairs || order == AxisOrder::Interleaved, "mrope_section adds up to {}; the head has {} pairs", sum,
            pairs);
    config_.axes = order == AxisOrder::Interleaved ? interleaved_axes(sections, pairs)
                   : order == AxisOrder::Ernie     ? ernie_axes(sections[0], sections[1], sections[2])
                                                   : sectioned_axes(sections);
    if (order != AxisOrder::Compass) return;
    for (std::uint8_t& axis : config_.axes.of_pair) axis = static_cast<std::uint8_t>((axis + 1) % 3);
    if (type_ == "default") config_.scaling = evens_then_odds(sections[0] + sections[1]);
  }

  // Plain frequencies, with the first `count` reordered.
  CustomFrequencies evens_then_odds(Index count) const {
    const std::vector<double> plain = frequencies(config_).per_pair;
    CustomFrequencies custom{plain};
    const auto end = static_cast<std::size_t>(count);
    for (std::size_t j = 0; j < end; ++j) custom.per_pair[j / 2 + j % 2 * ((end + 1) / 2)] = plain[j];
    return custom;
  }

  // Rows take the even-numbered frequencies. So do columns, except in Pixtral.
  void read_grid(Index pairs) {
    CustomFrequencies custom = evens_then_odds(pairs);
    config_.axes = grid_axes(pairs);
    std::vector<double>& values = custom.per_pair;
    if (!model_.is("pixtral")) std::copy_n(values.data(), pairs / 2, values.data() + pairs / 2);
    for (double& value : values) value *= model_.is("dinov3_vit") ? two_pi : 1;
    config_.scaling = std::move(custom);
  }

  void refuse_unread_keys() {
    // The first two restate a length; the third scales queries outside the rotation.
    taken_ += "max_position_embeddings original_max_position_embeddings llama_4_scaling_beta";
    for (const Value& source : {own_, legacy_}) {
      for (const Value& member : source.members()) {
        require(!member || listed(member.key(), taken_),
                "rope parameter \"{}\" is unknown for rope_type {} of {}; remove it if it has no effect, or fill in a "
                "Config",
                member.key(), type_.c_str(), model_.type.c_str());
      }
    }
  }

  const TextModel<Json>& model_;
  const Value& keys_;
  const std::string& layer_type_;
  Index index_;
  Value overrides_;
  Value own_, legacy_;  // The layer's rope parameters, and an older file's rope_scaling on top of them.
  const LayerDefaults* defaults_ = nullptr;
  const Preset* preset_ = nullptr;
  bool is_per_type_ = false, has_fraction_ = false;
  double fraction_ = 1;
  std::string type_, taken_;
  Config config_;
};

}  // namespace detail::hf
ROPEKIT_NAMESPACE_END
