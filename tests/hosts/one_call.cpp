// The least that a user writes, for measuring code size and compile time.
#include <rope.hpp>

// NOLINTNEXTLINE(misc-use-internal-linkage): an unused function of its own would not be compiled.
void rotate(const ropekit::Config& config, float* x, ropekit::Index heads, ropekit::Index seq, ropekit::Index first) {
  const ropekit::RotaryEmbedding<float, ropekit::RopeKind::SplitHalf> rope(config);
  const auto view = ropekit::heads_first(x, heads, seq, config.head_dim);
  rope.apply(view, ropekit::starting_at(first));
}
