// Caches that the caller loads and stores. tests/kernel/ggml does the same with ggml's own q4_0.
#include <bitset>
#include <numeric>

#include "support/caches.hpp"

using namespace test;

namespace {

using Rope = RotaryEmbedding<float>;

// Four bits for each element, after a float scale. It stands in for ggml's q4_0 where ggml is not installed.
void to_nibbles(const float* values, void* blocks, std::int64_t count) {
  for (auto* out = static_cast<unsigned char*>(blocks); count > 0; count -= 32, values += 32, out += 20) {
    float scale = 1e-20F;
    for (int i = 0; i < 32; ++i) scale = std::max(scale, std::abs(values[i]) / 7);
    std::memcpy(out, &scale, 4);
    const auto code = [&](int i) { return std::lround(values[i] / scale) + 8; };
    for (int i = 0; i < 16; ++i) out[4 + i] = static_cast<unsigned char>(code(i) + 16 * code(i + 16));
  }
}
void from_nibbles(const void* blocks, float* values, std::int64_t count) {
  for (const auto* in = static_cast<const unsigned char*>(blocks); count > 0; count -= 32, values += 32, in += 20) {
    float scale = 0;
    std::memcpy(&scale, in, 4);
    for (int i = 0; i < 32; ++i) values[i] = scale * static_cast<float>((in[4 + i % 16] >> (i / 16 * 4) & 15) - 8);
  }
}

}  // namespace

TEST_CASE("a four-bit cache is written and shifted by the caller's code, with or without a Hadamard transform") {
  check_block_cache({20, to_nibbles, from_nibbles, GENERATE(1, 32)});
}

TEST_CASE("a prepared call keeps one copy of the caller's function, and allocates nothing for a head") {
  const Rope rope(config_of(64, RopeKind::SplitHalf));
  Floats x(192, 1), seen;
  seen.reserve(3);
  const auto store = [&seen, weight = Floats{2}](Index, Index, Index, float* values) {
    seen.push_back(weight[0] * values[0]);
  };
  const auto rotate = rope.prepare(tokens_first(x, 1, 3, 64), into(stored_by({1, 3, 1, 64}, store)), starting_at(0));
  const long before = allocations();
  for (Index head = 0; head < 3; ++head) rotate(0, head, 0);
  const long made = allocations() - before;
  CHECK(made == 0);
  CHECK(seen == Floats{2, 2, 2});
}

TEST_CASE("the tests' Hadamard transform is Sylvester's matrix, as llama.cpp's is") {
  for (std::size_t column = 0; column < 64; ++column) {
    Floats values(64), wanted;
    values[column] = 8;
    hadamard(values.data(), 64, 64);
    for (std::size_t row = 0; row < 64; ++row) wanted.push_back(std::bitset<6>(row & column).count() % 2 == 0 ? 1 : -1);
    CHECK(values == wanted);
  }
}

TEST_CASE("keys go to vLLM's [head_dim, block] cache in the call that turns Q, and can be read from there") {
  for_each_trial<CacheTrial>(16, [](Random& random, CacheTrial& trial) {
    // Positions that count up make long runs, which must be cut where their slots leave a block.
    if (random.between(0, 3) > 0) std::iota(trial.positions.begin(), trial.positions.end(), 0);
    const Shape& pages = trial.pages;
    const Rope rope(trial.config);
    const Floats keys = random.values<float>(trial.shape.elements());
    Floats q = keys, cache(static_cast<std::size_t>(pages.elements())), back = cache;
    const auto at = [&](Index block, Index head, Index token, Index i) -> float& {
      return cache[static_cast<std::size_t>(((block * pages.heads + head) * pages.head_dim + i) * pages.seq + token)];
    };
    const auto store = stored_by(extents_of(pages), [&](Index b, Index h, Index t, const float* values) {
      for (Index i = 0; i < pages.head_dim; ++i) at(b, h, t, i) = values[i];
    });
    const auto load = loaded_by(extents_of(pages), [&](Index b, Index h, Index t, float* values) {
      for (Index i = 0; i < pages.head_dim; ++i) values[i] = at(b, h, t, i);
    });
    trial.in_parts([&](Part part) {
      rope.apply_qk(fused(view_of(q, trial.shape), trial.scale),
                    fused(view_of(keys, trial.shape), into(store), trial.scale, to_slots(trial.slots)), trial.positions,
                    SkipNegative{}, part);
    });
    CHECK(same_bits(q, trial.turned(keys)));
    Floats wanted = trial.paged(q, back);
    rope.shift(view_of(wanted, pages), -3);
    trial.in_parts([&](Part part) { rope.shift(load, into(view_of(back, pages)), -3, part); });
    CHECK(back == wanted);
  });
}

