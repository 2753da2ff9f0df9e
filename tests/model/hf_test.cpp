#include <cmath>
#include <nlohmann/json.hpp>
#include <rope.hpp>

#include "support/catch.hpp"
#include "tables.hpp"

using namespace ropekit;
using Json = nlohmann::json;

namespace {

// `keys` is JSON without the outer braces, and with single quotes.
Json model(const std::string& type, std::string keys = "") {
  std::replace(keys.begin(), keys.end(), '\'', '"');
  Json document = Json::parse("{" + keys + "}");
  document["model_type"] = type;
  return document;
}

Config read(const std::string& type, const std::string& keys = "", const char* layer_type = "") {
  return config_from_hf(model(type, keys), layer_type);
}

Frequencies at_length(Config config, Index length = 1) {
  config.sequence_length = length;
  return frequencies(config);
}

// One character for each layer: 1 if it rotates.
std::string rotating(const std::string& type, const std::string& keys) {
  std::string marks;
  for (const Layer& layer : layers_from_hf(model(type, keys))) marks += layer.rotates ? '1' : '0';
  return marks;
}

// A cell is one value, or "type=value;type=value".
std::string for_type(const std::string& cell, const std::string& type) {
  for (const std::string& part : split(cell, ';')) {
    if (part.rfind(type + "=", 0) == 0) return part.substr(type.size() + 1);
  }
  return cell;
}

// "(01)x2,0x1" is 0, 1, 0, 1, 0.
std::vector<std::uint8_t> expand_axes(const std::string& cell) {
  std::vector<std::uint8_t> axes;
  for (const std::string& run : split(cell == "-" ? "" : cell, ',')) {
    for (int i = std::stoi(split(run, 'x')[1]); i > 0; --i) {
      for (const char c : run.substr(0, run.find('x'))) {
        if (c != '(' && c != ')') axes.push_back(static_cast<std::uint8_t>(c - '0'));
      }
    }
  }
  return axes;
}

// What the table's row needs beside the model's defaults.
std::string working_keys(const std::string& type, const std::string& how) {
  if (type == "esm") return "'position_embedding_type': 'rotary'";
  if (type == "granitemoehybrid") return "'position_embedding_type': 'rope'";
  if (type == "zamba2") return "'use_mem_rope': true";
  if (how.find("head_dim=128") != std::string::npos) return "'head_dim': 128";
  const std::size_t at = how.find("partial_rotary_factor=");
  return at == std::string::npos ? "" : "'partial_rotary_factor': " + split(split(how, '=')[1], ')')[0];
}

const std::string yarn = "'rope_type': 'yarn', 'factor': 4, 'original_max_position_embeddings': 4096";
const std::string longrope = "'type': 'longrope', 'short_factor': [1, 2], 'long_factor': [4, 8]";

}  // namespace

TEST_CASE("every model type has the defaults that were measured in transformers") {
  auto rows = read_table("architectures_hf.tsv");
  REQUIRE(rows.size() >= 160);
  for (auto& row : rows) {
    const std::string name = row["model_type"];
    INFO(name);
    const RopeKind kind = row["pairing"] == "interleaved" ? RopeKind::Interleaved : RopeKind::SplitHalf;
    CHECK(pairing_of(name, WeightFormat::Safetensors) == kind);
    const Json document = model(name, working_keys(name, row["how"]));
    std::vector<std::string> types = layer_types_from_hf(document);
    if (types.empty()) types.emplace_back();
    for (const std::string& type : types) {
      const Config config = config_from_hf(document, type);
      CHECK(config.kind == kind);
      CHECK(config.base == std::stod(for_type(row["default_theta"], type)));
      CHECK(config.head_dim == std::stoi(for_type(row["default_head_dim"], type)));
      CHECK(config.rotary_dim == std::stoi(for_type(row["default_rotary_dim"], type)));
      CHECK(config.rotary_offset == std::stoi(row["rotary_offset"]));
      CHECK(config.axes.of_pair == expand_axes(for_type(row["axes"], type)));
      CHECK(config.reversed == (row["quirks"] == "reversed sign"));
      CHECK(config.max_position > 0);
    }
    for (const std::string& wrapper : split(row["wrappers"] == "-" ? "" : row["wrappers"], ',')) {
      INFO(wrapper);
      CHECK(pairing_of(wrapper, WeightFormat::Safetensors) == kind);
      const Json outer = model(wrapper, "'text_config': {" + working_keys(name, row["how"]) + "}");
      CHECK(config_from_hf(outer, types[0]).axes.of_pair == expand_axes(row["axes"]));
      CHECK(config_from_hf(outer, types[0]).kind == kind);
    }
  }
}

