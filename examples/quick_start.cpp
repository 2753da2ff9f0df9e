#include <chrono>
#include <cstdio>
#include <rope.hpp>
#include <vector>

int main() {
  ropekit::Config config;  // Llama 3 8B, with Hugging Face weights
  config.head_dim = 128;
  config.base = 500000;
  config.max_position = 8192;
  const ropekit::RotaryEmbedding<float, ropekit::RopeKind::SplitHalf> rope(config);

  const ropekit::Index seq = 512;
  std::vector<float> q(seq * 32 * 128, 1.0F), k(seq * 8 * 128, 1.0F);

  const auto start = std::chrono::steady_clock::now();
  rope.apply_qk(ropekit::tokens_first(q, seq, 32, 128), ropekit::tokens_first(k, seq, 8, 128), ropekit::starting_at(0));
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;

  std::printf("rotated Q and K on %s in %.0f us\n", ropekit::name(rope.path()), time.count());
}
