// GGUF metadata from a map, and pairings. gguf_graphs_test.cpp covers each architecture, and gguf/ real files.
#include <cmath>
#include <numeric>
#include <rope.hpp>

#include "support/catch.hpp"
#include "tables.hpp"

using namespace ropekit;

namespace {

using Entries = std::map<std::string, GgufValue>;
using List = std::vector<double>;

// An eight-layer model with heads of 8. Names that end in .weight are tensors.
auto file(const std::string& architecture, Entries entries = {}) {
  entries.insert(
      {{"block_count", 8.0}, {"context_length", 4096.0}, {"embedding_length", 32.0}, {"attention.head_count", 4.0}});
  return [=](GgufEntry entry, const std::string& name) -> GgufValue {
    if (name == "general.architecture") return architecture;
    for (const auto& [key, value] : entries) {
      const bool is_tensor = key.contains(".weight");
      if (is_tensor == (entry == GgufEntry::Tensor) && name == (is_tensor ? key : architecture + "." + key))
        return value;
    }
    return {};
  };
}

Config read(const std::string& architecture, const Entries& entries = {}, const char* layer_type = "") {
  return config_from_gguf(file(architecture, entries), layer_type);
}

Entries yarn(Entries entries = {}) {
  entries.insert({{"rope.scaling.type", "yarn"},
                  {"rope.scaling.factor", 4.0},
                  {"rope.scaling.original_context_length", 4096.0},
                  {"attention.key_length", 128.0}});
  return entries;
}

std::string rotating(const std::string& architecture, const Entries& entries = {}) {
  std::string marks;
  for (const Layer& layer : layers_from_gguf(file(architecture, entries))) marks += layer.rotates ? '1' : '0';
  return marks;
}

}  // namespace

TEST_CASE("every GGUF architecture has llama.cpp's pairing") {
  auto rows = read_table("architectures_gguf.tsv");
  REQUIRE(rows.size() >= 150);
  for (auto& row : rows) {
    const std::string name = row["architecture"], type = row["rope_type"];
    INFO(name);
    if ((type == "none" && name != "gptj") || detail::listed(name, "bailingmoe3 bert dflash glm4 starcoder")) {
      CHECK_THROWS_AS(pairing_of(name, WeightFormat::Gguf), Error);
      continue;
    }
    const bool adjacent = (type == "norm" && name != "deepseek2-ocr") || name == "gptj";  // See the rows' notes.
    const RopeKind kind = pairing_of(name, WeightFormat::Gguf);
    CHECK(kind == (adjacent ? RopeKind::Interleaved : RopeKind::SplitHalf));
    if (row["pairing_vs_hf"] == "-") continue;
    for (const std::string& peer : split(row["hf_model_types"], ',')) {
      CHECK((pairing_of(peer, WeightFormat::Safetensors) == kind) == (row["pairing_vs_hf"] == "same"));
    }
  }
  CHECK(read("glm4").kind == RopeKind::Interleaved);
  CHECK(read("glm4", {{"rope.dimension_sections", List{2, 1, 1, 0}}}).kind == RopeKind::SplitHalf);
  CHECK(read("dflash").kind == RopeKind::SplitHalf);
  CHECK(read("dflash", {{"hyper_connection.count", 4.0}, {"rope.dimension_count", 4.0}}).kind == RopeKind::Interleaved);
  CHECK_THROWS_AS(pairing_of("novel", WeightFormat::Gguf), Error);
  CHECK_THROWS_AS(pairing_of("novel", WeightFormat::Safetensors), Error);
}

