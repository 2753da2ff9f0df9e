// Built twice, once with -march=native and NATIVE_UNIT, into one program whose two units share an embedding.
#include <rope.hpp>
#include <vector>

using Embedding = ropekit::RotaryEmbedding<float, ropekit::RopeKind::Interleaved>;
std::vector<float> rotate_in_native_unit(const Embedding& rope);
ropekit::Path path_in_native_unit();

static std::vector<float> rotate(const Embedding& rope) {
  std::vector<float> x(210, 0.7F);
  rope.apply(ropekit::heads_first(x, 1, 3, 70), ropekit::starting_at(4000));
  return x;
}

#ifdef NATIVE_UNIT
std::vector<float> rotate_in_native_unit(const Embedding& rope) { return rotate(rope); }
ropekit::Path path_in_native_unit() { return ropekit::best_path(); }
#else
int main() {
  ropekit::Config config;
  config.head_dim = 70;
  config.max_position = 5000;
  const Embedding rope(config);
  return rope.path() == path_in_native_unit() && rotate(rope) == rotate_in_native_unit(rope) ? 0 : 1;
}
#endif