TEST_CASE("old and new spellings give the same frequencies") {
  const std::vector<double> wanted = frequencies({128, 5e5, 0, {}, 0, {}, LinearScaling{4}}).per_pair;
  for (const char* keys :
       {"'rope_theta': 5e5, 'rope_scaling': {'type': 'linear', 'factor': 4}",
        "'rope_theta': 500000, 'rope_scaling': {'rope_type': 'linear', 'factor': 4.0}",
        "'rope_theta': 5e5, 'rope_parameters': {'type': 'linear', 'factor': 4}, 'rope_scaling': null",
        "'rope_theta': 7, 'rope_parameters': {'rope_type': 'linear', 'factor': 4, 'rope_theta': 5e5}",
        ("'rope_scaling': {'rope_type': 'linear', 'factor': 4, 'rope_theta': 5e5}, 'head_dim': null, "
         "'hidden_size': 1024.0, 'num_attention_heads': 8.0")}) {
    INFO(keys);
    CHECK(frequencies(read("llama", keys)).per_pair == wanted);
  }
}

TEST_CASE("each optional YaRN key changes the result") {
  const auto with = [](const std::string& keys, const char* type = "llama") {
    return frequencies(read(type, "'rope_scaling': {" + yarn + keys + "}"));
  };
  const double log4 = std::log(4.0);
  CHECK(with("").gain == Approx(1 + 0.1 * log4));
  for (const char* keys : {", 'beta_fast': 8", ", 'beta_slow': 4", ", 'truncate': false"}) {
    CHECK(with(keys).per_pair != with("").per_pair);
  }
  CHECK(with(", 'beta_fast': 0, 'beta_slow': null, 'truncate': true").per_pair == with("").per_pair);
  CHECK(with(", 'attention_factor': 0.9").gain == 0.9);
  const std::string mscales = ", 'mscale': 2, 'mscale_all_dim': 0.5";
  CHECK(with(mscales).gain == Approx((1 + 0.2 * log4) / (1 + 0.05 * log4)));
  CHECK(with(mscales).softmax_factor == 1);
  CHECK(with(mscales, "ministral3").softmax_factor == 1);
  CHECK(with(mscales, "deepseek_v3").softmax_factor == Approx(std::pow(1 + 0.05 * log4, 2)));
  CHECK(with("", "deepseek_v3").softmax_factor == 1);
}

TEST_CASE("each optional LongRoPE key changes the result") {
  const auto with = [](const char* type, const std::string& keys) {
    return read(
        type,
        "'head_dim': 4, 'max_position_embeddings': 4096, 'original_max_position_embeddings': 64, 'rope_scaling': {" +
            longrope + keys + "}");
  };
  CHECK(at_length(with("phi3", "")).gain == Approx(std::sqrt(2)));
  CHECK(at_length(with("phi3", ", 'factor': 8")).gain == Approx(std::sqrt(1.5)));
  CHECK(at_length(with("phi3", ", 'attention_factor': 1.25")).gain == 1.25);
  CHECK(at_length(with("phi3", ", 'original_max_position_embeddings': 128"), 65).per_pair[0] == 0.25);
  CHECK(at_length(with("phi3", ", 'rope_type': 'yarn'"), 65).per_pair[0] == 0.25);
  const Config moe = with("phimoe", ", 'short_mscale': 1.1, 'long_mscale': 1.3");
  CHECK(at_length(moe, 64).gain == 1.1);
  CHECK(at_length(moe, 65).gain == 1.3);
  CHECK(at_length(moe, 65).per_pair[0] == 0.25);
}

