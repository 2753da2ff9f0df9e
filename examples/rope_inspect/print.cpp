// A model's rotations as a table, as JSON and as C++.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "model.hpp"

using namespace ropekit;

namespace {

// fmt prints the shortest digits that read back to the same double.
template <class Number>
std::string literal(Number value) {
  return fmt::format("{}", value);
}
template <class Number>
std::string literal(const std::vector<Number>& values) {
  std::string text = "{";
  for (std::size_t i = 0; i < values.size(); ++i) {
    text += (i == 0 ? "" : (i % (sizeof(Number) == 1 ? 32 : 5) == 0 ? ",\n      " : ", ")) + literal(+values[i]);
  }
  return text + '}';
}

// A scheme's type and the members that are set. One call operator for each, so a new scheme fails to compile here.
struct Scheme {
  std::string type;
  std::vector<std::pair<std::string, std::string>> members;

  explicit Scheme(const Scaling& scaling) { std::visit(*this, scaling); }

  template <class Value>
  Scheme& with(const char* member, const Value& value) {
    members.emplace_back(member, literal(value));
    return *this;
  }
  Scheme& with(const char* member, const std::optional<double>& value) { return value ? with(member, *value) : *this; }
  Scheme& is(const char* name) {
    type = name;
    return *this;
  }

  void operator()(const NoScaling& /*unused*/) { is("NoScaling"); }
  void operator()(const LinearScaling& s) { is("LinearScaling").with("factor", s.factor); }
  void operator()(const NtkScaling& s) { is("NtkScaling").with("alpha", s.alpha); }
  void operator()(const DynamicNtkScaling& s) {
    is("DynamicNtkScaling").with("factor", s.factor).with("original_max_position", s.original_max_position);
  }
  void operator()(const YarnScaling& s) {
    is("YarnScaling").with("factor", s.factor).with("original_max_position", s.original_max_position);
    with("beta_fast", s.beta_fast).with("beta_slow", s.beta_slow).with("truncate", s.truncate);
    with("attention_factor", s.attention_factor).with("mscale", s.mscale).with("mscale_all_dim", s.mscale_all_dim);
    with("scales_softmax", s.scales_softmax);
  }
  void operator()(const LongRopeScaling& s) {
    is("LongRopeScaling").with("short_factor", s.short_factor).with("long_factor", s.long_factor);
    with("original_max_position", s.original_max_position).with("factor", s.factor);
    with("attention_factor", s.attention_factor).with("long_attention_factor", s.long_attention_factor);
  }
  void operator()(const Llama3Scaling& s) {
    is("Llama3Scaling").with("factor", s.factor).with("original_max_position", s.original_max_position);
    with("low_freq_factor", s.low_freq_factor).with("high_freq_factor", s.high_freq_factor);
  }
  void operator()(const ProportionalScaling& s) {
    is("ProportionalScaling").with("fraction", s.fraction).with("factor", s.factor);
  }
  void operator()(const DivisorScaling& s) { is("DivisorScaling").with("divisors", s.divisors); }
  void operator()(const CustomFrequencies& s) { is("CustomFrequencies").with("per_pair", s.per_pair); }
};

// As "0-4, 6, 8-9".
std::string runs(const std::vector<Index>& numbers) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += (first == 0 ? "" : ", ") + literal(numbers[first]) + (last > first ? '-' + literal(numbers[last]) : "");
  }
  return text;
}

// The quotes also keep a last backslash from joining the next line to a C++ comment.
std::string heading(const Rotation& rotation) {
  if (rotation.layers.empty()) return "all layers";
  return fmt::format("\"{}\", layers {}", printable(rotation.layer_type), runs(rotation.layers));
}

std::string pairing_text(const Config& config) {
  if (config.kind == RopeKind::Unset) return "not stated (--pairing)";
  const auto [x, y] = inspect::pair_elements(config, 0);
  return fmt::format("{} (pair 0 is elements {} and {})", name(config.kind), x, y);
}

std::string wavelength_text(const Config& config) {
  std::vector<double> turning;
  const auto all = inspect::wavelengths(config);
  for (const auto& wavelength : all) {
    if (wavelength) turning.push_back(*wavelength);
  }
  if (turning.empty()) return "no pair turns";
  const auto [least, most] = std::minmax_element(turning.begin(), turning.end());
  return fmt::format(
      "{:.4g} to {:.4g} positions{}", *least, *most,
      turning.size() < all.size() ? fmt::format("; {} pairs stand still", all.size() - turning.size()) : "");
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  for (const char c : text) safe += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", c & 0xff);
  return safe;
}

