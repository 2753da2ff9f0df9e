// A hostile host program: its macros, its names, and whatever compiler and flags `run` builds it with. It uses no
// test framework, so that it builds for every target and without exceptions.
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <random>
#include <string>
#if __has_include(<version>)
#include <version>
#endif
#ifdef __cpp_lib_span
#include <span>
#endif
#ifdef __cpp_lib_mdspan
#include <mdspan>
#endif
#if __has_include(<ext/rope>) && defined(__GLIBCXX__) && defined(__cpp_exceptions) && !defined(__CUDACC__)
#include <ext/rope>
using namespace __gnu_cxx;
#else
void rope(float* /*head*/) {}
#endif
#include <algorithm>
#include <array>
#include <cmath>

// As Windows, X11, Qt and Unreal have them.
#define min(a, b) windows_min
#define max(a, b) windows_max
#define near
#define far
#define small char
#define ERROR 0
#define None 0L
#define Status int
#define slots
#define check(condition) 0
#include <rope.hpp>
#ifdef _WINDOWS_
#error "rope.hpp must not include windows.h"
#endif
#undef check
#undef min
#undef max

#include "../support/reference.hpp"

namespace {

using namespace test;

int failures = 0;

void expect(bool held, const char* what, Path path) {
  if (held) return;
  std::printf("failed on %s: %s\n", name(path), what);
  ++failures;
}

// The flags under test compile the reference too, so a few values come from outside it.
void check_known_values(Path path) {
  std::vector<float> head(128);
  head[0] = head[1] = 1;
  auto other = head;
  const RotaryEmbedding<float, RopeKind::SplitHalf> embedding(config_of(128, RopeKind::SplitHalf, 1 << 25, path));
  embedding.apply(heads_first(head, 1, 1, 128), starting_at(16777217));
  embedding.apply(heads_first(other, 1, 1, 128), starting_at(1048575));
  expect(std::abs(head[0] - 0.994384) < 1e-6 && std::abs(other[1] - 0.121168) < 1e-6, "large positions", path);
}

template <class T, RopeKind Kind, bool EveryOperation = false>
void check_bound(Path path) {
  Random random(1);
  for (const Index width : {6, 142}) {
    const Config config = config_of(width, Kind, width == 6 ? (1 << 27) + 1 : 5000, path);
    const RotaryEmbedding<T, Kind> embedding(config);
    const auto positions = random.positions(40, 0, config.max_position - 1);
    const auto input = random.values<T>(40 * width);
    const auto check = [&](const std::vector<T>& output, bool normed, const char* what) {
      for (std::size_t t = 0; t < 40; ++t) {
        const std::size_t first = t * static_cast<std::size_t>(width);
        const auto at = static_cast<long double>(positions[t]);
        Exact head = widen(&input[first], width);
        long double squares = 0;
        for (const long double x : head) squares += x * x;
        for (long double& x : head) x /= normed ? std::sqrt(squares / static_cast<long double>(width)) : 1;
        expect(
            error_share(config, &output[first], rotated(config, head, {at}), (normed ? 2.5L : 1) * bound<T>(at)) <= 1,
            what, path);
      }
    };
    auto x = input;
    embedding.apply(heads_first(x, 1, 40, width), positions);
    check(x, false, "the bound");
    if constexpr (EveryOperation) {
      x = input;
      ComputedRope<T, Kind>(config, {embedding.frequencies().per_pair.data(), width / 2})
          .apply(heads_first(x, 1, 40, width), positions);
      check(x, false, "computed rows");
      const std::vector<float> ones(static_cast<std::size_t>(width), 1);
      embedding.apply(heads_first(input, 1, 40, width), into(heads_first(x, 1, 40, width)), positions,
                      RmsNorm{ones, 0});
      check(x, true, "a fused norm");
    }
  }
}

// One head each, through the float loops that are compiled already.
void check_packed_formats(Path path) {
  const Config config = config_of(64, RopeKind::SplitHalf, 5000, path);
  const RotaryEmbedding<float, RopeKind::SplitHalf> embedding(config);
  auto x = Random(2).values<float>(64);
  const Exact exact = rotated(config, widen(x.data(), 64), {4000});
  const auto view = heads_first(x, 1, 1, 64);
  std::vector<q8_0> blocks(2);
  std::vector<float8_e4m3> bytes(64);
  embedding.apply(view, into(heads_first(blocks, 1, 1, 64)), starting_at(4000));
  embedding.apply(view, into(heads_first(bytes, 1, 1, 64)), starting_at(4000));
  for (std::size_t i = 0; i < 64; ++i) {
    // Half a step, and what rounding the scale to 11 bits does to 127 steps.
    const q8_0& block = blocks[i / 32];
    const long double step = widen(block.scale);
    expect(std::abs(step * block.values[i % 32] - exact[i]) <= step * (0.5L + 127.0L / 2048), "q8_0", path);
    expect(std::abs(widen(bytes[i]) - exact[i]) <= std::max(std::abs(exact[i]) / 16, 0x1p-10L), "fp8", path);
  }
  const std::int32_t position = 4000;
  apply_ggml({64, GgmlRope::neox}, view, into(view), position_list(&position, 1));
  expect(error_share(config, x.data(), exact, bound<float>(position)) <= 1, "apply_ggml", path);
}

// The rope is made and called under the mode. WebAssembly has only the default one.
template <class Rope>
void check_directed_rounding([[maybe_unused]] Path path) {
#ifdef FE_UPWARD
  const Config config = config_of(142, RopeKind::SplitHalf, 1 << 20, path);
  Random random(3);
  const auto positions = random.positions(40, 0, config.max_position - 1);
  const auto input = random.values<float>(40 * 142);
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    auto x = input;
    std::fesetround(mode);
    Rope(config).apply(heads_first(x, 1, 40, 142), positions);
    std::fesetround(FE_TONEAREST);
    for (std::size_t t = 0; t < 40; ++t) {
      const Exact exact = rotated(config, widen(&input[t * 142], 142), {static_cast<long double>(positions[t])});
      expect(error_share(config, &x[t * 142], exact, bound<float>(0)) <= 1, "directed rounding", path);
    }
  }
#endif
}