TEST_CASE("max_position covers the scaled context, in every layer type") {
  CHECK(
      read("llama", "'max_position_embeddings': 4096, 'rope_scaling': {'type': 'linear', 'factor': 4}").max_position ==
      16384);
  CHECK(
      read("llama", "'max_position_embeddings': 4096, 'rope_scaling': {'type': 'dynamic', 'factor': 2}").max_position ==
      8192);
  const std::string scaled = "'max_position_embeddings': 4096, 'rope_scaling': {" + yarn + "}";
  CHECK(read("qwen2", scaled).max_position == 16384);
  CHECK(read("olmo3", scaled, "sliding_attention").max_position == 16384);
  CHECK(read("gptj", "'n_positions': 512").max_position == 512);
  CHECK(read("pixtral").max_position >= 65536);
}

TEST_CASE("layer types keep their own base and scaling") {
  const std::string keys =
      "'rope_theta': 1e6, 'rope_local_base_freq': 1e4, 'rope_scaling': {'type': 'linear', 'factor': 8}";
  CHECK(8 * frequencies(read("gemma3_text", keys, "full_attention")).per_pair[0] == 1);
  CHECK(8 * frequencies(read("gemma3_text", keys, "sliding_attention")).per_pair[0] == 8);
  CHECK(layer_types_from_hf(model("gemma3_text")) == std::vector<std::string>{"sliding_attention", "full_attention"});
  CHECK_THROWS_WITH(read("gemma3_text", keys), mentions("layer_type: sliding_attention full_attention"));
  CHECK_THROWS_WITH(read("gemma3_text", keys, "global"), mentions("\"global\""));
  CHECK(read("gemma3_text", "'rope_local_base_freq': 1e6").base == 1e6);
  CHECK(read("modernbert", "'local_rope_theta': 500", "sliding_attention").base == 500);
  CHECK(read("olmo3", "'rope_theta': 500", "sliding_attention").base == 5e5);
  CHECK(read("laguna", "", "sliding_attention").rotary_dim == 128);
  CHECK(read("deepseek_v4", "'compress_rope_theta': 500", "heavily_compressed_attention").base == 500);
  CHECK(read("deepseek_v4", "'rope_scaling': {" + yarn + "}", "main").scaling.index() == 0);
  CHECK(read("gemma4_text", "'global_head_dim': 384", "full_attention").head_dim == 384);
  CHECK(read("gemma4_text", "'num_hidden_layers': 6, 'per_layer_config': {'05': {'head_dim': 64}}", "full_attention")
            .head_dim == 64);
}

TEST_CASE("lists give each layer its own rotation") {
  const Json granite = model("granite_swa", "'layer_rope_theta': [0, 100, 200, 100]");
  CHECK(layer_config_from_hf(granite, 2).base == 200);
  CHECK_THROWS_WITH(layer_config_from_hf(granite, 0), mentions("does not rotate"));
  CHECK_THROWS_WITH(layer_config_from_hf(granite, 4), mentions("layer is 4"));
  CHECK_THROWS_WITH(config_from_hf(granite, "sliding_attention"), mentions("layer_config_from_hf"));
  const std::string step =
      "'layer_types': ['full_attention', 'sliding_attention'], 'rope_theta': [5e6, 1e4], 'partial_rotary_factors': "
      "[0.5, 1]";
  CHECK(read("step3p5", step, "full_attention").rotary_dim == 64);
  CHECK(read("step3p5", step, "full_attention").base == 5e6);
  CHECK(read("step3p5", step, "sliding_attention").rotary_dim == 128);
}

TEST_CASE("layers that do not rotate are reported") {
  const std::string six = "'num_hidden_layers': 6";
  for (const char* type :
       {"afmoe", "cohere2", "cohere2_moe", "exaone4", "llama4_text", "mllama_text_model", "smollm3"}) {
    CHECK(rotating(type, six) == "111011");
  }
  CHECK(rotating("exaone4", six + ", 'sliding_window': null") == "111111");
  CHECK(rotating("exaone4", six + ", 'sliding_window_pattern': 'LLG'") == "110110");
  CHECK(rotating("cohere2_moe", six + ", 'first_k_dense_replace': 1") == "111101");
  CHECK(rotating("llama4_text", six + ", 'no_rope_layers': [], 'no_rope_layer_interval': 2") == "101010");
  CHECK(rotating("smollm3", "'no_rope_layers': [0, 1, 1]") == "011");
  CHECK(rotating("muse_glimmer_text", six) == "101110");
  CHECK(rotating("qwen3_next", six + ", 'full_attention_interval': 3") == "001001");
  CHECK(rotating("recurrent_gemma", six) == "001001");
  CHECK(rotating("lfm2", six + ", 'full_attn_idxs': [2]") == "001000");
  CHECK(rotating("bamba", six + ", 'attn_layer_indices': [1, 5]") == "010001");
  CHECK(rotating("falcon", six + ", 'alibi': true") == "000000");
  CHECK(rotating("cohere_compass_text",
                 "'layer_types': ['sliding_attention', 'full_attention'], 'rope_parameters': {'sliding_attention': {}, "
                 "'full_attention': null}") == "10");
  CHECK_THROWS_WITH(read("cohere2", "", "full_attention"), mentions("the types that rotate are: sliding_attention"));
}

