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
  Rotation(const Model<Json>& model, const std::string& layer_type, Index index, Value overrides)
      : model_(model), keys_(model.keys), layer_type_(layer_type), index_(index), overrides_(std::move(overrides)) {
    find_parameters();
    read_rope_type();
    const int usual_context = model.row.context;
    config_.max_position = model.setting(context_key).size_or(usual_context > 0 ? usual_context : open_context);
    read_base();
    read_span();
    read_scaling();
    read_own_scaling();
    read_axes();
    refuse_unread_keys();
    config_.reversed = model.has(Reversed);
  }

  // All but the pairing, which is the same for every layer.
  const Config& config() const { return config_; }

 private:
  bool slides() const { return layer_type_ == sliding_attention; }

  void find_parameters() {
    const Value either = model_.parameters();
    defaults_ = find_type_defaults(model_, layer_type_);
    is_per_type_ = find_row(type_defaults, model_.table_name()) || model_.is(Quirk::Compass);
    if (!is_per_type_) {
      own_ = either;
      if (!either) preset_ = find_row(presets, model_.table_name());
      return;
    }
    Value nested = either;
    if (!model_.is_nested(either) && (model_.has(FlatParameters) || !keys_["rope_scaling"].is_empty())) {
      require(model_.has(ScalesFull) || model_.has(FlatParameters),
              "rope_scaling names no layer type; {} needs it inside rope_parameters, under the type it is for",
              model_.type.c_str());
      if (layer_type_ == "compress" || model_.has(slides() ? ScalesSliding : ScalesFull)) legacy_ = either;
      nested = model_.has(FlatParameters) && !model_.is_nested(keys_["rope_parameters"]) ? Value()
                                                                                         : keys_["rope_parameters"];
    }
    for (const Value& member : nested.members()) {
      // Saving a model leaves these beside the layer types.
      const bool is_residue = listed(member.key(), "rope_theta partial_rotary_factor rope_type");
      require(!member || member.is_object() || (is_residue && model_.is_nested(nested)),
              "{} holds {} outside any layer type; {} needs it under the type it is for", nested.key(), member.key(),
              model_.type.c_str());
      if (kind_of(member.key()) == kind_of(layer_type_)) own_ = nested[layer_type_] | member;
    }
    require(own_ || defaults_ || model_.spelling(layer_type_) || (either.is_empty() && model_.is(Quirk::Compass)),
            "rope_parameters has no entry for layer type {}", layer_type_.c_str());
  }

  // One of the rope parameters. Those never asked for are refused at the end.
  Value take(const char* key) {
    (taken_ += key) += ' ';
    return legacy_[key].exists() ? legacy_[key] : own_[key];
  }
  // A top-level key, unless this layer has its own.
  Value setting(const char* key) const {
    if (overrides_[key].exists()) return overrides_[key];
    return (model_.has(SlidingKeys) && slides() ? keys_[std::string("swa_") + key] : Value()) | model_.setting(key);
  }
  Value for_this_layer(const Value& value) const {
    return value.is_list() && model_.has(ListsByLayer) ? entry(value, std::max(index_, Index{0})) : value;
  }

  void read_rope_type() {
    const Value named = legacy_["rope_type"] | legacy_["type"] | take("rope_type") | take("type");
    type_ = named ? named.text() : !own_ && defaults_ && defaults_->is_proportional ? "proportional" : "default";
    if (type_ == "su" || (type_ == "yarn" && model_.is(Quirk::Phi3))) type_ = "longrope";
    if (type_ == "xdrope" && model_.is(Quirk::HunyuanVl)) type_ = "dynamic";
    if (type_ == "mrope" && (model_.row.layout != Layout::Single || own_["mrope_section"])) type_ = "default";
    if (type_ == "axial" && model_.is_tower()) type_ = "default";
    require(listed(type_, "default linear dynamic yarn longrope llama3 proportional"),
            "rope_type \"{}\" is unknown; it must be default, linear, dynamic, yarn, longrope, llama3 or proportional. "
            "For another scheme, put its CustomFrequencies in a Config",
            type_.c_str());
    require(type_ == "default" || !legacy_ || !model_.is(Quirk::Mimo), "{} names no layer type to scale",
            legacy_.key());
    require(type_ == "default" ||
                (model_.is(Quirk::Phi3) || model_.is(Quirk::PhiMoe) ? type_ == "longrope" : !model_.has(Unscaled)),
            "rope_type is {}, which {} does not implement; remove it, and set Config::scaling if you mean it",
            type_.c_str(), model_.type.c_str());
  }

  // The top-level key for the base. Unless the family names one, it does not replace a sliding layer's default.
  Value outer_base() const {
    if (legacy_ && model_.is(Quirk::Dots3)) return keys_[theta];
    if (const char* own_keys = model_.spelling(kind_of(layer_type_))) return model_.first_of(keys_, own_keys);
    if (defaults_ && !own_ && holds_any(layer_type_, "sliding")) return {};
    return model_.setting(theta);
  }

  void read_base() {
    Value base = take(theta);
    if (legacy_ && model_.is(Quirk::DeepseekV4)) base = {};  // That is the main layers' base.
    if (model_.is(Quirk::GraniteSwa)) base = keys_["layer_rope_theta"] | base;
    if (!base && outer_base().exists()) base = outer_base();
    if (!base && model_.is(Quirk::Dbrx)) base = keys_["attn_config"][theta];
    if (model_.is(Quirk::InternLm)) base = keys_["rotary"]["base"] | base;
    const TypeDefaults* usual =
        legacy_ && model_.is(Quirk::Dots3) ? find_type_defaults(model_, full_attention) : defaults_;
    config_.base = usual ? usual->base : own_ && model_.has(LosesBase) ? 1e4 : model_.row.base;
    if (base.exists()) config_.base = for_this_layer(base).positive();
  }

  Index head_dim() const {
    const Defaults& row = model_.row;
    if (model_.has(GlobalHead) && layer_type_ == full_attention && !keys_["per_layer_config"].exists()) {
      return keys_["global_head_dim"].size_or(512, max_head_dim);
    }
    const Value given = setting("head_dim"), hidden = setting("hidden_size"), heads = setting("num_attention_heads");
    if (given && !model_.has(IgnoresHeadDim)) return given.whole(2, max_head_dim);
    if (!given.is_null() && row.head_dim > 0) return row.head_dim;
    // Zamba 2 attends over the hidden state joined to the embedding.
    const Index width = (model_.is(Quirk::Zamba2) ? 2 : 1) * hidden.size_or(hidden.is_null() ? 0 : row.hidden_size);
    const Index head = width / heads.size_or(heads.is_null() ? 0 : row.heads);
    require(head >= 2 && head <= max_head_dim, "{} over {} is {}; a head must be 2 to {} wide", hidden.key(),
            heads.key(), head, max_head_dim);
    return head;
  }

  // Sets the fraction, and says whether the file gave it.
  bool read_fraction() {
    Value given = take(fraction_key);
    const Value outer = for_this_layer(setting(fraction_key));
    const bool stays = model_.has(KeepsFraction) || (model_.is(Quirk::Mimo) && type_ == "default");
    const bool is_usual = defaults_ && defaults_->fraction > 0 && (!own_ || stays);
    fraction_ = is_usual ? defaults_->fraction : own_ && model_.has(LosesFraction) ? 1 : model_.row.fraction;
    if (!given && (!is_usual || model_.is(Quirk::Mimo) || model_.is(Quirk::DeepseekV4))) {
      given = outer;
      if (given.is_null() && !is_usual) fraction_ = 1;
    }
    fraction_ = given.number_or(fraction_);
    require(fraction_ > 0 && fraction_ <= 1, "{} is {}; it must be above 0 and at most 1", given.key(), fraction_);
    return static_cast<bool>(given);
  }

  void read_latent_span() {
    take(fraction_key);  // The weights fix the rotated width.
    const Defaults& row = model_.row;
    Value still = setting("qk_nope_head_dim");
    Index usual_still = row.head_dim - row.latent_width;
    if (model_.is(Quirk::Dots3) && slides()) {  // Sliding layers have a default of their own.
      still = overrides_["qk_nope_head_dim"] | keys_["swa_qk_nope_head_dim"];
      usual_still = 192;
    }
    config_.rotary_dim = setting("qk_rope_head_dim").size_or(row.latent_width, max_head_dim);
    config_.rotary_offset = still || !model_.known ? still.whole(0, max_head_dim) : usual_still;
    config_.head_dim = config_.rotary_offset + *config_.rotary_dim;
  }

  void read_span() {
    if (model_.has(Latent)) return read_latent_span();
    const bool has_fraction = read_fraction();
    const Index head = config_.head_dim = head_dim(), share = static_cast<Index>(static_cast<double>(head) * fraction_);
    // Without the trait, a model's unscaled code ignores the fraction, and its scaled code cannot run with one.
    const bool is_partial = model_.has(Partial) || (model_.is(Quirk::Nomic) && setting(fraction_key));
    const bool reads_fraction = type_ != "proportional" && (is_partial || type_ != "default" || preset_);
    Index rotary = reads_fraction && is_partial ? share : head;
    const Value width = setting("rotary_dim");
    if (model_.is(Quirk::GptJ) && !width.is_null()) rotary = 64;
    if (model_.row.layout == Layout::Volume) rotary = head / 6 * 6;
    if (width && model_.has(RotaryDim)) {
      rotary = width.whole(2, head);
      require(!has_fraction || rotary == share, "{} is {} but partial_rotary_factor gives {}; remove the wrong one",
              width.key(), rotary, share);
    }
    require(!reads_fraction || !has_fraction || fraction_ == 1 || rotary == share,
            "partial_rotary_factor is {}, which {} does not implement; remove it, and set Config::rotary_dim if you "
            "mean it",
            fraction_, model_.type.c_str());
    require(rotary >= 2 && rotary % 2 == 0,
            "head_dim and partial_rotary_factor leave {} elements to rotate; the number must be even and positive",
            rotary);
    config_.rotary_dim = rotary;
    if (model_.is(Quirk::DeepseekV4)) config_.rotary_offset = head - rotary;
  }

  // The context that the config declares, where a formula needs it.
  Index context() const { return model_.setting(context_key).size_or(model_.row.context); }

  Index trained_context() {
    const char* key = "original_max_position_embeddings";
    if (model_.is(Quirk::Phi3)) return keys_[key].size_or(4096);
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
    YarnScaling yarn{is.factor, trained, 32, 1, is.truncate, {}, is.mscale, is.mscale, model_.has(ScalesSoftmax)};
    if (is.attention_factor > 0) yarn.attention_factor = is.attention_factor;
    return yarn;
  }

  // Scaling that a family asks for outside its rope parameters.
  void read_own_scaling() {
    const Value layers = keys_["rope_scaling_layers"], factor = keys_["rotary_scaling_factor"],
                how = keys_["rope_impl"];
    if (model_.is(Quirk::Molmo2) && layers && !holds_index(layers, index_)) config_.scaling = NoScaling{};
    if (model_.is(Quirk::Molmo)) require(!how || how.text() == "llama", "rope_impl is not \"llama\"; fill in a Config");
    if (model_.is(Quirk::InternLm) && keys_["rotary"]["type"] && keys_["rotary"]["type"].text() == "dynamic") {
      config_.scaling = DynamicNtkScaling{keys_["rotary"]["scaling_factor"].number_or(1), context()};
    }
    if (model_.is(Quirk::Nomic)) {
      require(!keys_["rotary_emb_scale_base"], "rotary_emb_scale_base asks for xPos, which is more than a rotation");
      if (factor) config_.scaling = DynamicNtkScaling{factor.positive(), keys_["max_trained_positions"].size_or(2048)};
    }
    if (model_.is(Quirk::ChatGlm)) read_rope_ratio();
    if (model_.is(Quirk::Qwen1) && (!keys_["use_dynamic_ntk"].exists() || model_.is_set("use_dynamic_ntk"))) {
      config_.scaling = DynamicNtkScaling{2, keys_["seq_length"].size_or(0), true};
    }
  }

  // rope_ratio multiplies the base, except in ChatGLM2-6B-32K, whose ratio of 16 divides the positions.
  void read_rope_ratio() {
    require(
        !keys_["position_encoding_2d"].exists() && !keys_["inner_hidden_size"],
        "the first ChatGLM-6B (position_encoding_2d) rotates each half of a head on its own; describe a head as two");
    const double ratio = keys_["rope_ratio"] ? keys_["rope_ratio"].positive() : 1;
    const Value name = keys_["_name_or_path"];
    const bool is_second = name.is_text() && holds_any(letters_of(name.text()), "chatglm2");
    require(is_second || ratio != 16,
            "rope_ratio is 16, which ChatGLM2 and later models apply differently, and _name_or_path does not say "
            "chatglm2; fill in a Config");
    if (is_second && ratio != 1) config_.scaling = LinearScaling{ratio};
    if (!is_second) config_.base *= ratio;
  }

  Scaling ntk() {
    if (model_.has(NtkAlpha)) {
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
    if (model_.is(Quirk::DeepseekV4) && legacy_ && !take("attention_factor").exists()) yarn.attention_factor = 1;
    yarn.mscale = take("mscale").number_or(0);
    yarn.mscale_all_dim = take("mscale_all_dim").number_or(0);
    yarn.scales_softmax = model_.has(ScalesSoftmax);
    take("finetuned");  // A note from YaRN's own training code.
    return yarn;
  }

  LongRopeScaling longrope() {
    const Index trained = trained_context();
    LongRopeScaling rope{divisors("short_factor"), divisors("long_factor"), trained, factor(trained, true),
                         gain("attention_factor")};
    if (model_.is(Quirk::PhiMoe) || (!model_.known && take("short_mscale"))) {
      rope.attention_factor = take("short_mscale").positive();
      rope.long_attention_factor = take("long_mscale").positive();
    }
    return rope;
  }

  void read_axes() {
    const Index pairs = *config_.rotary_dim / 2;
    const Layout layout = model_.row.layout;
    require(!model_.is(Quirk::HunyuanVl) || !(take("xdrope_section") | take("mrope_section")),
            "xdrope_section or mrope_section makes hunyuan_vl turn the two elements of a pair by different axes, which "
            "is not a rotation; for text alone, remove the key");
    if (layout == Layout::TwoInTurn) config_.axes = interleaved_axes({pairs, pairs}, pairs);
    if (model_.is_tower()) read_grid(pairs, layout);
    if (layout == Layout::Single || layout >= Layout::TwoInTurn) return;

    const Value given = take("mrope_section");
    taken_ += "mrope_interleaved interleaved ";  // Each model's code has one order, whatever these say.
    require(!given || given.length() == 3, "mrope_section must hold three numbers");
    std::vector<Index> sections;
    for (Index k = 0; k < 3; ++k) {
      sections.push_back(given ? given.item(k).whole(0, max_head_dim / 2) : model_.row.sections[k]);
    }
    const Index sum = sections[0] + sections[1] + sections[2];
    require(sum == pairs || layout == Layout::InTurn, "mrope_section adds up to {}; the head has {} pairs", sum, pairs);
    config_.axes = layout == Layout::InTurn  ? interleaved_axes(sections, pairs)
                   : layout == Layout::Ernie ? ernie_axes(sections[0], sections[1], sections[2])
                                             : sectioned_axes(sections);
  }

  void read_grid(Index pairs, Layout layout) {
    config_.axes = layout == Layout::Volume ? axial_axes({pairs / 3, pairs / 3, pairs / 3}) : grid_axes(pairs);
    std::vector<std::uint8_t>& axes = config_.axes.of_pair;
    if (layout == Layout::ColumnsFirst) std::reverse(axes.begin(), axes.end());
    for (std::size_t j = 0; layout == Layout::ColumnRowInTurn && j < axes.size(); ++j) axes[j] = j % 2 == 0 ? 1 : 0;
    if (layout != Layout::OffsetGrid && layout != Layout::UnitGrid) return;
    CustomFrequencies custom{frequencies(config_).per_pair};
    const double half_step = std::pow(config_.base, -1 / static_cast<double>(pairs));
    for (std::size_t j = 0; j < axes.size(); ++j) {
      custom.per_pair[j] *= layout == Layout::UnitGrid ? two_pi : axes[j] == 1 ? half_step : 1;
    }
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

  const Model<Json>& model_;
  const Value& keys_;
  const std::string& layer_type_;
  Index index_;
  Value overrides_;
  Value own_, legacy_;  // The layer's rope parameters, and an older file's rope_scaling on top of them.
  const TypeDefaults* defaults_ = nullptr;
  const Preset* preset_ = nullptr;
  bool is_per_type_ = false;
  double fraction_ = 1;
  std::string type_, taken_;
  Config config_;
};

}  // namespace detail::hf
ROPEKIT_NAMESPACE_END
