// Built twice, once with -fno-exceptions, into one program. Both units hold the same inline functions, and whichever
// copies the linker keeps, the unit that has exceptions must be able to catch each refusal.
#include <ropekit/core.hpp>

namespace {

using Rope = ropekit::RotaryEmbedding<float, ropekit::RopeKind::Interleaved>;

void rotate(ropekit::Index head_dim, ropekit::Index head, ropekit::Index position) {
  ropekit::Config config;
  config.head_dim = head_dim;
  config.max_position = 8;
  float x[4] = {};
  Rope(config).apply(ropekit::heads_first(x, 1, 1, 4).slice_heads(head, 1), ropekit::starting_at(position));
}

}  // namespace

void rotate_without_exceptions(ropekit::Index head_dim, ropekit::Index head, ropekit::Index position);

#ifndef __cpp_exceptions
void rotate_without_exceptions(ropekit::Index head_dim, ropekit::Index head, ropekit::Index position) {
  rotate(head_dim, head, position);
}
#else
static bool is_refused(ropekit::Index head_dim, ropekit::Index head, ropekit::Index position) {
  try {
    rotate(head_dim, head, position);
  } catch (const ropekit::Error&) {
    return true;
  }
  return false;
}

static const bool refused_before_main = is_refused(0, 0, 0);

int main() {
  rotate_without_exceptions(4, 0, 7);
  const bool refused = is_refused(0, 0, 0) && is_refused(4, 1, 0) && is_refused(4, 0, 8);
  return refused_before_main && refused && !is_refused(4, 0, 7) ? 0 : 1;
}
#endif
