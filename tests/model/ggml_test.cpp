// GgmlRope at the edges of what ggml's op takes, and past them. conformance_test.cpp has the usual calls.
#include <filesystem>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <rope.hpp>

#include "support/catch.hpp"

using namespace ropekit;

namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

// The frequencies were worked out in float64 and kept only where they reproduced ggml's output.
void check_case(const nlohmann::json& sample) {
  const auto &given = sample["args"], &expect = sample["expect"];
  GgmlRope args{given["n_dims"],     given["mode"],        given["n_ctx_orig"], given["freq_base"], given["freq_scale"],
                given["ext_factor"], given["attn_factor"], given["beta_fast"],  given["beta_slow"]};
  std::copy(given["sections"].begin(), given["sections"].end(), args.sections);
  std::vector<float> factors;
  for (const auto& factor : given["freq_factors"]) factors.push_back(factor.is_null() ? infinity : factor.get<float>());
  if (!factors.empty()) args.freq_factors = factors.data();
  args.n_freq_factors = static_cast<Index>(factors.size());
  args.n_offs = given["n_offs"];
  args.backward = sample["op"] == "ggml_rope_ext_back";
  if (given["truncate"] == false) args.truncate = false;

  const Config config = config_from_ggml(args, expect["head_dim"], 2048);
  CHECK(config.rotary_offset == expect["rotary_offset"].get<Index>());
  CHECK(config.axes.of_pair == expect.value("axis_of_pair", std::vector<std::uint8_t>()));
  const Frequencies got = frequencies(config);
  CHECK(got.gain == Approx(expect["attention_factor"].get<double>()).epsilon(1e-9));
  REQUIRE(got.per_pair.size() == expect["inv_freq"].size());
  for (std::size_t j = 0; j < got.per_pair.size(); ++j) {
    CHECK(got.per_pair[j] == Approx(expect["inv_freq"][j].get<double>()).epsilon(1e-9));
  }
}

}  // namespace

TEST_CASE("ggml's offsets, truncation, infinite factors and degenerate YaRN are followed") {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(ROPEKIT_CONFORMANCE_DIR "/ggml_edges")) {
    INFO(file.path().string());
    check_case(nlohmann::json::parse(std::ifstream(file.path())));
    ++count;
  }
  CHECK(count >= 17);
}

TEST_CASE("ggml's arguments are checked before anything is written") {
  GgmlRope args{8, GgmlRope::neox};
  args.n_offs = 4;
  CHECK(config_from_ggml(args, 12, 16).rotary_offset == 4);
  CHECK_THROWS_WITH(config_from_ggml(args, 10, 16), mentions("rotary_offset"));
  CHECK_THROWS_AS(frequencies(layout_from_ggml(args, 12)), Error);

  double out[4] = {7, 7, 7, 7};
  std::uint8_t axes[4];
  const auto refuses = [&](const GgmlRope& bad, const char* blamed) {
    CHECK_THROWS_WITH(write_frequencies(bad, out, axes, 4), mentions(blamed));
  };
  CHECK_THROWS_WITH(write_frequencies(args, out, nullptr, 3), mentions("capacity is 3"));
  float factors[] = {1, 1, 1, 0};
  args.freq_factors = factors;
  refuses(args, "n_freq_factors");
  args.n_freq_factors = 4;
  refuses(args, "freq_factors[3]");
  factors[3] = std::numeric_limits<float>::quiet_NaN();
  refuses(args, "freq_factors[3]");
  factors[3] = 1e-30F;
  refuses(args, "pair 3");
  refuses({8}, "mode is -1");
  refuses({7, 0}, "n_dims");
  refuses({8, GgmlRope::mrope}, "sections");
  refuses({8, 0, 0, 0}, "freq_base");
  refuses({8, 0, 0, 1e4F, 1, 0, infinity}, "attn_factor");
  refuses({8, 0, 64, 1e4F, 1, 1, 1, -1}, "beta_fast -1");
  CHECK(std::vector<double>(out, out + 4) == std::vector<double>(4, 7));
}
