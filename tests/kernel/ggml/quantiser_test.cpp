// Quantised caches against ggml's own quantisers.
#include <ggml.h>

#include "support/caches.hpp"

using namespace test;

TEST_CASE("q8_0 has the bytes of ggml's quantiser, and reads as ggml does") {
  const ggml_type_traits& ggml = *ggml_get_type_traits(GGML_TYPE_Q8_0);
  REQUIRE(ggml.type_size == sizeof(q8_0));
  for_each_trial<CacheTrial>(60, [&](Random& random, const CacheTrial& trial) {
    // Sizes run from a scale that float16 rounds to 0 to one near its largest. Whole halves make ties.
    const float size = std::ldexp(1.0F, static_cast<int>(random.between(-22, 20)));
    const bool ties = random.flip();
    Floats keys = random.values<float>(trial.shape.elements()), back = keys;
    for (float& value : keys)
      value = size * (ties ? std::clamp(std::round(value * 140), -254.0F, 254.0F) / 128 : value);

    std::vector<q8_0> got(keys.size() / 32), wanted = got;
    RotaryEmbedding<float>(trial.config)
        .apply(view_of(keys, trial.shape), into(view_of(got, trial.shape)), trial.positions, SkipNegative{},
               trial.scale);
    const Floats turned = trial.turned(keys);
    ggml.from_float_ref(turned.data(), wanted.data(), trial.shape.elements());
    CHECK(same_bits(got, wanted));
    CHECK(same_bits(encoded<q8_0>(turned), wanted));
    ggml.to_float(got.data(), back.data(), trial.shape.elements());
    CHECK(same_bits(decoded(got), back));
  });
}

TEST_CASE("ggml's caches are written and shifted by its own code, with or without a Hadamard transform") {
  const ggml_type_traits& ggml = *ggml_get_type_traits(GENERATE(GGML_TYPE_Q4_0, GGML_TYPE_Q8_0));
  check_block_cache({static_cast<Index>(ggml.type_size), ggml.from_float_ref, ggml.to_float, GENERATE(1, 32)});
}
