#include <cmath>
#include <nlohmann/json.hpp>
#include <rope.hpp>

#include "support/catch.hpp"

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

const std::string yarn = "'rope_type': 'yarn', 'factor': 4, 'original_max_position_embeddings': 4096";
const std::string longrope = "'type': 'longrope', 'short_factor': [1, 2], 'long_factor': [4, 8]";

}  // namespace

TEST_CASE("old and new spellings give the same frequencies") {
  const std::vector<double> wanted = frequencies({128, 5e5, 0, {}, 0, {}, LinearScaling{4}}).per_pair;
  for (const char* keys :
       {"'rope_theta': 5e5, 'rope_scaling': {'type': 'linear', 'factor': 4}",
        "'rope_theta': 500000, 'rope_scaling': {'rope_type': 'linear', 'factor': 4.0}",
        "'rope_theta': 5e5, 'rope_parameters': {'type': 'linear', 'factor': 4}, 'rope_scaling': null",
        "'rope_theta': 7, 'rope_parameters': {'rope_type': 'linear', 'factor': 4, 'rope_theta': 5e5}",
        // NOLINTNEXTLINE(readability-redundant-parentheses): they tell compilers that no comma is missing.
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
  const Json molmo = model("molmo2_text", "'rope_scaling_layers': [1], 'rope_scaling': {" + yarn + "}");
  CHECK(layer_config_from_hf(molmo, 0).scaling.index() == 0);
  CHECK(layer_config_from_hf(molmo, 1).scaling.index() == 4);
  CHECK_THROWS_WITH(config_from_hf(molmo), mentions("layer_config_from_hf"));
  CHECK(read("ultrabert", "'num_hidden_layers': 3, 'rope_theta': [7, 7, 9]", "sliding_attention").base == 7);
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
  CHECK(rotating("kolibri1", six + ", 'sliding_window': null") == "111111");
  CHECK(rotating("cohere2", six + ", 'sliding_window': null") == "000000");
  CHECK(rotating("cohere2_moe", six + ", 'sliding_window': null, 'first_k_dense_replace': 1") == "100000");
  CHECK(rotating("muse_spark_text", "'layer_rope_theta': [7, 0, 7]") == "101");
  CHECK(rotating("mllama_text_model", six + ", 'cross_attention_layers': [1]") == "101111");
  CHECK(rotating("muse_spark_text", "'layer_types': ['sliding_attention', 'sliding_attention']") == "10");
  CHECK(rotating("kimi_k25_vision", "'vt_num_hidden_layers': 2") == "11");
  CHECK(rotating("olmo_hybrid", "'num_hidden_layers': 2") == "01");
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
  CHECK(read("hy_v4").kind == RopeKind::Interleaved);
  CHECK(frequencies(read("cohere_compass_text")).per_pair == frequencies({128}).per_pair);
  CHECK(read("cohere_compass_text", "'rope_parameters': {}").axes.of_pair == interleaved_axes({24, 20, 20}).of_pair);
  CHECK(read("bailing_hybrid", "'model_max_length': 99").max_position == 99);
  CHECK(read("bamba", "'partial_rotary_factor': 1").rotary_dim == 64);
  CHECK(read("gptj", "'rope_theta': 7, 'rotary_dim': null").rotary_dim == 256);
  for (const char* type : {"gptj", "roformer"}) CHECK(read(type, "'rope_theta': 7").base == 1e4);
  CHECK(read("hunyuan_vl", "'attention_head_dim': 32").head_dim == 32);
  CHECK(read("hunyuan_vl", "'rope_scaling': {'type': 'xdrope', 'alpha': 8}").scaling.index() == 2);
  CHECK(read("moonshine_streaming", "'rope_parameters': {'rope_theta': 7}").rotary_dim == 40);
  CHECK(read("neomme", "'rope_parameters': {'full_attention': {}}", "full_attention").rotary_dim == 16);
  CHECK(read("mimo_v2", "'partial_rotary_factor': 0.5", "full_attention").rotary_dim == 96);
  CHECK(read("mimo_v2_flash", "'swa_head_dim': 96, 'swa_rope_theta': 7", "sliding_attention").rotary_dim == 32);
  CHECK(read("mimo_v2_flash", "'swa_rope_theta': 7", "sliding_attention").base == 7);
  CHECK(read("mimo_v2", "'rope_parameters': {'rope_theta': 7}", "full_attention").base == 7);
  CHECK(read("dots3_note_text", "'swa_rope_theta': 7", "sliding_attention").base == 7);
  CHECK(read("dots3_note_text", "'swa_qk_rope_head_dim': 32", "sliding_attention").head_dim == 224);
  CHECK(read("dots3_note_text", "'use_sliding_window': false").head_dim == 192);
  CHECK(read("modernbert", "'global_rope_theta': 7, 'local_rope_theta': null").base == 7);
  CHECK(read("ergo", "'rope_parameters': {'rope_theta': 7}").base == 7);
  CHECK(read("deepseek_v32", "'layer_types': ['deepseek_sparse_attention']", "indexed_attention").head_dim == 192);
  CHECK(layers_from_hf(model("longcat_flash", "'num_layers': 3")).size() == 6);
}

TEST_CASE("a family's rules for bases, fractions and lengths are followed") {
  const std::string nested = "'rope_parameters': {'main': {'rope_theta': 7}, 'compress': {'rope_theta': 9}}";
  CHECK(read("deepseek_v4", nested + ", 'rope_scaling': {" + yarn + "}", "compress").base == 9);
  CHECK(read("deepseek_v4", nested, "sliding_attention").base == 7);
  CHECK(read("deepseek_v4", "'rope_scaling': {'rope_theta': 7, " + yarn + "}", "compress").base == 16e4);
  CHECK(read("deepseek_v4", "'partial_rotary_factor': 0.25", "compress").rotary_dim == 128);
  const std::string sliding = "'rope_theta': 7, 'rope_parameters': {'sliding_attention': {}}";
  CHECK(read("olmo3", sliding, "sliding_attention").base == 5e5);
  CHECK(read("mimo_v2_flash", sliding, "sliding_attention").rotary_dim == 64);
  CHECK(read("dots3_note_text", "'rope_theta': 7, 'rope_parameters': {'rope_type': 'default'}", "sliding_attention")
            .base == 7);
  CHECK(read("stablelm", "'head_dim': 256").head_dim == 80);
  CHECK(std::get<NtkScaling>(read("hunyuan_v1_moe", "'rope_scaling': {'type': 'dynamic', 'alpha': 8}").scaling).alpha ==
        8);
  const Config phi = read("phi3", "'head_dim': 4, 'max_position_embeddings': 8192, 'rope_scaling': {" + longrope + "}");
  CHECK(std::get<LongRopeScaling>(phi.scaling).original_max_position == 4096);
}

TEST_CASE("layer types follow a family's own keys") {
  const auto letters = [](const char* type, const std::string& keys) {
    std::string marks;
    for (const Layer& layer : layers_from_hf(model(type, "'num_hidden_layers': 4, " + keys))) marks += layer.type[0];
    return marks;
  };
  const std::string windowed = "'use_sliding_window': true, 'max_window_layers': 2";
  CHECK(letters("qwen2", windowed) == "ffss");
  CHECK(letters("qwen2_moe", windowed) == "sfff");
  CHECK(letters("mimo_v2_flash", "'hybrid_layer_pattern': [0, 1, 0, 1]") == "fsfs");
  CHECK(letters("llama4_text", "'no_rope_layers': [0, 1, 0, 1]") == "fcfc");
  CHECK(letters("recurrent_gemma", "'block_types': ['attention', 'recurrent']") == "arar");
  CHECK(letters("deepseek_v4", "'compress_ratios': [0, 4, 128, 0]") == "mccm");
  CHECK(letters("gemma4_text", "'layer_types': ['s', 's', 's', 's']") == "sssf");
  CHECK(letters("muse_glimmer_text", "'sliding_window': 8") == "sssf");
  CHECK(letters("dory", "'layer_types': ['sliding_attention', 'mlp', 'full_attention', 'mlp']") == "sf");
}

TEST_CASE("models with their own code are read by its rules") {
  const Config glm = read("chatglm", "'kv_channels': 64, 'rope_ratio': 500, 'seq_length': 99, 'rope_theta': 7");
  CHECK((glm.head_dim == 64 && glm.rotary_dim == 32 && glm.base == 5e6 && glm.max_position == 99));
  CHECK(glm.kind == RopeKind::Interleaved);
  const Config second = read("chatglm", "'rope_ratio': 16, '_name_or_path': 'THUDM/ChatGLM2-6b-32k'");
  CHECK((second.base == 1e4 && std::get<LinearScaling>(second.scaling).factor == 16));
  const Config qwen =
      read("qwen", "'kv_channels': 64, 'rotary_pct': 0.5, 'rotary_emb_base': 7, 'use_dynamic_ntk': false");
  CHECK((qwen.rotary_dim == 32 && qwen.base == 7));
  for (const auto& [length, alpha] : {std::pair{2048, 1.0}, {2049, 3.0}, {4096, 3.0}, {4097, 7.0}}) {
    CHECK(at_length(read("qwen", "'seq_length': 2048"), length).per_pair ==
          frequencies({128, 1e4, 0, {}, 0, {}, NtkScaling{alpha}}).per_pair);
  }
  CHECK(read("baichuan", "'model_max_length': 99").max_position == 99);
  const Config intern = read("internlm", "'rotary': {'base': 7, 'type': 'dynamic'}");
  CHECK((intern.base == 7 && std::get<DynamicNtkScaling>(intern.scaling).factor == 1));
  CHECK(read("kimi_vl", "'text_config': {}").rotary_offset == 128);
  CHECK(read("deepseek_vl_v2", "'language_config': {'use_mla': false}").kind == RopeKind::SplitHalf);
  CHECK(read("llava", "'architectures': ['LlavaLlamaForCausalLM'], 'hidden_size': 2048").head_dim == 64);
  for (const char* type : {"internlm2", "llava_mistral", "mimo", "minicpm", "molmo", "phi3_v", "RefinedWeb"}) {
    CHECK(read(type, "'hidden_size': 64, 'num_attention_heads': 2, 'use_mrope': false").rotary_dim == 32);
  }
  CHECK(pairing_of("kimi_k2", WeightFormat::Safetensors) == RopeKind::Interleaved);

  const Config nomic =
      read("nomic_bert", "'n_positions': 8192, 'max_trained_positions': 2048, 'rotary_scaling_factor': 2");
  CHECK(at_length(nomic, 8192).per_pair[16] == Approx(1 / std::sqrt(7453.48)));
  const Config other =
      read("nomic_bert", "'rotary_emb_fraction': 0.5, 'rotary_emb_interleaved': true, 'rotary_emb_base': 7");
  CHECK((other.rotary_dim == 32 && other.kind == RopeKind::Interleaved && other.base == 7));
}

TEST_CASE("a text model is found under any of its usual keys") {
  for (const std::string key : {"text_config", "llm_config", "language_config", "decoder_config", "vlm_config"}) {
    CHECK(read("novel", "'" + key + "': {'model_type': 'qwen2', 'rope_theta': 7}").base == 7);
  }
  const std::string scaling = "'rope_scaling': {" + yarn + "}";
  CHECK(read("llava", scaling + ", 'text_config': {" + scaling + "}").scaling.index() == 4);
  CHECK(read("llama", scaling + ", 'rope_parameters': {'rope_theta': 7, " + yarn + "}").base == 7);
}

TEST_CASE("a vision tower is found in the whole file, or read alone") {
  const std::string sizes = "'hidden_size': 64, 'num_heads': 2, 'patch_size': 14";
  CHECK(read("qwen3_vl", sizes).axes.of_pair == grid_axes(16).of_pair);
  for (const std::string& type : {std::string(), std::string("'model_type': 'glm4v', ")}) {
    CHECK(vision_config_from_hf(model("glm4v", "'vision_config': {" + type + sizes + "}")).head_dim == 32);
  }
  CHECK(vision_config_from_hf(model("qwen2_vl", "'vision_config': {'embed_dim': 64, 'hidden_size': 8}")).head_dim == 4);
  CHECK(vision_config_from_hf(model("kimi_k25", "'vision_config': {'vt_hidden_size': 64, 'vt_num_attention_heads': 2}"))
            .head_dim == 32);
  CHECK(vision_config_from_hf(model("novel", "'vision_config': {'model_type': 'pixtral'}")).head_dim == 64);
  CHECK(vision_config_from_hf(model("pixtral")).head_dim == 64);
  CHECK_THROWS_WITH(vision_config_from_hf(model("llama")), mentions("vision_config is missing"));
  CHECK_THROWS_WITH(vision_config_from_hf(model("llava", "'vision_config': {'model_type': 'clip_vision_model'}")),
                    mentions("clip_vision_model"));
  CHECK_THROWS_WITH(read("hunyuan_vl", sizes), mentions("vision tower"));
}

TEST_CASE("an unknown model is not guessed at, even with its pairing stated") {
  const auto stated = [](const std::string& keys) {
    Json document = model("novel", "'hidden_size': 512, 'num_attention_heads': 8, " + keys);
    return config_from_hf(document, RopeKind::SplitHalf);
  };
  const std::pair<const char*, const char*> signs[] = {
      {"'patch_size': 14", "vision"},
      {"'layer_types': ['sliding_attention', 'full_attention']", "layers that differ"},
      {"'hybrid_override_pattern': 'M*'", "layers that differ"},
      {"'mla_use_nope': true", "mla_use_nope"},
      {"'alibi': true", "another position scheme"},
      {"'position_embedding_type': 'absolute'", "another position scheme"},
      {"'use_rope': false", "use_rope"},
      {"'use_dynamic_ntk': true", "use_dynamic_ntk"},
      {"'yarn': {'factor': 4}", "yarn"},
      {"'rope_scaling': {'mrope_section': [8, 12, 12]}", "mrope_section"},
      {"'rope_parameters': {'full_attention': {}}", "differ by layer"},
  };
  for (const auto& [keys, blamed] : signs) {
    CHECK_THROWS_WITH(stated(std::string("'rope_theta': 7, ") + keys), mentions(blamed));
  }
  CHECK_THROWS_WITH(stated("'vocab_size': 8"), mentions("nothing else says"));
  CHECK(stated("'rope_theta': 7, 'use_mrope': false, 'alibi': false, 'layer_types': ['full_attention']").base == 7);
  CHECK(stated("'rotary_emb_base': 7, 'qk_rope_head_dim': 8, 'qk_nope_head_dim': 4").rotary_offset == 4);

  const std::pair<const char*, const char*> formats[] = {
      {R"({"dim": 64, "n_layers": 2, "n_heads": 2, "rope_theta": 7, "multiple_of": 256})", "Meta's"},
      {R"({"dim": 64, "n_layers": 2, "n_heads": 2, "rope_theta": 7, "hidden_dim": 256})", "Mistral's"},
      {R"({"_class_name": "FluxTransformer2DModel", "axes_dims_rope": [16, 56, 56]})", "diffusers"}};
  for (const auto& [text, format] : formats) {
    for (const RopeKind kind : {RopeKind::Unset, RopeKind::Interleaved}) {
      CHECK_THROWS_WITH(config_from_hf(Json::parse(text), kind), mentions(format));
    }
  }
  for (const char* type : {"nemotron_h", "bert", "gpt2", "jamba"}) {
    CHECK_THROWS_WITH(config_from_hf(model(type, "'rope_theta': 7"), RopeKind::SplitHalf),
                      mentions("does not use RoPE"));
    CHECK_THROWS_WITH(pairing_of(type, WeightFormat::Safetensors), mentions("does not use RoPE"));
  }
}

TEST_CASE("an unknown model needs its pairing stated") {
  const std::string sizes = "'hidden_size': 512, 'num_attention_heads': 8, 'rope_theta': 500";
  CHECK_THROWS_WITH(read("novel", sizes), mentions("\"novel\"") && mentions("RopeKind"));
  const Config config = config_from_hf(model("novel", sizes + ", 'rotary_pct': 0.5, 'rope_scaling': {" + yarn + "}"),
                                       RopeKind::Interleaved);
  CHECK(
      (config.kind == RopeKind::Interleaved && config.head_dim == 64 && config.rotary_dim == 32 && config.base == 500));
  CHECK(std::holds_alternative<YarnScaling>(config.scaling));
  CHECK_THROWS_WITH(config_from_hf(model("novel", "'rope_theta': 7"), RopeKind::SplitHalf),
                    mentions("hidden_size is missing"));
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
      {"llama", "'rope-scaling': {}", "spell it rope_scaling"},
      {"llava", "'RopeTheta': 7, 'text_config': {}", "spell it rope_theta"},
      {"llama", "'rope_parameters': {'rope_theta': 1e6}, 'rope_scaling': {'type': 'linear', 'factor': 2}", "disagree"},
      {"llava", "'text_config': {}, 'rope_scaling': {'type': 'linear', 'factor': 2}", "beside text_config"},
      {"deepseek_v3", "'mla_use_nope': true", "mla_use_nope"},
      {"baichuan", "'hidden_size': 5120", "ALiBi"},
      {"chatglm", "'position_encoding_2d': true", "position_encoding_2d"},
      {"chatglm", "'rope_ratio': 16", "rope_ratio"},
      {"molmo", "'rope_impl': 'cockatoo'", "rope_impl"},
      {"nomic_bert", "'rotary_emb_scale_base': 512", "xPos"},
      {"phimoe", "'rope_scaling': {'type': 'linear', 'factor': 2}", "rope_type"},
      {"mimo_v2", "'rope_scaling': {'type': 'linear', 'factor': 2}", "no layer type"},
      {"granitemoehybrid", "", "position_embedding_type"},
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
