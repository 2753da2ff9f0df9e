// The rotation beside the plain loop, the memory floor and the peers, over a fixed grid of shapes.
#include "peers/peer.hpp"
#include "views.hpp"

namespace bench {
namespace {

struct Shape {
  const char* size;
  Index heads, seq, head_dim, rotary_dim;
  bool aligned, scattered;
};

// The headline figures are means over these.
constexpr Shape grid[] = {
    {"decode", 40, 1, 128, 128, true, false},    {"decode", 32, 1, 128, 128, false, false},
    {"decode", 8, 1, 128, 128, true, false},     {"decode", 64, 1, 64, 64, true, false},
    {"decode", 32, 4, 80, 80, false, true},      {"decode", 16, 2, 256, 256, true, false},
    {"decode", 2, 4, 128, 128, true, true},      {"decode", 1, 1, 128, 128, true, false},
    {"chunk", 32, 16, 96, 96, false, false},     {"chunk", 8, 64, 128, 128, true, false},
    {"chunk", 12, 32, 72, 72, true, false},      {"chunk", 16, 32, 256, 64, true, true},
    {"chunk", 1, 128, 128, 128, true, false},    {"chunk", 2, 128, 64, 64, false, false},
    {"prefill", 32, 512, 128, 128, true, false}, {"prefill", 8, 1024, 64, 64, false, false},
    {"prefill", 1, 4096, 256, 256, true, true},  {"beyond", 32, 8192, 128, 128, true, false},
    {"beyond", 24, 16384, 96, 96, false, false},
};

// Less usual widths and head counts.
constexpr Shape others[] = {
    {"decode", 28, 3, 128, 128, false, true},     {"decode", 14, 1, 64, 64, false, false},
    {"chunk", 5, 48, 112, 112, true, false},      {"chunk", 20, 24, 80, 32, false, false},
    {"prefill", 12, 700, 160, 160, false, false}, {"prefill", 28, 256, 128, 128, true, true},
    {"beyond", 6, 30000, 256, 256, true, false},
};

// Not a case: a runtime's time for this is its call overhead.
constexpr Shape overhead[] = {{"decode", 1, 1, 2, 2, true, false}};

template <class T, ropekit::RopeKind Kind>
void race_shape(Race& race, const Shape& shape, const Workload& work) {
  const ropekit::RotaryEmbedding<T, Kind> rope(config_of(work));
  const std::size_t skew = shape.aligned ? 0 : 16;
  const Buffer x(work.type, work.elements(), skew), y(work.type, work.elements(), half_page + skew);
  for (const bool tokens_first : {true, false}) {
    if (!tokens_first && (work.heads == 1 || work.seq == 1)) break;  // The layouts coincide.
    const std::string layout = tokens_first ? "/tokens" : "/heads";
    const Tensor from = work.tensor(x.data(), tokens_first), to = work.tensor(y.data(), tokens_first);
    const auto view = view_of<T>(from), out = view_of<T>(to);
    race.add("ropekit" + layout, {{from}}, [&, view] { rope.apply(view, work.positions); });
    race.add("ropekit_out" + layout, {{from, to}},
             [&, view, out] { rope.apply(view, ropekit::into(out), work.positions); });
    race.add_plain("plain" + layout, work.rotation(from, x.data()));
    if (tokens_first) race.add_plain("plain_out" + layout, work.rotation(from, y.data()));
  }
  const Tensor whole = work.tensor(x.data());
  for (const Plain* plain : plain_builds())
    race.add_yardstick(built_by("floor", plain), [&, plain] { plain->touch(whole, work.rotary_dim); });
  for (const Peer peer : peers()) peer(race, work);
  race.run();
}

template <class T>
void add_shape(const std::string& list, const Shape& shape, Type type) {
  for (const bool adjacent : {false, true}) {
    const Workload work{type,
                        shape.heads,
                        shape.seq,
                        shape.head_dim,
                        adjacent,
                        shape.rotary_dim,
                        positions_of(shape.seq, shape.scattered)};
    const std::string notes = std::string(shape.aligned ? "" : ",malloc") + (shape.scattered ? ",scattered" : "");
    add_race(list + "/" + shape.size + "/" + work.name().insert(work.shape().size(), notes),
             [=](Race& race) { (adjacent ? race_shape<T, interleaved> : race_shape<T, split>)(race, shape, work); });
  }
}

template <class Shapes>
void add_list(const std::string& list, const Shapes& shapes) {
  for (const Shape& shape : shapes) {
    add_shape<float>(list, shape, Type::F32);
    add_shape<ropekit::float16>(list, shape, Type::F16);
    add_shape<ropekit::bfloat16>(list, shape, Type::BF16);
  }
}

[[maybe_unused]] const bool added = [] {
  add_list("grid", grid);
  add_list("other", others);
  add_shape<float>("overhead", overhead[0], Type::F32);
  for (const Shape& shape : {grid[0], grid[9], grid[14]}) add_shape<double>("double", shape, Type::F64);
  return true;
}();

}  // namespace
}  // namespace bench
