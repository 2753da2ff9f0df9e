// Rotates one head, checks it against the formula and prints the version of the header it was built with.
#include <cmath>
#include <cstdio>
#include <rope.hpp>

int main() {
  ropekit::Config config;
  config.head_dim = 2;
  config.max_position = 8;
  const ropekit::RotaryEmbedding<float, ropekit::RopeKind::SplitHalf> rope(config);

  float head[] = {1, 0};
  rope.apply(ropekit::heads_first(head, 1, 1, 2), ropekit::starting_at(3));
  if (!(std::hypot(head[0] - std::cos(3.0), head[1] - std::sin(3.0)) <= 4e-7)) {
    std::fprintf(stderr, "(1, 0) turned by 3 radians gave (%g, %g)\n", head[0], head[1]);
    return 1;
  }
  std::printf("%d.%d.%d\n", ROPEKIT_VERSION_MAJOR, ROPEKIT_VERSION_MINOR, ROPEKIT_VERSION_PATCH);
}
