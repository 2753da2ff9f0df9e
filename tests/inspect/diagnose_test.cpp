#include <array>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <rope.hpp>

#include "support/catch.hpp"

using namespace ropekit;
using inspect::Diagnosis;

namespace {

enum class Format { F32, F16, Bf16 };

float rounded(float value, Format format) {
  if (format == Format::F32) return value;
  return format == Format::F16 ? static_cast<float>(float16(value)) : static_cast<float>(bfloat16(value));
}

// Stands for another engine at its least exact: float angles, and every step rounded to the format.
struct Sample {
  Index heads, head_dim;
  std::vector<Index> positions;
  std::vector<float> before, after;

  Sample(const Config& config, std::vector<Index> at, Format format, Index head_count = 4, unsigned seed = 1,
         unsigned percent_zero = 0)
      : heads(head_count), head_dim(config.head_dim), positions(std::move(at)) {
    std::mt19937 random(seed);
    const auto round = [&](float value) { return rounded(value, format); };
    before.resize(positions.size() * static_cast<std::size_t>(heads * head_dim));
    for (float& value : before) value = round(static_cast<float>(random() % 400001) * 1e-5F - 2);
    for (float& value : before) value = random() % 100 < percent_zero ? 0 : value;
    after = before;
    const Frequencies truth = frequencies(config);
    const auto gain = static_cast<float>(truth.gain);
    for (std::size_t j = 0; j < truth.per_pair.size(); ++j) {
      const auto [x, y] = inspect::pair_elements(config, static_cast<Index>(j));
      for (Index row = 0; row < heads * static_cast<Index>(positions.size()); ++row) {
        const auto position = static_cast<float>(positions[static_cast<std::size_t>(row / heads)]);
        const float angle = position * static_cast<float>(truth.per_pair[j]);
        const float cos = round(gain * std::cos(angle)), sin = round(gain * std::sin(angle));
        float* head = after.data() + row * head_dim;
        const float a = head[x], b = head[y];
        head[x] = round(round(a * cos) - round(b * sin));
        head[y] = round(round(b * cos) + round(a * sin));
      }
    }
  }

  View<const float> view(const std::vector<float>& values) const {
    return tokens_first(values, static_cast<Index>(positions.size()), heads, head_dim);
  }
  Diagnosis against(const Config& config) const {
    return inspect::diagnose(view(before), view(after), positions, config);
  }
};

Config plain(Index head_dim, RopeKind kind, double base = 10000) {
  Config config;
  config.head_dim = head_dim;
  config.kind = kind;
  config.base = base;
  config.max_position = 4096;
  return config;
}

std::string fields(const Diagnosis& found) {
  std::string all;
  for (const auto& difference : found.differences) all += (all.empty() ? "" : " ") + std::string(difference.field);
  return all;
}

bool is_exactly(const std::optional<inspect::Range<Index>>& range, Index value) {
  return range && range->low == value && range->high == value;
}

// Whatever is named must be true, and the true config must raise no difference.
void check_nothing_wrong(const Diagnosis& found, const Config& truth) {
  const Frequencies real = frequencies(truth);
  CHECK(found.differences.empty());
  CHECK(found.kind.value_or(truth.kind) == truth.kind);
  CHECK(found.reversed.value_or(real.per_pair[0] < 0) == (real.per_pair[0] < 0));
  CHECK((!found.gain || found.gain->contains(real.gain)));
  CHECK((!found.rotary_dim || found.rotary_dim->contains(truth.rotary_dim.value_or(truth.head_dim))));
  CHECK((!found.rotary_offset || found.rotary_offset->contains(truth.rotary_offset)));
  CHECK((!found.base || found.base->contains(truth.base)));
  REQUIRE(found.frequencies.size() <= real.per_pair.size());
  int outside = 0;
  for (std::size_t j = 0; j < found.frequencies.size(); ++j)
    outside += !found.frequencies[j].contains(real.per_pair[j]);
  CHECK(outside == 0);
}

const std::vector<Index> spread{0, 1, 2, 3, 5, 17, 90, 400, 1500, 4000, 9000, 30000};

}  // namespace

