// Each function sets a rope up and then runs a loop of its own, which GCC must still vectorise. After a call that is
// marked cold, it would optimise the rest of the function for size.
#include <rope.hpp>

// NOLINTBEGIN(misc-use-internal-linkage): unused functions of its own would not be compiled.
void after_table(const ropekit::Config& config, float* x) {
  const ropekit::RotaryEmbedding<float> rope(config);
  for (int i = 0; i < 4096; ++i) x[i] += 1;
}

void after_computed(const ropekit::Config& config, float* x) {
  const ropekit::ComputedRope<float> rope(config);
  for (int i = 0; i < 4096; ++i) x[i] += 1;
}

void after_rotating(const ropekit::RotaryEmbedding<float>& rope, const ropekit::View<float>& view, float* x) {
  rope.apply(view, ropekit::starting_at(0));
  for (int i = 0; i < 4096; ++i) x[i] += 1;
}
// NOLINTEND(misc-use-internal-linkage)
