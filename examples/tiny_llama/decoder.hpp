// Runs one sequence through a model, with a KV cache.
#pragma once

#include <cstdint>
#include <rope.hpp>
#include <vector>

#include "model.hpp"

namespace tiny_llama {

using Tokens = std::vector<std::int32_t>;

class Decoder {
 public:
  /// `model` must outlive the decoder.
  explicit Decoder(const Model& model);

  /// Appends `tokens` to the sequence and returns a row of logits for each: many for prefill, one for decode.
  Matrix feed(const Tokens& tokens);

  /// Continues greedily from `logits`, the result of the last `feed`. The last token returned has not been fed.
  Tokens generate(Matrix logits, std::size_t count);

 private:
  struct Cache {
    Matrix keys, values;  // A row per token; the keys are already rotated.
  };

  Matrix embed(const Tokens& tokens) const;
  Matrix attention(const Matrix& input, const Layer& layer, Cache& cache) const;
  Matrix attend(const Matrix& queries, const Cache& cache) const;

  const Model& model_;
  const ropekit::RotaryEmbedding<float> rope_;  // One serves every layer.
  std::vector<Cache> caches_;
};

}  // namespace tiny_llama