void check_refusals(Path path) {
  using Embedding = RotaryEmbedding<float, RopeKind::SplitHalf>;
  const Config good = config_of(4, RopeKind::SplitHalf, 8, path);
  const Embedding embedding(good);
  std::vector<float> x(4);
  const auto view = heads_first(x, 1, 1, 4);
  for (const volatile std::uint64_t bits : {0x7ff8000000000000ULL, 0x7ff0000000000000ULL}) {
    const std::uint64_t plain = bits;
    const auto bad = detail::bit_cast<double>(plain);
    Config base = good, factor = good;
    base.base = bad;
    factor.scaling = LinearScaling{bad};
    expect(!Embedding::check_config(base) && !Embedding::check_config(factor), "a config that is not finite", path);
    expect(!embedding.check(view, starting_at(0), Scale{bad}), "a scale that is not finite", path);
    const ComputedRope<float, RopeKind::SplitHalf> computed(good, {embedding.frequencies().per_pair.data(), 2});
    expect(!computed.check(view, position_list(&bad, 1)), "a position that is not finite", path);
  }
  expect(embedding.check(view, starting_at(7)) && !embedding.check(view, starting_at(8)), "the position range", path);
#ifdef __cpp_lib_span
  expect(heads_first(std::span(x), 1, 1, 4).data == x.data(), "std::span", path);
#endif
#ifdef __cpp_lib_mdspan
  expect(tokens_first(std::mdspan(x.data(), 2, 1, 2)).seq_stride == 2, "std::mdspan", path);
#endif
}

}  // namespace

// With a head size and max_position, makes only that embedding.
int main(int argc, char** argv) {
  if (argc == 3) {
    const Config config = config_of(std::stoll(argv[1]), RopeKind::SplitHalf, std::stoll(argv[2]));
    return RotaryEmbedding<float, RopeKind::SplitHalf>(config).table_bytes() > 0 ? 0 : 1;
  }
  for (const Path path : supported_paths()) {
    check_known_values(path);
    check_bound<float, RopeKind::SplitHalf, true>(path);
    check_bound<bfloat16, RopeKind::Interleaved>(path);
    check_bound<float16, RopeKind::SplitHalf>(path);
    check_bound<double, RopeKind::Interleaved>(path);
    check_packed_formats(path);
    check_directed_rounding<RotaryEmbedding<float, RopeKind::SplitHalf>>(path);
    check_directed_rounding<ComputedRope<float, RopeKind::SplitHalf>>(path);
    check_refusals(path);
  }
  std::printf("%s\n", name(best_path()));
  return failures == 0 ? 0 : 1;
}