TEST_CASE("each single fault is named, and nothing else") {
  const Format format = GENERATE(Format::F32, Format::Bf16);
  const RopeKind kind = GENERATE(RopeKind::SplitHalf, RopeKind::Interleaved);
  const Config expected = plain(64, kind);
  const auto with = [&](const auto& fault) {
    Config used = expected;
    fault(used);
    return fields(Sample(used, spread, format).against(expected));
  };
  CHECK(with([](Config&) {}).empty());
  CHECK(with([&](Config& c) { c.kind = kind == RopeKind::SplitHalf ? RopeKind::Interleaved : RopeKind::SplitHalf; }) ==
        "kind");
  CHECK(with([](Config& c) { c.rotary_dim = 32; }) == "span");
  CHECK(with([](Config& c) { c.rotary_dim = 32, c.rotary_offset = 32; }) == "span");
  CHECK(with([](Config& c) { c.reversed = true; }) == "reversed");
  CHECK(with([](Config& c) { c.base = 500000; }) == "base");
  CHECK(with([](Config& c) { c.gain = 1.1; }) == "gain");
  CHECK(with([](Config& c) { c.scaling = LinearScaling{4}; }) == "frequencies");
  CHECK(with([](Config& c) { c.scaling = Llama3Scaling{8, 8192}; }) == "frequencies");
}

TEST_CASE("bf16 views give every finding") {
  Config config = plain(96, RopeKind::SplitHalf, 500000);
  config.rotary_dim = 64;
  config.rotary_offset = 32;
  const Sample sample(config, spread, Format::Bf16);
  std::vector<bfloat16> before, after;
  for (const float value : sample.before) before.emplace_back(value);
  for (const float value : sample.after) after.emplace_back(value);
  const Diagnosis found = inspect::diagnose(tokens_first(before, 12, 4, 96), tokens_first(after, 12, 4, 96), spread);
  INFO(found.summary);
  check_nothing_wrong(found, config);
  CHECK((found.kind && found.reversed && found.gain));
  CHECK((is_exactly(found.rotary_dim, 64) && is_exactly(found.rotary_offset, 32)));
  REQUIRE(found.base);
  CHECK(found.base->high < 1.001 * found.base->low);
}

TEST_CASE("large positions that alias still give the base") {
  const Config config = plain(128, RopeKind::SplitHalf, 500000);
  const auto at = GENERATE(std::vector<Index>{30011}, std::vector<Index>{100000, 100001, 100002, 100003});
  const Diagnosis found = Sample(config, at, Format::Bf16).against(config);
  INFO(found.summary);
  check_nothing_wrong(found, config);
  CHECK((found.base && found.reversed));
}

TEST_CASE("data that cannot tell says so") {
  Config config = plain(64, RopeKind::Interleaved);
  SECTION("position 0") {
    const Diagnosis found = Sample(config, {0}, Format::F32).against(plain(64, RopeKind::SplitHalf));
    CHECK(!(found.kind || found.rotary_dim || found.reversed || found.base || found.gain));
    CHECK(found.differences.empty());
    CHECK_THAT(found.summary, mentions("pairing: cannot tell") && mentions("Nothing moved"));
  }
  SECTION("position 0 shows a gain and its span, but no pairing") {
    config.gain = 1.25;
    config.rotary_dim = 16;
    const Diagnosis found = Sample(config, {0}, Format::F32).against(config);
    check_nothing_wrong(found, config);
    CHECK((!found.kind && !found.base && found.gain && is_exactly(found.rotary_dim, 16)));
  }
  SECTION("slow interleaved pairs look like the end of the span") {
    config.base = 1e6;
    const Diagnosis found = Sample(config, {0, 1, 2, 3}, Format::Bf16).against(config);
    CHECK((found.kind && found.decay && !found.base));
    CHECK_THAT(found.summary, mentions("If rotary_dim is 64"));
  }
  SECTION("frequencies that start again, as an image's do, have no one base") {
    std::vector<double> per_pair;
    per_pair.reserve(32);
    for (int j = 0; j < 32; ++j) per_pair.push_back(std::pow(1e4, -(j % 16) / 16.0));
    config.scaling = CustomFrequencies{per_pair};
    const Diagnosis found = Sample(config, spread, Format::F32).against(config);
    CHECK((found.kind && found.frequencies.size() == 32 && !found.base));
  }
  SECTION("positions that are off by one") {
    Sample sample(config, spread, Format::F32);
    for (Index& position : sample.positions) ++position;
    const Diagnosis found = sample.against(config);
    CHECK((found.kind == config.kind && !found.base && fields(found) == "data"));
    CHECK_THAT(found.summary, mentions("not proportional to the positions"));
  }
  SECTION("unrelated heads") {
    Sample sample(config, spread, Format::Bf16);
    sample.after = Sample(config, spread, Format::Bf16, 4, 2).after;
    CHECK(!sample.against(config).kind);
    CHECK_THAT(sample.against(config).summary, mentions("something other than RoPE"));
  }
  SECTION("RoPE was left out") {
    Sample sample(config, spread, Format::F32);
    sample.after = sample.before;
    CHECK(fields(sample.against(config)) == "data");
  }
}

