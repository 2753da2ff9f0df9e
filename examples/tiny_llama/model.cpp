#include "model.hpp"

#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "safetensors.hpp"

namespace tiny_llama {
namespace {

using nlohmann::json;

json read_config(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error(path + ": cannot be opened");
  json config = json::parse(file);
  const json supported = {
      {"model_type", "llama"}, {"hidden_act", "silu"}, {"attention_bias", false}, {"mlp_bias", false}};
  for (const auto& [key, value] : supported.items()) {
    if (config.value(key, value) != value) {
      throw std::runtime_error(path + ": " + key + " is " + config[key].dump() + "; it must be " + value.dump());
    }
  }
  return config;
}

std::size_t size_at(const json& config, const std::string& key) {
  constexpr int largest = 1 << 24;  // Keeps every product of two sizes far from overflow.
  const json size = config.value(key, json());
  if (!size.is_number_integer() || size < 1 || size > largest) {
    throw std::runtime_error(key + " is " + size.dump() + "; it must be 1 to " + std::to_string(largest));
  }
  return size;
}

}  // namespace

Model load_model(const std::string& folder) {
  const json config = read_config(folder + "/config.json");
  const std::size_t hidden = size_at(config, "hidden_size"), inner = size_at(config, "intermediate_size");
  const std::size_t vocabulary = size_at(config, "vocab_size"), heads = size_at(config, "num_attention_heads");
  const std::size_t kv_heads = config.contains("num_key_value_heads") ? size_at(config, "num_key_value_heads") : heads;
  if (heads % kv_heads != 0) throw std::runtime_error("num_key_value_heads must divide num_attention_heads");

  Model model;
  model.rope = ropekit::config_from_hf(config);
  model.heads = static_cast<ropekit::Index>(heads);
  model.kv_heads = static_cast<ropekit::Index>(kv_heads);
  model.norm_epsilon = config.at("rms_norm_eps");

  Safetensors file(folder + "/model.safetensors");
  const auto head_dim = static_cast<std::size_t>(model.rope.head_dim);
  model.embedding = file.matrix("model.embed_tokens.weight", vocabulary, hidden);
  for (std::size_t index = 0; index < size_at(config, "num_hidden_layers"); ++index) {
    const auto weight = [&](const char* name, std::size_t rows, std::size_t columns) {
      return file.matrix("model.layers." + std::to_string(index) + "." + name + ".weight", rows, columns);
    };
    Layer& layer = model.layers.emplace_back();
    layer.attention_norm = weight("input_layernorm", 1, hidden);
    layer.query = weight("self_attn.q_proj", heads * head_dim, hidden);
    layer.key = weight("self_attn.k_proj", kv_heads * head_dim, hidden);
    layer.value = weight("self_attn.v_proj", kv_heads * head_dim, hidden);
    layer.output = weight("self_attn.o_proj", hidden, heads * head_dim);
    layer.mlp_norm = weight("post_attention_layernorm", 1, hidden);
    layer.gate = weight("mlp.gate_proj", inner, hidden);
    layer.up = weight("mlp.up_proj", inner, hidden);
    layer.down = weight("mlp.down_proj", hidden, inner);
  }
  model.final_norm = file.matrix("model.norm.weight", 1, hidden);
  if (!config.value("tie_word_embeddings", false))
    model.unembedding = file.matrix("lm_head.weight", vocabulary, hidden);
  return model;
}

void convert_pairing(Model& model, ropekit::RopeKind to) {
  const auto hidden = static_cast<ropekit::Index>(model.embedding.columns);
  for (Layer& layer : model.layers) {
    ropekit::convert_pairing(layer.query.values.data(), model.heads, hidden, model.rope, to);
    ropekit::convert_pairing(layer.key.values.data(), model.kv_heads, hidden, model.rope, to);
  }
  model.rope.kind = to;
}

}  // namespace tiny_llama
