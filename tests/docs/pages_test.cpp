// The code of the README, the API page and the pages that have one block each.
#include <cstdio>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "scene.hpp"

using namespace test;

namespace {

// Rotates a batch of 3, and holds it to the reference's rotation under `wanted`.
template <class Rope>
void check_rope(const Rope& rope, const Config& wanted) {
  std::vector<float> values = Random(2).values<float>(3 * 2 * 2 * wanted.head_dim);
  const auto view = tokens_first(values, 3, 2, 2, wanted.head_dim);
  const Heads before = snapshot(view);
  rope.apply(view, starting_at(1000));
  check_heads(wanted, view, turned(wanted, before, counting_from(1000)));
}

Config with_base(Index head_dim, Index rotary_dim, RopeKind kind, double base) {
  Config config = config_of(head_dim, kind);
  config.rotary_dim = rotary_dim;
  config.base = base;
  return config;
}

}  // namespace

TEST_CASE("README: the quick start") {
#include "blocks/quick_start.inc"
  const Config llama = with_base(128, 128, RopeKind::SplitHalf, 500000);
  const Heads ones = [](Index /*batch*/, Index /*head*/, Index /*token*/) { return Exact(128, 1); };
  check_heads(llama, tokens_first(q, 16, 32, 128), turned(llama, ones, counting_from(100)));
  check_heads(llama, tokens_first(k, 16, 8, 128), turned(llama, ones, counting_from(100)));
}

TEST_CASE("API: the first call gives the numbers that it shows") {
#include "blocks/first_call.inc"
  const Config wanted = config_of(4, RopeKind::SplitHalf);
  CHECK(error_share(wanted, head.data(), rotated(wanted, {1, 2, 3, 4}, {1}), plain_bound) <= 1);
  const std::vector<double> shown{-1.9841, 1.9599, 2.4624, 4.0198};
  for (std::size_t i = 0; i < 4; ++i) CHECK(std::abs(head[i] - shown[i]) < 5e-5);
}

TEST_CASE_METHOD(Scene, "API: frequencies") {
#include "blocks/frequencies.inc"
  REQUIRE(static_cast<Index>(result.per_pair.size()) == rotary_dim / 2);
  for (Index j = 0; j < rotary_dim / 2; ++j) {
    const long double wanted = std::pow(500000.0L, -2.0L * j / rotary_dim) / 4;
    CHECK(std::abs(at(result.per_pair, j) / wanted - 1) < 1e-14L);
  }
}

TEST_CASE_METHOD(Scene, "API: fractional positions") {
  std::vector<float> values = random.values<float>(batch * 2 * heads * head_dim);
  const auto view = tokens_first(values, batch, 2, heads, head_dim);
  const Heads before = snapshot(view);
#include "blocks/computed.inc"
  check_heads(model, view, turned(model, before, [](Index /*batch*/, Index t) { return t == 0 ? -0.5L : 2.5L; }));
}

TEST_CASE_METHOD(Scene, "API: a prepared call does one head") {
  const Heads after = turned(model, old_q, listed);
#include "blocks/prepare.inc"
  check_heads(model, q_view,
              [&](Index b, Index h, Index t) { return (b == 0 && h == 1 && t == 0 ? after : old_q)(b, h, t); });
}

TEST_CASE_METHOD(Scene, "API: options") {
  positions[1] = -5;
  for (Index thread = 0; thread < threads; ++thread) {
#include "blocks/options.inc"
  }
  check_heads(model, q_view, turned(model, old_q, [&](Index b, Index t) { return -std::max(listed(b, t), 0.0L); }));
}

TEST_CASE_METHOD(Scene, "API: asking first") {
  for (const bool allowed : {false, true}) {
    positions.back() = allowed ? 4095 : 4096;
#include "blocks/check.inc"
    CHECK(status.ok() == allowed);
    check_heads(model, q_view, allowed ? turned(model, old_q, listed) : old_q);
  }
}

TEST_CASE_METHOD(Scene, "pairing: Llama in GGUF is interleaved") {
#include "blocks/pairing.inc"
  const Config wanted = with_base(head_dim, rotary_dim, RopeKind::Interleaved, 500000);
  check_rope(at_run_time, wanted);
  check_rope(at_compile_time, wanted);
}

TEST_CASE("models: reading config.json") {
#include "blocks/config_json.inc"
  check_rope(rope, with_base(128, 64, RopeKind::Interleaved, 500000));
  CHECK(softmax_factor == 1);
}

TEST_CASE("GGUF: reading through a lookup") {
  std::map<std::string, GgufValue> keys{{"general.architecture", std::string("llama")},
                                        {"llama.block_count", 2.0},
                                        {"llama.context_length", 4096.0},
                                        {"llama.embedding_length", 16.0},
                                        {"llama.attention.head_count", 2.0},
                                        {"llama.rope.dimension_count", 4.0},
                                        {"llama.rope.freq_base", 100.0}};
  std::map<std::string, GgufValue> tensors{{"rope_freqs.weight", std::vector<double>{1, 3}}};
  const auto read_key = [&](const char* name) { return keys[name]; };
  const auto read_f32_tensor = [&](const char* name) { return tensors[name]; };
#include "blocks/gguf.inc"
  // The second pair's frequency is 1 / 10 over its divisor of 3, as with a base of 900.
  check_rope(RotaryEmbedding<float>(config), with_base(8, 4, RopeKind::Interleaved, 900));
  CHECK(layers.size() == 2);
}

TEST_CASE("inspecting: the diagnosis is the one that the page shows") {
#include "blocks/diagnose.inc"
  const Config wanted = with_base(64, 64, RopeKind::Interleaved, 500000);
  check_heads(wanted, output,
              turned(wanted, snapshot(input), [&](Index /*batch*/, Index t) { return at(positions, t); }));
  std::ifstream file("../../docs/inspect.md");
  const std::string page(std::istreambuf_iterator<char>(file), {});
  CHECK_THAT(page, mentions("```text\n" + diagnosis.summary + "```"));
}