TEST_CASE("nothing wrong is named for random rotations") {
  const char* wanted = std::getenv("ROPEKIT_DIAGNOSIS_TRIALS");
  const int trials = wanted != nullptr ? std::stoi(wanted) : 600;
  int pairings = 0, bases = 0;
  for (int seed = 0; seed < trials; ++seed) {
    std::mt19937 random(static_cast<unsigned>(seed));
    const auto below = [&](Index count) { return static_cast<Index>(random() % static_cast<unsigned>(count)); };
    const auto pick = [&](const auto&... values) { return std::array{values...}[random() % sizeof...(values)]; };
    Config config = plain(pick(2, 8, 16, 33, 64, 80, 128), pick(RopeKind::SplitHalf, RopeKind::Interleaved),
                          pick(100.0, 1e4, 5e4, 5e5, 1e6, 1e7));
    config.rotary_dim = 2 * pick(config.head_dim / 2, 1 + below(config.head_dim / 2));
    const Index spare = config.head_dim - *config.rotary_dim;
    config.rotary_offset = pick(Index{0}, spare, below(spare + 1));
    config.reversed = below(4) == 0;
    config.gain = pick(1.0, 1.0, 1.01, 0.7);
    config.scaling = pick(Scaling{}, Scaling{}, Scaling{LinearScaling{8}}, Scaling{YarnScaling{16, 4096}},
                          Scaling{Llama3Scaling{32, 8192}});
    std::vector<Index> positions(pick(1U, 2U, 4U, 16U));
    const Index reach = pick(4, 100, 3000, 100000, 2000000), first = below(reach), step = pick(0, 1, 1, 710);
    for (std::size_t i = 0; i < positions.size(); ++i) {
      positions[i] = step == 0 ? below(reach) : first + step * static_cast<Index>(i);
    }
    const Format format = pick(Format::F32, Format::F16, Format::Bf16);
    const Index heads = 1 + below(4);
    const Diagnosis found =
        Sample(config, positions, format, heads, static_cast<unsigned>(seed), pick(0U, 0U, 0U, 50U)).against(config);
    INFO("seed " << seed << ", rotary_dim " << *config.rotary_dim << " at " << config.rotary_offset << ", base "
                 << config.base << ", scaling " << config.scaling.index() << ", first position " << positions[0]
                 << " of " << positions.size() << '\n'
                 << found.summary);
    check_nothing_wrong(found, config);
    pairings += found.kind.has_value();
    bases += found.base.has_value();
  }
  if (wanted != nullptr) WARN(pairings << " pairings and " << bases << " bases named in " << trials << " trials");
  CHECK(pairings > trials / 2);  // Silence would pass everything above.
  CHECK(bases > trials / 5);
}