TEST_CASE("GGUF sizes, bases and linear scaling") {
  CHECK(read("llama").head_dim == 8);
  CHECK(read("llama", {{"attention.head_count", List{0, 2}}}).head_dim == 16);
  CHECK(read("phi2", {{"rope.dimension_count", 4.0}}).rotary_dim == 4);
  CHECK(read("llama", {{"rope.freq_base", 500.0}}).base == 500);
  CHECK(frequencies(read("llama", {{"rope.scale_linear", 4.0}})).per_pair[0] == 0.25);
  CHECK(read("llama", {{"rope.scaling.factor", 4.0}}).max_position == 16384);
  CHECK(frequencies(read("llama", {{"rope.scaling.factor", 4.0}, {"rope.scaling.type", "none"}})).per_pair[0] == 1);
  CHECK(
      frequencies(read("llama", {{"rope.scaling.factor", 4.0}, {"rope_freqs.weight", List{2, 1, 1, 1}}})).per_pair[0] ==
      0.125);
  CHECK(read("hunyuan_vl", {{"rope.scaling.alpha", 8.0}}).base == Approx(16e4));
  const Entries sections = {{"attention.key_length", 128.0}, {"rope.dimension_sections", List{24, 20, 20, 0}}};
  CHECK(read("qwen3vl", sections).axes.of_pair == interleaved_axes({24, 20, 20}).of_pair);
  CHECK(read("qwen2vl", sections).axes.of_pair == sectioned_axes({24, 20, 20}).of_pair);
}

TEST_CASE("each optional GGUF YaRN key changes the result") {
  const Frequencies plain = frequencies(read("qwen2", yarn()));
  const double usual = 1 + 0.1 * std::log(4.0);
  CHECK(plain.gain == Approx(usual));
  for (const Entries::value_type& entry : Entries{{"rope.scaling.yarn_beta_fast", 8.0},
                                                  {"rope.scaling.yarn_beta_slow", 4.0},
                                                  {"rope.scaling.yarn_truncate", 0.0},
                                                  {"rope.scaling.original_context_length", 512.0}}) {
    CHECK(frequencies(read("qwen2", yarn({entry}))).per_pair != plain.per_pair);
  }
  CHECK_FALSE(std::get<YarnScaling>(read("gpt-oss", yarn({})).scaling).truncate);
  CHECK(frequencies(read("qwen2", yarn({{"rope.scaling.attn_factor", 2.0}}))).gain == Approx(2 * usual));
  const Frequencies mistral = frequencies(read("mistral3", yarn({{"rope.scaling.yarn_log_multiplier", 1.0}})));
  CHECK((mistral.gain == 1 && mistral.softmax_factor == 1));
  const Entries latent = yarn({{"rope.scaling.yarn_log_multiplier", 0.1},
                               {"rope.dimension_count", 64.0},
                               {"attention.compress_ratios", List{0, 4}},
                               {"attention.compress_rope_freq_base", 500.0}});
  CHECK(frequencies(read("deepseek2", latent)).softmax_factor == Approx(usual * usual));
  CHECK(read("deepseek4", latent, "main").scaling.index() == 0);
  CHECK(read("deepseek4", latent, "compress").base == 500);
  CHECK(frequencies(read("deepseek4", latent, "compress")).gain == 1);
}

TEST_CASE("GGUF layers slide, rotate or neither") {
  const Entries hybrid = yarn({{"attention.sliding_window", 512.0}, {"rope.freq_base", 500.0}});
  CHECK(read("gemma3", hybrid, "sliding_attention").base == 1e4);
  CHECK(read("olmo2", hybrid, "sliding_attention").base == 500);
  CHECK(read("olmo2", hybrid, "sliding_attention").scaling.index() == 0);
  CHECK_THROWS_WITH(read("olmo2", hybrid), mentions("layer_type"));
  CHECK(std::holds_alternative<YarnScaling>(read("gpt-oss", hybrid).scaling));
  const Entries listed = {{"attention.sliding_window_pattern", List{1, 0}}, {"rope.freq_base_swa", 50.0}};
  CHECK(read("step35", listed, "full_attention").rotary_dim == 4);
  CHECK(read("step35", listed, "sliding_attention").base == 50);
  CHECK(read("mimo2", {{"rope.freq_base_swa", 50.0}}, "sliding_attention").base == 50);  // With no list of layers.
  for (const char* name : {"afmoe", "cohere2", "llama4", "smollm3"}) CHECK(rotating(name) == "11101110");
  CHECK(rotating("llama4", {{"attention.sliding_window", 0.0}}) == "11111111");
  CHECK(rotating("exaone4") == "11111111");
  CHECK(rotating("smallthinker", hybrid) == "01110111");
  CHECK(rotating("cohere2moe", {{"leading_dense_block_count", 1.0}}) == "11110111");
  CHECK(rotating("qwen3next") == "00010001");
  CHECK(rotating("lfm2", {{"block_count", 3.0}, {"attention.head_count_kv", List{0, 2, 0}}}) == "010");
  CHECK(rotating("granite_swa", {{"block_count", 2.0}, {"attention.rope_pattern", List{0, 1}}}) == "01");
}

