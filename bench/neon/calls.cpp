// What model.py traces. Each case prints its name, and turns one token's heads between two calls of `mark`.
#include <cstdio>
#include <ropekit/core.hpp>

#include "plain.hpp"

extern "C" [[gnu::noinline]] void mark() { __asm__ volatile("" ::: "memory"); }

namespace {

using namespace ropekit;

constexpr Index width = 128, heads = 17;

template <class Rotate>
void trace(const char* type, RopeKind kind, const char* contender, const Rotate& rotate) {
  std::printf("%s\t%s\t%s\n", type, name(kind), contender);
  mark();
  rotate();
  mark();
}

template <class T, class Plain, RopeKind Kind>
void trace_case(const char* type, Path path) {
  Config config;
  config.head_dim = width;
  config.max_position = 8;
  config.path = path;
  const RotaryEmbedding<T, Kind> rope(config);
  std::vector<T> x(heads * width);
  trace(type, Kind, "ropekit", [&] { rope.apply(tokens_first(x.data(), 1, heads, width), starting_at(5)); });
  std::vector<Plain> y(heads * width);
  const std::vector<float> row(width);
  trace(type, Kind, "plain", [&] {
    plain_loop<Plain, Kind == RopeKind::Interleaved>(y.data(), row.data(), row.data() + width / 2, heads, width / 2);
  });
}

template <class T, class Plain>
void trace_pairings(const char* type, Path path) {
  trace_case<T, Plain, RopeKind::SplitHalf>(type, path);
  trace_case<T, Plain, RopeKind::Interleaved>(type, path);
}

}  // namespace

int main() {
  trace_pairings<float, float>("f32", Path::Neon);
  trace_pairings<float16, __fp16>("f16", Path::Neon);
  trace_pairings<bfloat16, std::uint16_t>("bf16", Path::Neon);
  trace_pairings<bfloat16, std::uint16_t>("bf16 with its instructions", Path::NeonBf16);
}
