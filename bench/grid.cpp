// The rotation beside the plain loop, the memory floor and the peers, over a fixed grid of shapes.
#include <cstring>
#include <stdexcept>

#include "race.hpp"

namespace bench {
namespace {

struct Shape {
  const char* size;
  Index heads, seq, head_dim, rotary_dim;
  bool aligned, scattered, multi_axis = false;
};

// The kernel is tuned on these.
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

// It is not tuned on these.
constexpr Shape others[] = {
    {"decode", 28, 3, 128, 128, false, true},     {"decode", 14, 1, 64, 64, false, false},
    {"chunk", 5, 48, 112, 112, true, false},      {"chunk", 20, 24, 80, 32, false, false},
    {"prefill", 12, 700, 160, 160, false, false}, {"prefill", 28, 256, 128, 128, true, true, true},
    {"beyond", 6, 30000, 256, 256, true, false},
};

// Not a case: a runtime's time for this is its call overhead.
constexpr Shape overhead[] = {{"decode", 1, 1, 2, 2, true, false}};

template <class T>
struct OwnedTable {
  std::vector<T> cos, sin;

  explicit OwnedTable(Index rotary_dim) : cos(static_cast<std::size_t>(max_position * rotary_dim / 2 + 64)), sin(cos) {
    const Workload work{Type::F32, false, 1, 1, rotary_dim, rotary_dim, {}};
    ropekit::RotaryEmbedding<T>(config_of(work))
        .write_rows(ropekit::separate_rows(start(cos), start(sin), max_position, rotary_dim / 2),
                    ropekit::starting_at(0));
  }
  static T* start(std::vector<T>& values) {
    return values.data() + -reinterpret_cast<std::uintptr_t>(values.data()) % 64 / sizeof(T);
  }
  PlainTable plain() { return {start(cos), start(sin)}; }
};

// Runs `peer` once on `input` and compares it with our result. Peers' f32 angles and half tables are far less exact.
template <class T, class Rotate>
void verify(const std::string& name, const Workload& work, const Peer& peer, const T* input, const Rotate& ours) {
  std::vector<T> expected(input, input + work.elements());
  ours(view_of(work, peer.tokens_first, expected.data()));
  std::memcpy(peer.input, input, work.bytes());
  peer.run();
  using Real = ropekit::detail::RealOf<T>;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (!(std::abs(static_cast<Real>(static_cast<const T*>(peer.output)[i]) - static_cast<Real>(expected[i])) <
          0.03F)) {
      throw std::runtime_error(name + " disagrees with ropekit at element " + std::to_string(i));
    }
  }
}

template <class T, ropekit::RopeKind Kind>
void race_shape(benchmark::State& state, const Shape& shape, Type type) {
  const Workload work{type,
                      Kind == ropekit::RopeKind::Interleaved,
                      shape.heads,
                      shape.seq,
                      shape.head_dim,
                      shape.rotary_dim,
                      positions_of(shape.seq * (shape.multi_axis ? 4 : 1), shape.scattered),
                      shape.multi_axis};
  ropekit::Config config = config_of(work);
  const ropekit::RotaryEmbedding<T, Kind> rope(config);
  const bool has_avx2 = ropekit::is_supported(ropekit::Path::Avx2);
  if (has_avx2) config.path = ropekit::Path::Avx2;
  const ropekit::RotaryEmbedding<T, Kind> rope_avx2(config);
  const Buffer<T> input(work.elements()), x(work.elements(), shape.aligned), y(work.elements(), shape.aligned);
  OwnedTable<ropekit::detail::RealOf<T>> wide_table(work.rotary_dim);
  OwnedTable<T> own_table(work.rotary_dim);
  const PlainTable table = wide_table.plain();
  const auto axes = ropekit::per_axis(work.positions.data(), 4, work.seq);
  const auto ours = [&](const ropekit::View<T>& view) {
    work.multi_axis ? rope.apply(view, axes) : rope.apply(view, work.positions);
  };

  Race race;
  const auto enter = [&](const std::string& name, const Peer& peer, const auto& call) {
    verify(name, work, peer, input.data(), ours);
    race.add(name + (peer.tokens_first ? "/tokens" : "/heads"), call);
  };
  race.add("floor", [&] { native::memory_floor(work, x.data()); });
  for (const bool tokens_first : {true, false}) {
    if (!tokens_first && (work.heads == 1 || work.seq == 1)) break;  // The layouts coincide.
    const auto view = view_of(work, tokens_first, x.data()), out = view_of(work, tokens_first, y.data());
    const auto enter_own = [&](const char* name, T* output, const auto& call) {
      enter(name, {tokens_first, x.data(), output, call}, call);
    };
    if (work.multi_axis) {
      enter_own("ropekit", x.data(), [&, view] { rope.apply(view, axes); });
      continue;
    }
    enter_own("ropekit", x.data(), [&, view] { rope.apply(view, work.positions); });
    enter_own("out_of_place", y.data(), [&, view, out] { rope.apply(view, ropekit::into(out), work.positions); });
    enter_own("plain", x.data(), [&, tokens_first] { native::plain_loop(work, tokens_first, table, x.data()); });
#ifdef __x86_64__
    if (!has_avx2 || type == Type::F16) continue;
    enter_own("ropekit_avx2", x.data(), [&, view] { rope_avx2.apply(view, work.positions); });
    enter_own("plain_avx2", x.data(), [&, tokens_first] { avx2::plain_loop(work, tokens_first, table, x.data()); });
#endif
  }
  [[maybe_unused]] const auto enter_peers = [&](const char* name, const auto& make) {
    for (const Peer& peer : make(work, own_table.plain())) enter(name, peer, peer.run);
  };
#ifdef BENCH_NCNN
  enter_peers("ncnn", ncnn_peers);
#endif
#ifdef BENCH_ONNXRUNTIME
  enter_peers("onnxruntime", onnxruntime_peers);
#endif
#ifdef BENCH_GGML
  enter_peers("ggml", ggml_peers);
#endif
  race.run(state);
}

template <class T>
void register_shape(const std::string& list, const Shape& shape, Type type, const char* type_name) {
  const std::string name = list + "/" + shape.size + "/" + std::to_string(shape.heads) + "x" +
                           std::to_string(shape.seq) + "x" + std::to_string(shape.head_dim) +
                           (shape.rotary_dim < shape.head_dim ? ",rotary" + std::to_string(shape.rotary_dim) : "") +
                           (shape.aligned ? "" : ",malloc") + (shape.scattered ? ",scattered" : "") +
                           (shape.multi_axis ? ",mrope/" : "/") + type_name;
  register_race(name + "/split",
                [=](benchmark::State& state) { race_shape<T, ropekit::RopeKind::SplitHalf>(state, shape, type); });
  if (shape.multi_axis) return;
  register_race(name + "/interleaved",
                [=](benchmark::State& state) { race_shape<T, ropekit::RopeKind::Interleaved>(state, shape, type); });
}

template <class Shapes>
void register_list(const std::string& list, const Shapes& shapes) {
  for (const Shape& shape : shapes) {
    register_shape<float>(list, shape, Type::F32, "f32");
    register_shape<ropekit::float16>(list, shape, Type::F16, "f16");
    register_shape<ropekit::bfloat16>(list, shape, Type::BF16, "bf16");
  }
}

}  // namespace

void register_grid() {
  register_list("grid", grid);
  register_list("other", others);
  register_list("overhead", overhead);
  for (const Shape& shape : {grid[0], grid[9], grid[14]}) register_shape<double>("double", shape, Type::F64, "f64");
}

}  // namespace bench