TEST_CASE("GGUF metadata that cannot be followed is refused by name") {
  const struct {
    const char* architecture;
    Entries entries;
    const char* blamed;
  } faults[] = {
      {"novel", {}, "RopeKind"},
      {"mamba", {}, "does not use RoPE"},
      {"bert", {}, "absolute positions"},
      {"baichuan", {{"block_count", 40.0}}, "ALiBi"},
      {"granitehybrid", {{"rope.scaling.finetuned", 0.0}}, "finetuned"},
      {"llama", {{"context_length", {}}}, "llama.context_length is missing"},
      {"llama", {{"block_count", 1e300}}, "block_count"},
      {"llama", {{"rope.freq_base", "high"}}, "freq_base"},
      {"llama", {{"rope.scaling.type", "dynamic"}}, "dynamic"},
      {"llama", {{"rope.scaling.type", "yarn"}}, "factor is missing"},
      {"llama", {{"rope.scaling.type", "longrope"}}, "rope_factors_long.weight"},
      {"llama", {{"rope_freqs.weight", List{1, 0, 1, 1}}}, "rope_freqs.weight"},
      {"llama", {{"rope_freqs.weight", List(4096, 1)}}, "1 to 2048"},
      {"llama", yarn({{"rope.scaling.yarn_attn_factor", 0.8}}), "yarn_attn_factor"},
      {"llama", yarn({{"rope.scaling.yarn_ext_factor", 0.5}}), "yarn_ext_factor"},
      {"llama", yarn({{"rope.scaling.yarn_log_multiplier", 0.5}}), "yarn_log_multiplier"},
      {"llama", yarn({{"rope_freqs.weight", List(64, 2)}}), "beside a tensor of divisors"},
      {"llama", {{"nextn_predict_layers", 9.0}}, "nextn_predict_layers"},
      {"qwen35", {{"rope.section_order", "zyxt"}}, "section_order"},
      {"qwen2vl", {{"rope.dimension_sections", List{2, -1, 1, 0}}}, "dimension_sections"},
      {"sensenova_u1", {}, "three rotations"},
      {"gemma4-assistant", {}, "rope_freqs.weight"},
      {"gemma4", {}, "rope_freqs.weight"},
      {"qwen2vl", {}, "dimension_sections"},
      {"deepseek2", {}, "dimension_count"},
  };
  for (const auto& fault : faults) CHECK_THROWS_WITH(read(fault.architecture, fault.entries), mentions(fault.blamed));
  CHECK_THROWS_WITH(config_from_gguf(file("llama"), RopeKind::SplitHalf), mentions("stated pairing"));
}

TEST_CASE("blocks that predict further tokens count in no pattern") {
  const Entries extra = {{"block_count", 7.0}, {"nextn_predict_layers", 1.0}};
  CHECK(rotating("qwen3next", extra) == "0001001");
  CHECK(layers_from_gguf(file("gemma2", extra)).back().type == "full_attention");
  CHECK(rotating("cohere2moe", extra) == "0111011");
}

TEST_CASE("the records that no graph of llama.cpp checks") {
  CHECK(read("gptj").kind == RopeKind::Interleaved);
  CHECK(read("vllm-decision2").kind == RopeKind::SplitHalf);
  const Entries sections = {{"rope.dimension_sections", List{2, 1, 1, 0}}};
  CHECK(rotating("clef", sections) == "00010001");
  CHECK(read("clef", sections).axes.of_pair == interleaved_axes({2, 1, 1}).of_pair);
  for (const char* name : {"clip", "rwkv6qwen2"}) CHECK(rotating(name) == "00000000");
}

