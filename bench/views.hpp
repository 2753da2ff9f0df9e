// A workload in ropekit's terms.
#pragma once

#include <ropekit/core.hpp>

#include "race.hpp"

namespace bench {

inline constexpr auto split = ropekit::RopeKind::SplitHalf, interleaved = ropekit::RopeKind::Interleaved;

template <class T = float>
ropekit::View<T> view_of(const Tensor& x) {
  return {static_cast<T*>(x.data), 1, x.heads, x.seq, x.head_dim, 0, x.head_stride, x.seq_stride};
}

inline ropekit::Config config_of(const Workload& work) {
  ropekit::Config config;
  config.head_dim = work.head_dim;
  config.rotary_dim = work.rotary_dim;
  config.base = base;
  config.max_position = max_position;
  return config;
}

// Adds `setup` as the race `feature/name/shape`, in f32 at a small, a middle and a large size.
inline void add_feature(const std::string& name, void (*setup)(Race&, const Workload&)) {
  for (const Workload& work :
       {Workload{Type::F32, 8, 1, 128}, Workload{Type::F32, 32, 32, 128}, Workload{Type::F32, 32, 512, 128}}) {
    add_race("feature/" + name + "/" + work.shape(), [=](Race& race) { setup(race, work); });
  }
}

// A feature's cost is given beside that of the simplest call: f32, in place, with a list of positions.
inline void run_beside_apply(Race& race, const Workload& work) {
  const ropekit::RotaryEmbedding<float, split> rope(config_of(work));
  const Buffer x(Type::F32, work.elements());
  const auto view = view_of(work.tensor(x.data()));
  race.add_yardstick("apply", [&] { rope.apply(view, work.positions); });
  race.run();
}

}  // namespace bench
