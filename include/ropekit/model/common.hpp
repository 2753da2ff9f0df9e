// What the readers of config.json and GGUF share: limits, layers, and the choice of one rotation among the layers'.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "../frequencies.hpp"

ROPEKIT_NAMESPACE_BEGIN

inline constexpr Index max_layers = 1024;
inline constexpr Index max_config_entries = 2048;  ///< In any list or object that is read through.
inline constexpr int max_config_depth = 4;         ///< Of text models wrapped in other models.

struct Layer {
  std::string type;  ///< The `layer_type` that gives this layer's config.
  bool rotates = true;
};

namespace detail {

inline constexpr const char* full_attention = "full_attention";
inline constexpr const char* sliding_attention = "sliding_attention";
inline constexpr const char* linear_attention = "linear_attention";

// Whether `name` is one of the space-separated `names`.
inline bool listed(std::string_view name, std::string_view names) {
  while (!names.empty()) {
    const std::size_t length = std::min(names.find(' '), names.size());
    if (names.substr(0, length) == name) return true;
    names.remove_prefix(std::min(length + 1, names.size()));
  }
  return false;
}

template <class Row, std::size_t Count>
const Row* find_row(const Row (&rows)[Count], std::string_view name) {
  for (const Row& row : rows) {
    if (listed(name, row.names)) return &row;
  }
  return nullptr;
}

// Files hold integers written as floats. The range is checked first, since a cast from outside it is undefined.
inline Index whole_number(const char* key, const double& value, Index least, Index most) {
  require(is_finite(value) && value >= static_cast<double>(least) && value <= static_cast<double>(most) &&
              !(std::floor(value) < value),
          "{} is {}; it must be a whole number from {} to {}", key, value, least, most);
  return static_cast<Index>(value);
}

inline double positive_number(const char* key, const double& value) {
  require(is_positive(value), "{} is {}; it must be finite and positive", key, value);
  return value;
}

// Some models declare the trained length and some the extended one, so cover both.
inline Index scaled_context(Index declared, Index trained, double factor) {
  const double scaled = std::ceil(static_cast<double>(trained) * std::min(factor, double{max_max_position}));
  return std::max(declared, static_cast<Index>(std::min(scaled, double{max_max_position})));
}

inline RopeKind agreed_pairing(const char* model, RopeKind known, RopeKind stated) {
  require(stated == RopeKind::Unset || stated == known,
          "the stated pairing is not that of {}; if you have converted the weights, set Config::kind afterwards",
          model);
  return known;
}

// Layer i of every `period` has full attention: the last of each period, or the first.
inline bool is_full_layer(Index i, Index period, bool full_first) { return (full_first ? i : i + 1) % period == 0; }

// Folds the configs of a model's layers into the one that the caller asked for.
template <class LayerConfig = Config>  // A template, so that only its users pay to compile it.
class Choice {
 public:
  // Every rotating layer is offered, since all of them must reach the model's longest context.
  void offer(const LayerConfig& config, const std::string& type, bool wanted) {
    context_ = std::max(context_, config.max_position);
    if (!listed(type, types_)) types_ += types_.empty() ? type : ' ' + type;
    if (!wanted) return;
    std::vector<double> mark = fingerprint(config);
    if (chosen_) {
      differs_ = differs_ || mark != mark_;
    } else {
      chosen_ = config;
      mark_ = std::move(mark);
    }
  }

  bool empty() const { return !chosen_; }

  LayerConfig take(const std::string& layer_type) {
    require(!types_.empty(), "no layer of this model uses RoPE");
    require(!empty(), "layer_type is \"{}\"; the types that rotate are: {}", layer_type.c_str(), types_.c_str());
    require(!differs_ || !layer_type.empty() || types_.find(' ') == std::string::npos,
            "the model's layer types rotate differently; pass one as layer_type: {}", types_.c_str());
    require(!differs_, "layers of one type rotate differently; ask for each with layer_config_from_hf");
    chosen_->max_position = context_;
    return *chosen_;
  }

 private:
  // All that decides the rotation, at both ends of the length's range. Also refuses a config that cannot be built.
  static std::vector<double> fingerprint(LayerConfig config) {
    std::vector<double> mark(config.axes.of_pair.begin(), config.axes.of_pair.end());
    for (const Index length : {Index{1}, max_max_position}) {
      config.sequence_length = length;
      const Frequencies result = frequencies(config);
      mark.insert(mark.end(), result.per_pair.begin(), result.per_pair.end());
      mark.insert(mark.end(), {result.gain, result.softmax_factor, static_cast<double>(config.head_dim)});
    }
    return mark;
  }

  std::optional<LayerConfig> chosen_;
  std::vector<double> mark_;
  std::string types_;
  Index context_ = 0;
  bool differs_ = false;
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
