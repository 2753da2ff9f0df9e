#include "decoder.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

namespace tiny_llama {

Decoder::Decoder(const Model& model) : model_(model), rope_(model.rope), caches_(model.layers.size()) {}

Matrix Decoder::feed(const Tokens& tokens) {
  Matrix hidden = embed(tokens);
  for (std::size_t index = 0; index < model_.layers.size(); ++index) {
    const Layer& layer = model_.layers[index];
    add(hidden, attention(rms_norm(hidden, layer.attention_norm, model_.norm_epsilon), layer, caches_[index]));
    const Matrix normed = rms_norm(hidden, layer.mlp_norm, model_.norm_epsilon);
    add(hidden, project(swiglu(project(normed, layer.gate), project(normed, layer.up)), layer.down));
  }
  return project(rms_norm(hidden, model_.final_norm, model_.norm_epsilon),
                 model_.unembedding.rows > 0 ? model_.unembedding : model_.embedding);
}

Tokens Decoder::generate(Matrix logits, std::size_t count) {
  Tokens tokens;
  while (tokens.size() < count) {
    if (!tokens.empty()) logits = feed({tokens.back()});
    const float* last = logits.row(logits.rows - 1);
    tokens.push_back(static_cast<std::int32_t>(std::max_element(last, last + logits.columns) - last));
  }
  return tokens;
}

Matrix Decoder::embed(const Tokens& tokens) const {
  if (tokens.empty()) throw std::invalid_argument("there are no tokens to feed");
  const Matrix& table = model_.embedding;
  Matrix hidden(tokens.size(), table.columns);
  for (std::size_t token = 0; token < tokens.size(); ++token) {
    const auto id = static_cast<std::size_t>(tokens[token]);
    if (id >= table.rows) {
      throw std::invalid_argument("token id " + std::to_string(tokens[token]) + " is outside the vocabulary of " +
                                  std::to_string(table.rows));
    }
    std::copy_n(table.row(id), table.columns, hidden.row(token));
  }
  return hidden;
}

Matrix Decoder::attention(const Matrix& input, const Layer& layer, Cache& cache) const {
  Matrix queries = project(input, layer.query), keys = project(input, layer.key);

  // All the RoPE there is: the new tokens follow those in the cache.
  const auto seq = static_cast<ropekit::Index>(input.rows), cached = static_cast<ropekit::Index>(cache.keys.rows);
  rope_.apply_qk(ropekit::tokens_first(queries.values, seq, model_.heads, model_.rope.head_dim),
                 ropekit::tokens_first(keys.values, seq, model_.kv_heads, model_.rope.head_dim),
                 ropekit::starting_at(cached));

  append_rows(cache.keys, keys);
  append_rows(cache.values, project(input, layer.value));
  return project(attend(queries, cache), layer.output);
}

// Causal grouped-query attention. The queries belong to the last tokens in the cache.
Matrix Decoder::attend(const Matrix& queries, const Cache& cache) const {
  const auto head_dim = static_cast<std::size_t>(model_.rope.head_dim);
  const auto heads_per_key = static_cast<std::size_t>(model_.heads / model_.kv_heads);
  const float scale = 1 / std::sqrt(static_cast<float>(head_dim));
  Matrix mixed(queries.rows, queries.columns);
  for (std::size_t token = 0; token < queries.rows; ++token) {
    std::vector<float> scores(cache.keys.rows - queries.rows + token + 1);
    for (std::size_t head = 0; head < queries.columns / head_dim; ++head) {
      const std::size_t q_offset = head * head_dim, kv_offset = head / heads_per_key * head_dim;
      for (std::size_t past = 0; past < scores.size(); ++past) {
        scores[past] = scale * dot(queries.row(token) + q_offset, cache.keys.row(past) + kv_offset, head_dim);
      }
      softmax(scores);
      for (std::size_t past = 0; past < scores.size(); ++past) {
        add_scaled(mixed.row(token) + q_offset, cache.values.row(past) + kv_offset, scores[past], head_dim);
      }
    }
  }
  return mixed;
}

}  // namespace tiny_llama