TEST_CASE("an unknown GGUF architecture is read only if it looks like a plain text decoder") {
  const Entries plain = yarn({{"rope.dimension_count", 64.0}, {"attention.sliding_window", 0.0}});
  for (const RopeKind kind : {RopeKind::Interleaved, RopeKind::SplitHalf}) {
    const Config config = config_from_gguf(file("novel", plain), kind);
    CHECK(config.kind == kind);
    CHECK(frequencies(config).per_pair == frequencies(read("qwen2", plain)).per_pair);
  }
  Entries signs = {{"attention.causal", 0.0},
                   {"attention.head_count", List{4, 0}},
                   {"attention.head_count_kv", List{4, 0}},
                   {"rope.section_order", "zyxt"}};
  for (const std::string& key :
       split("rope.dimension_sections rope.freq_base_spatial vision.block_count attention.sliding_window "
             "attention.sliding_window_pattern attention.rope_pattern attention.recurrent_layers "
             "attention.compress_ratios attention.key_length_swa full_attention_interval rope.freq_base_swa "
             "rope.dimension_count_swa ssm.conv_kernel ssm.state_size wkv.head_size kda.head_dim shortconv.l_cache "
             "attention.max_alibi_bias attention.relative_buckets_count attention.relative_length "
             "attention.kv_lora_rank attention.key_length_mla rope.scaling.alpha rope.scaling.yarn_log_multiplier",
             ' ')) {
    signs[key] = 2.0;
  }
  for (const auto& sign : signs) {
    CHECK_THROWS_WITH(config_from_gguf(file("novel", {sign}), RopeKind::SplitHalf), mentions(sign.first + " shows"));
  }
  CHECK_THROWS_WITH(config_from_gguf(file("novel", {{"attention.rope_pattern", List{0, 0}}}), RopeKind::SplitHalf),
                    mentions("attention.rope_pattern shows"));
}

TEST_CASE("converting the pairing moves whole rows of the rotated span") {
  const Index length = GENERATE(1, 3, 9000);  // The last is longer than one slice.
  for (const Index rotary : {2, 6, 8, 14}) {
    Config config{20, 1e4, 0, rotary, 3, RopeKind::SplitHalf};
    std::vector<std::int32_t> before(static_cast<std::size_t>(2 * 20 * length));
    std::iota(before.begin(), before.end(), 0);
    std::vector<std::int32_t> after = before, wanted = before;
    for (Index head = 0; head < 2; ++head) {
      const auto row = [&](Index i) { return (head * 20 + 3 + i) * length; };
      for (Index j = 0; j < rotary / 2; ++j) {
        std::copy_n(before.data() + row(j), length, wanted.data() + row(2 * j));
        std::copy_n(before.data() + row(j + rotary / 2), length, wanted.data() + row(2 * j + 1));
      }
    }
    convert_pairing(after.data(), 2, length, config, RopeKind::Interleaved);
    CHECK((after == wanted));
    config.kind = RopeKind::Interleaved;
    convert_pairing(after.data(), 2, length, config, RopeKind::Interleaved);
    CHECK((after == wanted));
    convert_pairing(after.data(), 2, length, config, RopeKind::SplitHalf);
    CHECK((after == before));
    CHECK_THROWS_AS(convert_pairing(after.data(), Index{1} << 60, length, config, RopeKind::SplitHalf), Error);
    CHECK_THROWS_AS(convert_pairing(after.data(), 2, length, config, RopeKind::Unset), Error);
  }
}

TEST_CASE("converting the pairing keeps attention scores") {
  Config config{12, 100, 64, 8, 2, RopeKind::SplitHalf};
  std::vector<double> weights(2 * 12 * 3);  // A Q head, then a K head, over inputs of 3.
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = std::sin(static_cast<double>(i * i));
  const auto score = [&] {
    double heads[24];
    const double input[] = {0.5, -1, 2};
    for (std::size_t i = 0; i < 24; ++i) heads[i] = std::inner_product(input, input + 3, &weights[3 * i], 0.0);
    RotaryEmbedding<double>(config).apply(tokens_first(heads, 2, 1, 12), std::vector<int>{41, 7});
    return std::inner_product(heads, heads + 12, heads + 12, 0.0);
  };
  const double wanted = score();
  convert_pairing(weights.data(), 2, 3, config, RopeKind::Interleaved);
  CHECK(std::abs(score() - wanted) > 0.1);
  config.kind = RopeKind::Interleaved;
  CHECK(std::abs(score() - wanted) < 1e-12);
}
