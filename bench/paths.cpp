// Each path beside the plain loop built for the same instructions: few heads and many, in and out of place.
#include "views.hpp"

namespace bench {
namespace {

template <class T, ropekit::RopeKind Kind>
void race_path(Race& race, const Workload& work, ropekit::Path path, Build build) {
  ropekit::Config config = config_of(work);
  config.path = path;
  const ropekit::RotaryEmbedding<T, Kind> rope(config);
  const Buffer x(work.type, work.elements()), y(work.type, work.elements(), half_page);
  const Tensor from = work.tensor(x.data()), to = work.tensor(y.data());
  const auto view = view_of<T>(from), out = view_of<T>(to);
  race.add("ropekit", {{from}}, [&] { rope.apply(view, work.positions); });
  race.add("ropekit_out", {{from, to}}, [&] { rope.apply(view, ropekit::into(out), work.positions); });
  race.add_plain("plain", work.rotation(from, x.data()), build);
  race.add_plain("plain_out", work.rotation(from, y.data()), build);
  race.run();
}

template <class T>
void add_type(const std::string& list, Type type, ropekit::Path path, Build build) {
  constexpr Index shapes[][3] = {{1, 1, 128},   {4, 1, 128},   {8, 1, 128},   {32, 1, 128},  {1, 32, 128},
                                 {1, 512, 128}, {2, 512, 128}, {2, 128, 64},  {4, 256, 256}, {8, 64, 128},
                                 {32, 16, 64},  {32, 16, 128}, {32, 512, 128}};
  for (const auto& shape : shapes) {
    for (const bool adjacent : {false, true}) {
      const Workload work{type, shape[0], shape[1], shape[2], adjacent};
      add_race(list + "/" + work.name(), [=](Race& race) {
        (adjacent ? race_path<T, interleaved> : race_path<T, split>)(race, work, path, build);
      });
    }
  }
}

void add_path(const std::string& list, ropekit::Path path, Build build) {
  if (!ropekit::is_supported(path)) return;
  add_type<float>(list, Type::F32, path, build);
  add_type<ropekit::bfloat16>(list, Type::BF16, path, build);
}

[[maybe_unused]] const bool added = [] {
#ifdef __wasm__
  add_path("wasm", ropekit::Path::Portable, Build::Baseline);
#else
  add_path("best", ropekit::best_path(), Build::Native);
  add_path("avx2", ropekit::Path::Avx2, Build::Avx2);
  add_path("portable", ropekit::Path::Portable, Build::Baseline);
#endif
  return true;
}();

}  // namespace
}  // namespace bench
