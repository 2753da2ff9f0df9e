// Runs each kind of call on a painted fiber, and prints the most stack that it used on any path and head width.
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <rope.hpp>
#include <string>

#include "scalings.hpp"

namespace {

using namespace ropekit;

constexpr Index heads = 3, seq = 40;
std::map<std::string, std::ptrdiff_t> most_bytes;

void measure(const std::string& what, const std::function<void()>& work) {
  constexpr char paint = 0x5a;
  static const std::function<void()>* running;
  running = &work;
  std::vector<char> stack(64 << 10, paint);
  ucontext_t caller, fiber;
  getcontext(&fiber);
  fiber.uc_stack = {stack.data(), 0, stack.size()};
  fiber.uc_link = &caller;
  makecontext(&fiber, [] { (*running)(); }, 0);
  swapcontext(&caller, &fiber);
  const auto deepest = std::find_if(stack.begin(), stack.end(), [](char byte) { return byte != paint; });
  most_bytes[what] = std::max(most_bytes[what], stack.end() - deepest);
}

template <class T>
struct Tensor {
  std::vector<T> values;
  View<T> view;

  explicit Tensor(Index width)
      : values(static_cast<std::size_t>(heads * seq * width) / (std::is_same_v<T, q8_0> ? 32 : 1)),
        view(tokens_first(values, seq, heads, width)) {}
};

// 16 MiB of floats, which are written past the caches through one more stage. With heads first they start within a
// cache line, so that the loop holds the end of each head.
template <class Real>
auto large_copy(bool to_heads_first) {
  constexpr Index wide = 205, elements = wide * seq * 512;
  static std::vector<Real> large(2 * elements + 32);
  Real* to = large.data() + elements;
  if (reinterpret_cast<std::uintptr_t>(to) % 64 == 0) to += std::is_same_v<Real, float> ? 4 : 2;  // 16 bytes.
  return fused(tokens_first(large.data(), seq, wide, 512),
               into(to_heads_first ? heads_first(to, wide, seq, 512) : tokens_first(to, seq, wide, 512)), Scale{2});
}

// The calls that every rope has. `Packed` is the format that takes the most steps to read and write.
template <class Real, class Packed, class Rope, class Positions>
void measure_calls(const std::string& name, const Rope& rope, Index width, const Positions& positions) {
  const Tensor<Real> q(width), k(width);
  const Tensor<Packed> cache(width);
  const std::vector<float> weights(static_cast<std::size_t>(width), 1), all_weights(heads * weights.size(), 1);
  const std::vector<int> slots(seq);
  const Extents extents{1, heads, seq, width};
  const auto clear = [&](Index, Index, Index, Real* values) { std::fill_n(values, width, Real{0}); };

  measure(name + ", in place", [&] { rope.apply(q.view, starting_at(0)); });
  measure(name + ", in place, with a list", [&] { rope.apply(q.view, slots); });
  measure(name + ", Q and K with every option", [&] {
    rope.apply_qk(fused(q.view, GemmaRmsNorm{weights}, Scale{2}),
                  fused(k.view, into(cache.view), RmsNormAcrossHeads{all_weights}, Scale{2}, to_slots(slots)),
                  positions, Direction::Transpose, SkipNegative{}, Part{0, 2});
  });
  for (const auto& large : {large_copy<Real>(false), large_copy<Real>(true)}) {
    measure(name + ", a large copy, with a list",
            [&] { rope.apply_qk(fused(cache.view, GemmaRmsNorm{weights}), large, slots); });
    measure(name + ", a large copy that counts up",
            [&] { rope.apply_qk(fused(cache.view, GemmaRmsNorm{weights}), large, starting_at(0)); });
  }
  measure(name + ", loaded_by and stored_by",
          [&] { rope.apply(loaded_by(extents, clear), into(stored_by(extents, clear)), positions, RmsNorm{weights}); });
  measure(name + ", prepared",
          [&] { rope.prepare(k.view, into(cache.view), positions, RmsNorm{weights}, to_slots(slots))(0, 1, 1); });
}

template <class Real, class Packed, class Rope>
void measure_rotation(const std::string& name, const Config& config) {
  measure(name + ", making one", [&] { (void)Rope(config).path(); });
  const Rope rope(config);
  const ComputedRope<Real, RopeKind::SplitHalf> before(config);
  const Tensor<Packed> cache(config.head_dim);
  const std::vector<int> ids(static_cast<std::size_t>(config.axes.count * seq), 4000);
  const auto positions = per_axis(ids.data(), config.axes.count, seq);
  const std::vector<float> weights(static_cast<std::size_t>(config.head_dim), 1);
  std::vector<Real> rows(static_cast<std::size_t>(2 * seq * config.head_dim));

  measure_calls<Real, Packed>(name, rope, config.head_dim, positions);
  measure(name + ", shift", [&] { rope.shift(cache.view, positions); });
  measure(name + ", converted_from",
          [&] { rope.apply(cache.view, converted_from(before, positions, positions), RmsNorm{weights}); });
  for (const auto& large : {large_copy<Real>(false), large_copy<Real>(true)}) {
    measure(name + ", a large copy", [&] {
      rope.apply_qk(fused(cache.view, GemmaRmsNorm{weights}), large, converted_from(before, positions, positions));
    });
    measure(name + ", a large copy that counts up", [&] {
      rope.apply_qk(fused(cache.view, GemmaRmsNorm{weights}), large,
                    converted_from(before, starting_at(0), starting_at(1)));
    });
  }
  measure(name + ", write_rows", [&] {
    rope.write_rows(full_rows(rows.data(), rows.data() + rows.size() / 2, seq, config.head_dim), positions);
  });
}

template <class Real, class Packed, class Stored>
void measure_ropes(const std::string& type, Config config) {
  using Embedding = RotaryEmbedding<Real, RopeKind::SplitHalf>;
  using Computed = ComputedRope<Real, RopeKind::SplitHalf>;
  using Table = TableRope<Stored, RopeKind::SplitHalf>;
  const Index width = config.head_dim, pairs = *config.rotary_dim / 2;

  const std::vector<Stored> table(static_cast<std::size_t>(2 * seq * width));
  const auto rows = cos_sin_pairs(table.data(), seq, pairs);
  measure(type + " TableRope, making one", [&] { (void)Table(config, rows).path(); });
  for (const Table& rope :
       {Table(config, rows), Table(config, full_rows(table.data(), table.data() + seq * width, seq, width))}) {
    measure_calls<Real, Packed>(type + " TableRope", rope, width, std::vector<int>(seq));
  }

  for (const auto& scaling : every_scaling(pairs)) {
    Config scaled = config;
    scaled.scaling = scaling.second;
    measure(type + " RotaryEmbedding, making one", [&] { (void)Embedding(scaled).path(); });
    measure(type + " ComputedRope, making one", [&] { (void)Computed(scaled).path(); });
  }

  for (const Axes& axes : {Axes{}, sectioned_axes({pairs - 2, 1, 1})}) {
    config.axes = axes;
    measure_rotation<Real, Packed, Embedding>(type + " RotaryEmbedding", config);
    measure_rotation<Real, Packed, Computed>(type + " ComputedRope", config);
  }

  const Tensor<Real> from(width), to(width);
  const std::vector<std::int32_t> ids(4 * seq, 4000);
  for (const GgmlRope::Mode mode : {GgmlRope::normal, GgmlRope::imrope}) {
    const GgmlRope yarn{static_cast<int>(2 * pairs), mode, 4096, 10000, 0.25F, 1, 1, 32, 1, {1, 1, 1, 0}};
    measure(type + " apply_ggml", [&] {
      apply_ggml(yarn, from.view, into(to.view), position_list(ids.data(), mode == GgmlRope::normal ? seq : 4 * seq));
    });
  }
}

}  // namespace

int main() {
  for (const Path path : supported_paths()) {
    for (const Index rotary_dim : {6, 128, 510, 512}) {
      Config config;
      config.head_dim = 512;
      config.rotary_dim = rotary_dim;
      config.max_position = 5000;
      config.sequence_length = 5000;
      config.path = path;
      measure_ropes<float, q8_0, float16>("float", config);
      measure_ropes<double, double, double>("double", config);
    }
  }
  bool fits = true;
  for (const auto& [what, bytes] : most_bytes) {
    std::printf("%6td %s\n", bytes, what.c_str());
    fits = fits && bytes < 16 << 10;
  }
  return fits ? 0 : 1;
}