TEST_CASE("keys that only some models have are followed") {
  CHECK(read("gpt_neox", "'rotary_emb_base': 500, 'rope_theta': 7").base == 500);
  CHECK(read("gpt_neox", "'rotary_pct': 0.5").rotary_dim == 48);
  CHECK(read("gptj", "'rotary_dim': 32").rotary_dim == 32);
  CHECK(read("minimax_m2", "'rotary_dim': 64").rotary_dim == 64);
  CHECK(read("dbrx", "'d_model': 6144, 'n_heads': 96, 'attn_config': {'rope_theta': 5e5}").base == 5e5);
  CHECK(read("jetmoe", "'kv_channels': 32").head_dim == 32);
  CHECK(read("deepseek_v4", "'qk_rope_head_dim': 32").rotary_offset == 480);
  CHECK(read("deepseek_v3", "'rope_interleave': null").kind == RopeKind::SplitHalf);
  CHECK(read("deepseek_v2", "'rope_interleave': false").kind == RopeKind::Interleaved);
  CHECK(read("llama", "'partial_rotary_factor': 0.5").rotary_dim == 128);
  CHECK(read("voxtral", "'text_config': {}").base == 1e8);
  CHECK(read("llava", "'text_config': {'model_type': 'cohere'}").kind == RopeKind::Interleaved);
  CHECK(read("qwen2_5_vl", "'depth': 32, 'hidden_size': 1280, 'num_heads': 16").axes.spatial);
  CHECK(std::holds_alternative<YarnScaling>(read("gpt_oss").scaling));
  CHECK(std::holds_alternative<Llama3Scaling>(read("apertus").scaling));
  const std::vector<double> plain = frequencies({128}).per_pair,
                            compass = frequencies(read("cohere_compass_text")).per_pair;
  CHECK((compass[1] == plain[2] && compass[22] == plain[1] && compass[44] == plain[44]));
}

TEST_CASE("an unknown model needs its pairing stated") {
  const std::string sizes = "'hidden_size': 512, 'num_attention_heads': 8, 'rope_theta': 500";
  CHECK_THROWS_WITH(read("novel", sizes), mentions("\"novel\"") && mentions("RopeKind"));
  const Config config = config_from_hf(model("novel", sizes + ", 'rotary_pct': 0.5, 'rope_scaling': {" + yarn + "}"),
                                       RopeKind::Interleaved);
  CHECK(
      (config.kind == RopeKind::Interleaved && config.head_dim == 64 && config.rotary_dim == 32 && config.base == 500));
  CHECK(std::holds_alternative<YarnScaling>(config.scaling));
  CHECK_THROWS_WITH(config_from_hf(model("novel"), RopeKind::SplitHalf), mentions("hidden_size is missing"));
  CHECK_THROWS_WITH(config_from_hf(model("novel", sizes + ", 'rope_ratio': 50"), RopeKind::SplitHalf),
                    mentions("rope_ratio"));
  CHECK_THROWS_WITH(config_from_hf(model("llama"), RopeKind::Interleaved), mentions("stated pairing"));
}

