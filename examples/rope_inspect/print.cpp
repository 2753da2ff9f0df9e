// A model's rotations as a table, as JSON and as C++.
#include <json/json.h>

#include <format>
#include <ranges>

#include "model.hpp"

using namespace ropekit;

namespace {

template <class Number>
std::string literal(Number value) {
  if constexpr (std::floating_point<Number>) return exact_digits(value);
  return std::format("{}", value);
}
template <class Number>
std::string literal(const std::vector<Number>& values) {
  std::string text = "{";
  for (std::size_t i = 0; i < values.size(); ++i) {
    text += (i == 0 ? "" : (i % (sizeof(Number) == 1 ? 32 : 5) == 0 ? ",\n      " : ", ")) + literal(+values[i]);
  }
  return text + '}';
}

template <class Value>
Json::Value json_of(const Value& value) {
  return value;
}
template <class Value>
Json::Value json_of(const std::vector<Value>& values) {
  Json::Value list(Json::arrayValue);
  for (const Value& value : values) list.append(value);
  return list;
}

// A scheme's type and the members that are set. One call operator for each, so a new scheme fails to compile here.
struct Scheme {
  std::string type;
  std::vector<std::pair<std::string, std::string>> members;
  Json::Value values{Json::objectValue};

  explicit Scheme(const Scaling& scaling) { std::visit(*this, scaling); }