std::string statements_for(const Config& config) {
  std::string code;
  const auto set = [&](const std::string& member, const std::string& value) {
    code += fmt::format("  {} = {};\n", member, value);
  };
  set("config.head_dim", literal(config.head_dim));
  if (config.rotary_dim.value_or(config.head_dim) != config.head_dim)
    set("config.rotary_dim", literal(*config.rotary_dim));
  if (config.rotary_offset != 0) set("config.rotary_offset", literal(config.rotary_offset));
  set("config.base", literal(config.base));
  set("config.max_position", literal(config.max_position));
  if (config.kind == RopeKind::Unset) {
    code += "  // Set config.kind to ropekit::RopeKind::Interleaved or SplitHalf, as your weights need.\n";
  } else {
    set("config.kind", std::string("ropekit::RopeKind::") + name(config.kind));
  }
  if (config.sequence_length) set("config.sequence_length", literal(*config.sequence_length));
  if (config.gain != 1) set("config.gain", literal(config.gain));
  if (config.reversed) set("config.reversed", "true");
  if (config.axes.count > 1) {
    set("config.axes.count", literal(config.axes.count));
    set("config.axes.of_pair", literal(config.axes.of_pair));
    if (config.axes.spatial) set("config.axes.spatial", "true");
    if (config.axes.restarts) set("config.axes.restarts", "true");
  }
  if (const Scheme scheme(config.scaling); !scheme.members.empty()) {
    code += fmt::format("  ropekit::{} scaling;\n", scheme.type);
    for (const auto& [member, value] : scheme.members) set("scaling." + member, value);
    set("config.scaling", "scaling");
  }
  return code;
}

std::string as_cpp(const Model& model) {
  std::string code = "#include <rope.hpp>\n";
  for (std::size_t i = 0; i < model.rotations.size(); ++i) {
    const Rotation& rotation = model.rotations[i];
    code += fmt::format("\n// \"{}\": {}\n", printable(model.name), heading(rotation));
    code += fmt::format("// const ropekit::RotaryEmbedding<float> rope(rope_config_{}());\n", i);
    if (const double factor = frequencies(rotation.config).softmax_factor; factor != 1) {
      code += fmt::format("// Multiply the softmax scale by rope.frequencies().softmax_factor ({:.6g}).\n", factor);
    }
    code +=
        fmt::format("inline ropekit::Config rope_config_{}() {{\n  ropekit::Config config;\n{}  return config;\n}}\n",
                    i, statements_for(rotation.config));
  }
  return code;
}

std::string as_table(const Model& model) {
  std::string table;
  const auto row = [&](const char* label, const std::string& value) {
    table += fmt::format("  {:<17}{}\n", label, value);
  };
  for (const Rotation& rotation : model.rotations) {
    const Config& config = rotation.config;
    const Frequencies result = frequencies(config);
    const Index end = config.rotary_offset + config.rotary_dim.value_or(config.head_dim);
    table += fmt::format("{}: {}\n", printable(model.name), heading(rotation));
    row("pairing", pairing_text(config));
    row("rotated span", fmt::format("elements {} to {} of {}", config.rotary_offset, end - 1, config.head_dim));
    row("direction", config.reversed ? "reversed" : "forward");
    row("base", literal(config.base));
    row("scaling", Scheme(config.scaling).type);
    row("wavelengths", wavelength_text(config));
    row("gain", fmt::format("{:.6g}", result.gain));
    if (result.softmax_factor != 1) row("softmax factor", fmt::format("{:.6g}", result.softmax_factor));
    if (config.axes.count > 1) row("position axes", literal(config.axes.count));
    row("max position", literal(config.max_position));
    if (config.sequence_length) row("sequence length", literal(*config.sequence_length) + " (--sequence-length)");
    table += '\n';
  }
  if (!model.layers_without_rope.empty())
    table += fmt::format("No RoPE in layers {}\n\n", runs(model.layers_without_rope));
  return table + as_cpp(model);
}

std::string as_json(const Model& model) {
  using nlohmann::json;
  json rotations = json::array();
  for (const Rotation& rotation : model.rotations) {
    const Config& config = rotation.config;
    const Frequencies result = frequencies(config);
    rotations.push_back({{"layer_type", rotation.layer_type},
                         {"layers", rotation.layers},
                         {"pairing", name(config.kind)},
                         {"head_dim", config.head_dim},
                         {"rotary_dim", config.rotary_dim.value_or(config.head_dim)},
                         {"rotary_offset", config.rotary_offset},
                         {"reversed", config.reversed},
                         {"base", config.base},
                         {"scaling", Scheme(config.scaling).type},
                         {"max_position", config.max_position},
                         {"sequence_length", config.sequence_length ? json(*config.sequence_length) : json()},
                         {"axes", config.axes.count},
                         {"axis_of_pair", config.axes.of_pair},
                         {"gain", result.gain},
                         {"softmax_factor", result.softmax_factor},
                         {"frequencies", result.per_pair}});
  }
  const json report{{"model", model.name},
                    {"rotations", rotations},
                    {"layers_without_rope", model.layers_without_rope},
                    {"cpp", as_cpp(model)}};
  return report.dump(2, ' ', true) + '\n';
}