TEST_CASE("what cannot be followed is refused by name") {
  const struct {
    const char *type, *keys, *blamed;
  } faults[] = {
      {"llama", "'rope_scaling': {'type': 'ntk_by_parts', 'factor': 2}", "ntk_by_parts"},
      {"llama", "'rope_scaling': {'type': 'linear', 'factor': 2, 'beta_fast': 8}", "beta_fast"},
      {"llama", "'rope_scaling': {'type': 'dynamic', 'factor': 2, 'alpha': 8}", "alpha"},
      {"llama", "'rope_scaling': {'factor': 2}", "rope_type"},
      {"llama", "'rope_scaling': {'type': 'linear'}", "factor is missing"},
      {"llama", "'rope_scaling': {'type': 'linear', 'factor': '2'}", "factor is ill-typed"},
      {"llama", "'rope_scaling': {'type': 'linear', 'factor': -2}", "factor is -2"},
      {"llama", "'rope_scaling': {'type': 'llama3', 'factor': 2}", "low_freq_factor"},
      {"llama", "'rope_scaling': {'type': 'su', 'short_factor': [1], 'long_factor': [1]}", "short_factor"},
      {"llama", "'rope_scaling': {'type': 'linear', 'factor': 2}, 'partial_rotary_factor': 0.5", "partial_rotary"},
      {"llama", "'rope_scaling': {'mrope_section': [16, 24, 24]}", "mrope_section"},
      {"llama", "'rope_scaling': 'yarn'", "rope_scaling"},
      {"llama", "'rope_theta': null", "rope_theta"},
      {"llama", "'rope_parameters': {'rope_theta': null}", "rope_theta"},
      {"llama", "'rope_theta': true", "rope_theta"},
      {"llama", "'head_dim': 64.5", "head_dim"},
      {"llama", "'head_dim': 1e300", "head_dim"},
      {"llama", "'num_attention_heads': 0", "num_attention_heads"},
      {"llama", "'max_position_embeddings': 9223372036854775808", "max_position_embeddings"},
      {"llama", "'num_hidden_layers': 1025", "num_hidden_layers"},
      {"llama", "'num_hidden_layers': 2, 'layer_types': ['full_attention']", "layer_types"},
      {"llama", "'per_layer_config': {'1': {'rope_theta': 5}}", "per_layer_config"},
      {"llava", "", "text_config"},
      {"phi", "'partial_rotary_factor': 1e300", "partial_rotary_factor"},
      {"gptj", "'rope_scaling': {'type': 'linear', 'factor': 2}", "rope_type"},
      {"gemma3_text", "'rope_parameters': {'rope_type': 'linear', 'factor': 2}", "outside any layer type"},
      {"gemma4_text", "'rope_scaling': {'rope_type': 'linear', 'factor': 2}", "rope_scaling"},
      {"qwen2_vl", "'rope_scaling': {'mrope_section': [16, 24, 25]}", "mrope_section"},
      {"hunyuan_vl", "'rope_scaling': {'xdrope_section': [16, 16, 16, 16]}", "not a rotation"},
      {"minimax_m2", "'rotary_dim': 64, 'partial_rotary_factor': 1", "rotary_dim"},
      {"falcon", "'alibi': true", "alibi"},
      {"esm", "", "position_embedding_type"},
      {"zamba2", "", "use_mem_rope"},
      {"olmo_hybrid", "'rope_theta': null", "does not use RoPE"},
  };
  for (const auto& fault : faults) {
    INFO(fault.type << ": " << fault.keys);
    CHECK_THROWS_WITH(read(fault.type, fault.keys), mentions(fault.blamed));
  }
  CHECK_THROWS_AS(config_from_hf(Json::array()), Error);
  CHECK_THROWS_WITH(config_from_hf(Json::object()), mentions("model_type is missing"));
}

TEST_CASE("limits bind what is read, and nothing else") {
  Json document = model("llama");
  document["id2label"] = std::vector<int>(max_config_entries + 1);
  CHECK(config_from_hf(document).head_dim == 128);
  document["rope_scaling"] = {{"type", "longrope"}, {"short_factor", document["id2label"]}};
  CHECK_THROWS_WITH(config_from_hf(document), mentions("short_factor has 2049 entries"));

  document = model("llama");
  for (int depth = 0; depth < max_config_depth; ++depth)
    document = {{"model_type", "llava"}, {"text_config", document}};
  CHECK(config_from_hf(document).head_dim == 128);
  document = {{"model_type", "llava"}, {"text_config", document}};
  CHECK_THROWS_WITH(config_from_hf(document), mentions("nested"));
}