  template <class Value>
  Scheme& with(const char* member, const Value& value) {
    members.emplace_back(member, literal(value));
    values[member] = json_of(value);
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
    if (s.doubles) with("doubles", s.doubles);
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
  return std::format("\"{}\", layers {}", printable(rotation.layer_type), runs(rotation.layers));
}

std::vector<Index> pairs_on(const Axes& axes, int axis) {
  std::vector<Index> pairs;
  for (std::size_t j = 0; j < axes.of_pair.size(); ++j) {
    if (axes.of_pair[j] == axis) pairs.push_back(static_cast<Index>(j));
  }
  return pairs;
}

// How many pairs each axis drives; empty for a single axis.
std::vector<Index> sections_of(const Axes& axes) {
  std::vector<Index> sections;
  for (int axis = 0; axes.count > 1 && axis < axes.count; ++axis) {
    sections.push_back(static_cast<Index>(pairs_on(axes, axis).size()));
  }
  return sections;
}

// The call of axes.hpp that makes these axes if there is one, else their members.
std::string axes_expression(const Axes& axes) {
  const std::vector<Index> sections = sections_of(axes);
  const auto same = [&](const Axes& other) {
    return other.of_pair == axes.of_pair && other.spatial == axes.spatial && other.restarts == axes.restarts;
  };
  if (same(axial_axes(sections))) return "ropekit::axial_axes(" + literal(sections) + ')';
  if (same(sectioned_axes(sections))) return "ropekit::sectioned_axes(" + literal(sections) + ')';
  if (same(interleaved_axes(sections))) return "ropekit::interleaved_axes(" + literal(sections) + ')';
  return std::format("ropekit::Axes{{{}, {}, {}, {}}}", axes.count, literal(axes.of_pair), axes.spatial, axes.restarts);
}

std::string axes_text(const Config& config) {
  const bool restarts = config.axes.restarts && !std::holds_alternative<CustomFrequencies>(config.scaling);
  auto sections = sections_of(config.axes) | std::views::transform([](Index pairs) { return literal(pairs); }) |
                  std::views::join_with(std::string_view(" + "));
  return std::format("{}, of {} pairs{}", config.axes.count, std::ranges::to<std::string>(sections),
                     restarts ? "; the frequencies restart on each" : "");
}

// A list shows as its length and extremes.
std::string scaling_value_text(const Json::Value& value, const std::string& in_cpp) {
  if (!value.isArray()) return in_cpp;
  const auto [least, most] = std::minmax_element(value.begin(), value.end());
  return std::format("{} values, {:.4g} to {:.4g}", value.size(), least->asDouble(), most->asDouble());
}

constexpr const char* unconfirmed = "stated with --pairing, not known for this model";

std::string pairing_text(const Config& config, bool is_known) {
  if (config.kind == RopeKind::Unset) return "not stated (--pairing)";
  const auto [x, y] = inspect::pair_elements(config, 0);
  return std::format("{} (pair 0 is elements {} and {}){}{}", name(config.kind), x, y, is_known ? "" : "; ",
                     is_known ? "" : unconfirmed);
}

std::string wavelength_text(const Config& config) {
  std::vector<double> turning;
  const auto all = inspect::wavelengths(config);
  for (const auto& wavelength : all) {
    if (wavelength) turning.push_back(*wavelength);
  }
  if (turning.empty()) return "no pair turns";
  const auto [least, most] = std::minmax_element(turning.begin(), turning.end());
  return std::format(
      "{:.4g} to {:.4g} positions{}", *least, *most,
      turning.size() < all.size() ? std::format("; {} pairs stand still", all.size() - turning.size()) : "");
}

}  // namespace

std::string exact_digits(double value) {
  return value == std::trunc(value) && std::abs(value) < 1e16 ? std::format("{:.0f}", value) : std::format("{}", value);
}

std::string printable(std::string_view text) {
  std::string safe;
  for (const char c : text) safe += c >= ' ' && c <= '~' ? std::string(1, c) : std::format("\\x{:02x}", c & 0xff);
  return safe;
}

std::string statements_for(const Config& config) {
  std::string code;
  const auto set = [&](const std::string& member, const std::string& value) {
    code += std::format("  {} = {};\n", member, value);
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
  if (config.axes.count > 1) set("config.axes", axes_expression(config.axes));
  if (const Scheme scheme(config.scaling); !scheme.members.empty()) {
    code += std::format("  ropekit::{} scaling;\n", scheme.type);
    for (const auto& [member, value] : scheme.members) set("scaling." + member, value);
    set("config.scaling", "scaling");
  }
  return code;
}

std::string as_cpp(const Model& model) {
  std::string code = "#include <rope.hpp>\n";
  for (std::size_t i = 0; i < model.rotations.size(); ++i) {
    const Rotation& rotation = model.rotations[i];
    code += std::format("\n// \"{}\": {}\n", printable(model.name), heading(rotation));
    code += std::format("// const ropekit::RotaryEmbedding<float> rope(rope_config_{}());\n", i);
    if (!model.pairing_is_known && rotation.config.kind != RopeKind::Unset) {
      code += std::format("// The pairing was {}.\n", unconfirmed);
    }
    if (const double factor = frequencies(rotation.config).softmax_factor; factor != 1) {
      code += std::format("// Multiply the softmax scale by rope.frequencies().softmax_factor ({:.6g}).\n", factor);
    }
    code +=
        std::format("inline ropekit::Config rope_config_{}() {{\n  ropekit::Config config;\n{}  return config;\n}}\n",
                    i, statements_for(rotation.config));
  }
  return code;
}

std::string as_table(const Model& model) {
  std::string table;
  const auto row = [&](const std::string& label, const std::string& value) {
    table += std::format("  {:<24}{}\n", label, value);
  };
  for (const Rotation& rotation : model.rotations) {
    const Config& config = rotation.config;
    const Frequencies result = frequencies(config);
    const Index end = config.rotary_offset + config.rotary_dim.value_or(config.head_dim);
    table += std::format("{}: {}\n", printable(model.name), heading(rotation));
    row("pairing", pairing_text(config, model.pairing_is_known));
    row("rotated span", std::format("elements {} to {} of {}", config.rotary_offset, end - 1, config.head_dim));
    row("direction", config.reversed ? "reversed" : "forward");
    row("base", literal(config.base));
    const Scheme scheme(config.scaling);
    row("scaling", scheme.type);
    for (const auto& [member, in_cpp] : scheme.members)
      row("  " + member, scaling_value_text(scheme.values[member], in_cpp));
    row("wavelengths", wavelength_text(config));
    row("gain", std::format("{:.6g}", result.gain));
    if (result.softmax_factor != 1) row("softmax factor", std::format("{:.6g}", result.softmax_factor));
    if (config.axes.count > 1) {
      row("position axes", axes_text(config));
      for (int axis = 0; axis < config.axes.count; ++axis) {
        const std::vector<Index> pairs = pairs_on(config.axes, axis);
        row("  axis " + literal(axis), pairs.empty() ? "no pairs" : "pairs " + runs(pairs));
      }
    }
    row("max position", literal(config.max_position));
    if (config.sequence_length) row("sequence length", literal(*config.sequence_length) + " (--sequence-length)");
    table += '\n';
  }
  if (!model.layers_without_rope.empty())
    table += std::format("No RoPE in layers {}\n\n", runs(model.layers_without_rope));
  if (model.has_vision_tower) table += "The vision tower has its own RoPE; --vision shows it.\n\n";
  return table + as_cpp(model);
}

std::string as_json(const Model& model) {
  Json::Value report;
  report["model"] = model.name;
  for (const Rotation& rotation : model.rotations) {
    const Config& config = rotation.config;
    const Frequencies result = frequencies(config);
    const Scheme scheme(config.scaling);
    Json::Value& entry = report["rotations"].append(Json::objectValue);
    entry["layer_type"] = rotation.layer_type;
    entry["layers"] = json_of(rotation.layers);
    entry["pairing"] = name(config.kind);
    entry["pairing_is_known"] = model.pairing_is_known;
    entry["head_dim"] = config.head_dim;
    entry["rotary_dim"] = config.rotary_dim.value_or(config.head_dim);
    entry["rotary_offset"] = config.rotary_offset;
    entry["reversed"] = config.reversed;
    entry["base"] = config.base;
    entry["scaling"] = scheme.type;
    entry["scaling_values"] = scheme.values;
    entry["max_position"] = config.max_position;
    entry["sequence_length"] = config.sequence_length ? json_of(*config.sequence_length) : Json::Value();
    entry["axes"] = config.axes.count;
    entry["axis_of_pair"] = json_of(config.axes.of_pair);
    entry["axis_sections"] = json_of(sections_of(config.axes));
    entry["gain"] = result.gain;
    entry["softmax_factor"] = result.softmax_factor;
    entry["frequencies"] = json_of(result.per_pair);
  }
  report["layers_without_rope"] = json_of(model.layers_without_rope);
  report["cpp"] = as_cpp(model);
  Json::StreamWriterBuilder settings;
  settings["indentation"] = "  ";
  settings["enableYAMLCompatibility"] = true;  // No space before a colon.
  return Json::writeString(settings, report) + '\n';
}
