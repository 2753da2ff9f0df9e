#include <cstdio>
#include <nlohmann/json.hpp>
#include <rope.hpp>

int main() {
  const auto json = nlohmann::json::parse(R"({"model_type": "llama", "head_dim": 128, "rope_theta": 500000})");
  const ropekit::RotaryEmbedding<float> rope(ropekit::config_from_hf(json));  // once, for all layers and threads

  std::vector<float> q(16 * 32 * 128, 1.0F), k(16 * 8 * 128, 1.0F);  // [tokens, heads, head_dim]
  rope.apply_qk(ropekit::tokens_first(q, 16, 32, 128), ropekit::tokens_first(k, 16, 8, 128), ropekit::starting_at(100));
  std::printf("rotated on %s: q[0] is now %.4f\n", ropekit::name(rope.path()), q[0]);
}
