// The least that a user writes, for measuring code size and compile time. Each macro adds a mistake that must not
// compile.
#include <rope.hpp>

void rotate(const ropekit::Config& config, float* x, ropekit::Index heads, ropekit::Index seq, ropekit::Index first) {
  const ropekit::RotaryEmbedding<float, ropekit::RopeKind::SplitHalf> rope(config);
  const auto view = ropekit::heads_first(x, heads, seq, config.head_dim);
  rope.apply(view, ropekit::starting_at(first));
#if defined(QUANTISED_KEYS)
  rope.shift(ropekit::heads_first(static_cast<std::int8_t*>(nullptr), heads, seq, config.head_dim), -1);
#elif defined(POSITIONS_AS_SHIFT)
  rope.shift(view, ropekit::starting_at(first));
#elif defined(FRACTIONS_IN_TABLE)
  rope.apply(view, std::vector<float>{2.5F});
#elif defined(FRACTIONAL_START)
  ropekit::starting_at(2.5);
#elif defined(UNSIGNED_SHIFT)
  rope.shift(view, -static_cast<unsigned>(first));
#elif defined(PREPARED_FROM_TEMPORARY)
  rope.prepare(view, std::vector<int>{0});
#elif defined(NORM_FOR_BOTH)
  rope.apply_qk(view, view, ropekit::starting_at(first), ropekit::RmsNorm{x});
#endif
}
