// The GGUF reader against the RoPE nodes of llama.cpp's graphs, layer by layer. docs/gguf.md describes the data.
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <rope.hpp>
#include <set>

#include "support/catch.hpp"
#include "tables.hpp"

using namespace ropekit;
using Json = nlohmann::json;
namespace gguf = detail::gguf;

namespace {

constexpr Index probe_context = 2048;

struct Graph {
  std::string variant, name;  // A name such as dflash:latent is one form of an architecture.
  std::map<std::string, GgufValue> entries;
  Json outcome;

  std::string architecture() const { return name.substr(0, name.find(':')); }
};

GgufValue value_of(const Json& value, std::size_t length) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_array()) return value.get<std::vector<double>>();
  if (!value.is_object()) return value.is_boolean() ? (value ? 1.0 : 0.0) : value.get<double>();
  std::vector<double> list;
  for (std::size_t i = 0; i < length; ++i) list.push_back(value["each"][i % value["each"].size()]);
  return list;
}

Graph graph_of(const Json& models, const std::string& variant, const std::string& name, const Json& outcome) {
  Json keys = models["needed_to_load"];
  keys.update(models["common"]);
  for (const Json& group : models["groups"]) {
    if (detail::listed(name, group["architectures"].get<std::string>())) keys.update(group["keys"]);
  }
  keys.update(models["variants"][variant]);
  Graph graph{variant, name, {}, outcome};
  graph.entries["general.architecture"] = graph.architecture();
  for (const auto& [key, value] : keys.items()) {
    if (value.is_null()) continue;
    const bool is_tensor = key.contains(".weight");
    graph.entries[is_tensor ? key : graph.architecture() + '.' + key] =
        value_of(value, is_tensor ? 64 : keys["block_count"].get<std::size_t>());
  }
  return graph;
}

Json load(const std::string& name) { return Json::parse(std::ifstream(ROPEKIT_CONFORMANCE_DIR "/llama_cpp/" + name)); }

// By architecture. Those that llama.cpp did not run have no graphs.
const std::map<std::string, std::vector<Graph>>& all_graphs() {
  static const auto all = [] {
    const Json models = load("models.json"), data = load("graphs.json");
    std::map<std::string, std::map<std::string, const Json*>> lines;
    for (const Json& line : data["graphs"]) {
      for (const std::string& name : split(line["architectures"], ' ')) lines[name][line["variant"]] = &line;
    }
    std::map<std::string, std::vector<Graph>> graphs;
    for (const auto& [name, by_variant] : lines) {
      std::vector<Graph>& own = graphs[name.substr(0, name.find(':'))];
      for (const auto& variant : models["variants"].items()) {
        const Json& line = *by_variant.at(by_variant.count(variant.key()) != 0 ? variant.key() : "plain");
        if (!line["layers"].is_null()) own.push_back(graph_of(models, variant.key(), name, line));
      }
    }
    return graphs;
  }();
  return all;
}

Config config_of_node(const Graph& graph, const Json& node) {
  GgmlRope args{node["n_dims"],
                node["mode"],
                node.value("n_ctx_orig", 0),
                node["freq_base"],
                node.value("freq_scale", 1.0F),
                node.value("ext_factor", 0.0F),
                node.value("attn_factor", 1.0F),
                node.value("beta_fast", 32.0F),
                node.value("beta_slow", 1.0F)};
  std::copy_n(node.value("sections", std::vector<int>(4)).begin(), 4, args.sections);
  args.n_offs = node.value("n_offs", 0);
  args.truncate = node.value("truncate", true) && graph.name != "gpt-oss";  // A difference that docs/gguf.md lists.
  std::vector<float> factors;
  if (node.contains("freq_factors")) {
    for (const double factor : std::get<std::vector<double>>(graph.entries.at(node["freq_factors"]))) {
      factors.push_back(static_cast<float>(factor));
    }
    args.freq_factors = factors.data();
    args.n_freq_factors = static_cast<Index>(factors.size());
  }
  Config config = config_from_ggml(args, node["head_dim"], probe_context);
  if (args.sections[3] == 0) std::replace(config.axes.of_pair.begin(), config.axes.of_pair.end(), 3, 0);  // Likewise.
  return config;
}

// Empty if they agree.
std::string difference(const Graph& graph, const Json& node, Config got) {
  got.sequence_length = probe_context;
  const Config wanted = config_of_node(graph, node);
  if (got.kind != wanted.kind) return "pairing";
  if (got.head_dim != wanted.head_dim || got.rotary_dim != wanted.rotary_dim) return "width";
  if (got.rotary_offset != wanted.rotary_offset) return "offset";
  if (got.axes.of_pair != wanted.axes.of_pair) return "axes";
  const auto agree = [](double a, double b) { return std::abs(a - b) <= 2e-6 * std::abs(b); };
  const Frequencies ours = frequencies(got), theirs = frequencies(wanted);
  if (!std::equal(ours.per_pair.begin(), ours.per_pair.end(), theirs.per_pair.begin(), agree)) return "frequencies";
  if (!agree(ours.gain, theirs.gain)) return "gain";
  // Without a multiplier, llama.cpp scales DeepSeek's softmax and the model's own code does not.
  const double softmax_factor = graph.variant == "yarn" ? 1 : node.value("softmax_factor", 1.0);
  return agree(ours.softmax_factor, softmax_factor) ? "" : "softmax factor";
}

