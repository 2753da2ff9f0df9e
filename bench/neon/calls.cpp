// What model.py traces. Each case prints its name, and turns one token's heads between two calls of `mark`.
#include <cstdio>
#include <ropekit/core.hpp>

#include "../plain.hpp"

extern "C" [[gnu::noinline]] void mark() { __asm__ volatile("" ::: "memory"); }

namespace {

using namespace ropekit;

constexpr Index width = 128, heads = 17;
const bench::Plain* plain = nullptr;

template <class Rotate>
void trace(const char* label, RopeKind kind, const char* contender, const Rotate& rotate) {
  std::printf("%s\t%s\t%s\n", label, name(kind), contender);
  mark();
  rotate();
  mark();
}

template <class T, RopeKind Kind>
void trace_case(const char* label, bench::Type type, Path path) {
  Config config;
  config.head_dim = width;
  config.max_position = 8;
  config.path = path;
  const RotaryEmbedding<T, Kind> rope(config);
  std::vector<T> x(heads * width);
  trace(label, Kind, "ropekit", [&] { rope.apply(tokens_first(x, 1, heads, width), starting_at(5)); });

  const std::vector<float> row(width);
  const std::int32_t position = 0;
  const bench::Tensor tensor{type, x.data(), heads, 1, width, width, heads * width};
  trace(label, Kind, "plain",
        [&] { plain->rotate({tensor, x.data(), Kind == RopeKind::Interleaved, width, row.data(), &position}); });
}

template <class T>
void trace_pairings(const char* label, bench::Type type, Path path) {
  trace_case<T, RopeKind::SplitHalf>(label, type, path);
  trace_case<T, RopeKind::Interleaved>(label, type, path);
}

}  // namespace

bool bench::enroll(const Plain* build) {
  ::plain = build;
  return true;
}

int main() {
  trace_pairings<float>("f32", bench::Type::F32, Path::Neon);
  trace_pairings<float16>("f16", bench::Type::F16, Path::Neon);
  trace_pairings<bfloat16>("bf16", bench::Type::BF16, Path::Neon);
  trace_pairings<bfloat16>("bf16 with its instructions", bench::Type::BF16, Path::NeonBf16);
}
