// A Llama's weights and settings.
#pragma once

#include <rope.hpp>
#include <string>
#include <vector>

#include "matrix.hpp"

namespace tiny_llama {

struct Layer {
  Matrix attention_norm, query, key, value, output;
  Matrix mlp_norm, gate, up, down;
};

struct Model {
  ropekit::Config rope;
  ropekit::Index heads = 0, kv_heads = 0;
  float norm_epsilon = 0;
  Matrix embedding;
  std::vector<Layer> layers;
  Matrix final_norm;
  Matrix unembedding;  ///< Empty when the model uses `embedding` for both.
};

/// Reads config.json and model.safetensors from `folder`. Throws, naming the cause, if they are not a plain Llama.
Model load_model(const std::string& folder);

/// Reorders the Q and K weights so that the model gives the same logits with the pairing `to`.
void convert_pairing(Model& model, ropekit::RopeKind to);

}  // namespace tiny_llama