TEST_CASE("under a norm across heads, each head is stored once and never loaded afterwards") {
  for_each_trial<CacheTrial>(12, [](Random& random, const CacheTrial& trial) {
    const Shape& shape = trial.shape;
    const Rope rope(trial.config);
    const RmsNormAcrossHeads norm{trial.weights_across};
    Floats x = random.values<float>(shape.elements());
    const Floats wanted = trial.turned(x, norm);
    std::vector<int> loads(static_cast<std::size_t>(shape.tokens() * shape.heads)), stores = loads;
    int late_loads = 0;
    const auto load = loaded_by(extents_of(shape), [&](Index b, Index h, Index t, float* values) {
      const Index head = head_number(shape, b, h, t);
      ++loads[static_cast<std::size_t>(head)];
      late_loads += stores[static_cast<std::size_t>(head)];
      std::copy_n(x.data() + head * shape.head_dim, shape.head_dim, values);
    });
    const auto store = stored_by(extents_of(shape), [&](Index b, Index h, Index t, float* values) {
      const Index head = head_number(shape, b, h, t);
      ++stores[static_cast<std::size_t>(head)];
      std::copy_n(values, shape.head_dim, x.data() + head * shape.head_dim);
      std::fill_n(values, shape.head_dim, 1e30F);
    });
    trial.in_parts(
        [&](Part part) { rope.apply(load, into(store), trial.positions, SkipNegative{}, trial.scale, part, norm); });
    CHECK(same_bits(x, wanted));
    CHECK(late_loads == 0);
    CHECK(*std::max_element(loads.begin(), loads.end()) <= 2);
    CHECK(stores == std::vector<int>(stores.size(), 1));
  });
}

TEST_CASE("a double rope loads doubles, in heads of any width, and a refused call loads nothing") {
  const Index width = GENERATE(Index{6}, Index{514}, max_head_dim);
  const RotaryEmbedding<double> rope(config_of(width, RopeKind::SplitHalf, 8));
  auto wanted = Random(1).values<double>(6 * width), got = wanted;
  int loads = 0;
  const auto run = [&](const Extents& extents, Index first) {
    const auto load = [&](Index /*batch*/, Index head, Index token, double* values) {
      ++loads;
      std::copy_n(wanted.data() + (token * 3 + head) * width, width, values);
    };
    rope.apply(loaded_by(extents, load), into(tokens_first(got, 2, 3, width)), starting_at(first));
  };
  CHECK_THROWS_WITH(run({1, 3, 2, width}, 7), mentions("position of token 1 is 8"));
  CHECK_THROWS_WITH(run({1, 2, 3, width}, 0), mentions("its destination has"));
  CHECK_THROWS_WITH(run({1, 3, 2, width - 2}, 0), mentions("head_dim"));
  CHECK_THROWS_WITH(run({1, -3, 2, width}, 0), mentions("negative"));
  CHECK_THROWS_WITH(run({INT64_MAX, 3, 2, width}, 0), mentions("at most"));
  run({1, 3, 2, width}, 5);
  CHECK(loads == 6);
  rope.apply(tokens_first(wanted, 2, 3, width), starting_at(5));
  CHECK(same_bits(got, wanted));
}