TEST_CASE("the outputs of transformers and ggml are diagnosed") {
  const Format format = GENERATE(Format::F32, Format::Bf16);
  int cases = 0, spans = 0, bases = 0;
  for (const char* peer : {"/hf", "/ggml"}) {
    for (const auto& file : std::filesystem::directory_iterator(ROPEKIT_CONFORMANCE_DIR + std::string(peer))) {
      const auto json = nlohmann::json::parse(std::ifstream(file.path()));
      const auto flat = [&](const char* key) {
        std::vector<double> values;
        for (const auto& row : json[key]) values.insert(values.end(), row.begin(), row.end());
        return values;
      };
      const auto& expect = json["expect"];
      const std::vector<double> before = flat("input"), positions = flat("positions"), real = expect["inv_freq"];
      std::vector<double> after = flat("output");
      for (double& value : after) value = rounded(static_cast<float>(value), format);
      const auto seq = static_cast<Index>(json["input"].size()), axes = static_cast<Index>(positions.size()) / seq;

      Config truth =
          plain(expect["head_dim"], expect["kind"] == "interleaved" ? RopeKind::Interleaved : RopeKind::SplitHalf);
      truth.rotary_dim = expect["rotary_dim"].get<Index>();
      truth.rotary_offset = expect["rotary_offset"];
      truth.gain = expect["attention_factor"];
      truth.scaling = CustomFrequencies{real};
      if (axes > 1) truth.axes = {static_cast<int>(axes), expect["axis_of_pair"]};
      const Diagnosis found =
          inspect::diagnose(heads_first(before, 1, seq, truth.head_dim), heads_first(after, 1, seq, truth.head_dim),
                            per_axis(positions.data(), axes, seq), truth);
      INFO(file.path() << '\n' << found.summary);
      ++cases;
      spans += is_exactly(found.rotary_dim, *truth.rotary_dim) && is_exactly(found.rotary_offset, truth.rotary_offset);
      bases += found.base.has_value();
      if (json.contains("args")) {
        truth.base = json["args"]["freq_base"];
      } else {
        const auto& type = json["layer_type"];
        Config model = config_from_hf(json["config"], type.is_null() ? "" : type.get<std::string>());
        if (!json["seq_len"].is_null()) model.sequence_length = json["seq_len"].get<Index>();
        const bool changes_base = std::holds_alternative<NtkScaling>(model.scaling) ||
                                  std::holds_alternative<DynamicNtkScaling>(model.scaling);
        truth.base =
            changes_base ? std::pow(frequencies(model).per_pair[1], -static_cast<double>(real.size())) : model.base;
      }
      check_nothing_wrong(found, truth);
      CHECK((found.kind && found.gain));
      if (format == Format::F32) CHECK(found.reversed);
    }
  }
  // The others end in pairs that barely move by the files' last position, or follow no base.
  INFO(cases << " cases, " << spans << " spans, " << bases << " bases");
  CHECK(spans > cases * (format == Format::F32 ? 0.95 : 0.8));
  CHECK(bases > cases * (format == Format::F32 ? 0.8 : 0.7));
}

TEST_CASE("diagnose refuses bad input") {
  const Config config = plain(8, RopeKind::SplitHalf);
  Sample sample(config, spread, Format::F32);
  const auto before = sample.view(sample.before), after = sample.view(sample.after);
  auto fewer = after;
  fewer.heads = 2;
  CHECK_THROWS_WITH(inspect::diagnose(before, fewer, spread), mentions("after has 1, 2, 12, 8"));
  CHECK_THROWS_WITH(inspect::diagnose(before, before, spread), mentions("share memory"));
  CHECK_THROWS_WITH(inspect::diagnose(before, after, std::vector<Index>{1}), mentions("1 positions given"));
  CHECK_THROWS_WITH(inspect::diagnose(before, after, spread, inspect::Tolerance{-1}), mentions("tolerance is -1"));
  CHECK_THROWS_WITH(sample.against(plain(16, RopeKind::SplitHalf)), mentions("the config's is 16"));
  CHECK_THROWS_WITH(sample.against(plain(8, RopeKind::Unset)), mentions("pairing is unset"));
  sample.after[9] = std::numeric_limits<float>::quiet_NaN();
  CHECK_THROWS_WITH(sample.against(config), mentions("head 1, token 0, element 1"));
}