// Empty if every layer is right.
std::string fault(const Graph& graph, const gguf::Architecture* record = nullptr) try {
  auto lookup = [&](GgufEntry /*entry*/, const char* name) {
    const auto found = graph.entries.find(name);
    return found == graph.entries.end() ? GgufValue() : found->second;
  };
  const gguf::Reader<decltype(lookup)> reader(lookup, RopeKind::Unset, record);
  const std::vector<Layer> layers = reader.layers();
  std::string marks = graph.outcome["layers"];
  if (graph.name == "llama4" && graph.variant == "window_0") marks.back() = marks.front();  // A listed difference.
  // Its graph has nextn_predict_layers layers. In a real file that is all of them, but not in ours.
  if (graph.name == "gemma4-assistant") marks.erase(marks.find_last_not_of('.') + 1);
  const std::string sliding = graph.outcome.value("sliding", std::string(marks.size(), '.'));
  std::set<std::string> compared;
  for (std::size_t i = 0; i < marks.size(); ++i) {
    const Layer& layer = layers[i % layers.size()];  // Some models run their blocks more than once.
    const std::string place = "wrong: layer " + std::to_string(i) + ": ";
    if (layer.rotates != (marks[i] != '.') || marks[i] == '*') return place + "whether it rotates";
    const char* other_type = sliding[i] == 's' ? "full_attention" : "sliding_attention";
    if (i < layers.size() && layer.type == other_type) return place + "whether it slides";
    if (!layer.rotates || !compared.insert(layer.type + marks[i]).second) continue;
    const Json& node = graph.outcome["rotations"][static_cast<std::size_t>(marks[i] - '0')];
    const std::string what = difference(graph, node, reader.config(layer.type));
    if (!what.empty()) return place + what;
  }
  return "";
} catch (const Error& error) {
  return std::string("refused: ") + error.what();
}

// The refusals that docs/gguf.md explains.
bool is_allowed(const Graph& graph, const std::string& found) {
  const auto says = [&](const char* text) { return found.contains(text); };
  if (found.empty() || says("sensenova_u1 has three rotations")) return true;
  if (says("has one rotary width")) return detail::listed(graph.architecture(), "deepseek4 deepseek41 dflash");
  if (says("yarn beside a tensor of divisors")) return detail::listed(graph.name, "gemma4 gemma4-assistant");
  if (!says("yarn_log_multiplier")) return false;
  if (detail::listed(graph.name, "deepseek32 mistral4 xing4_0")) return graph.variant != "yarn_multiplier_tenth";
  return !detail::listed(graph.name, "deepseek2 dflash:latent mistral-large4 mistral3");
}

}  // namespace

TEST_CASE("every layer of every llama.cpp architecture is read as its graph rotates") {
  REQUIRE(all_graphs().size() >= 180);
  std::map<std::string, std::string> variants_by_fault;
  std::size_t read = 0, refused = 0;
  for (const auto& [architecture, graphs] : all_graphs()) {
    if (!detail::find_row(gguf::architectures, architecture)) FAIL_CHECK(architecture << " has no record");
    for (const Graph& graph : graphs) {
      const std::string found = fault(graph);
      ++(found.empty() ? read : refused);
      if (!is_allowed(graph, found)) variants_by_fault[graph.name + ": " + found] += ' ' + graph.variant;
    }
  }
  for (const auto& [found, variants] : variants_by_fault) FAIL_CHECK(found << "; in" << variants);
  CAPTURE(read, refused);
  CHECK(read > 10 * refused);
}

TEST_CASE("each architecture has one record, and a graph fails without any one fact in it") {
  std::set<std::string> seen;
  for (const gguf::Architecture& record : gguf::architectures) {
    std::map<std::string, gguf::Architecture> spoilt;
    const auto spoil = [&](const std::string& fact) -> gguf::Architecture& { return spoilt[fact] = record; };
    spoil("mode").mode = record.mode == gguf::neox ? gguf::normal : gguf::neox;
    for (unsigned bit = 0; bit < 32; ++bit) {
      if ((record.traits >> bit & 1) != 0) spoil("trait " + std::to_string(bit)).traits ^= 1U << bit;
    }
    if (record.sliding_period != gguf::never_slides) spoil("sliding").sliding_period = gguf::never_slides;
    if (record.sliding_period > gguf::by_list) ++spoil("sliding period").sliding_period;
    if (record.attention_period != 0) spoil("attention period").attention_period = 0;
    if (record.yarn != gguf::Yarn::Usual) spoil("yarn").yarn = gguf::Yarn::Usual;
    spoilt.erase("trait 27");  // NeedsDivisors only refuses a file that llama.cpp cannot load; gguf_test.cpp has it.

    for (const std::string& name : split(record.names, ' ')) {
      INFO(name);
      CHECK(seen.insert(name).second);
      REQUIRE(all_graphs().count(name) == 1);
      const std::vector<Graph>& graphs = all_graphs().at(name);
      if (graphs.empty() || name == "sensenova_u1") continue;
      for (const auto& change : spoilt) {
        const auto fails = [&](const Graph& graph) { return !is_allowed(graph, fault(graph, &change.second)); };
        if (std::none_of(graphs.begin(), graphs.end(), fails)) FAIL_CHECK("no graph needs its " << change.first);
      }
    }
  }
}
