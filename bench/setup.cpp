// What an engine does once, or once for each call: tables, frequencies and weights.
#include <rope.hpp>

#include "views.hpp"

namespace bench {
namespace {

void race_setup(Race& race) {
  using namespace ropekit;
  constexpr Index rows = 4096, width = 128;
  const Config config = config_of({Type::F32, 1, 1, width});
  Config long_context = config;
  long_context.max_position = 1 << 20;
  const RotaryEmbedding<float, split> rope(config);
  const Buffer cos(Type::F32, rows * width), sin(Type::F32, rows * width), values(Type::F64, width);
  const Buffer weights(Type::BF16, rows * rows), copy(Type::BF16, rows * rows);
  GgmlRope args{width, GgmlRope::neox}, yarn{width, GgmlRope::neox, 4096, 10000, 0.25F, 1};
  Config split_half = config;
  split_half.kind = split;
  // The barrier after each call keeps its result only if the result's address is known outside this function.
  const auto keep = [](const auto& result) { asm volatile("" : : "r"(&result) : "memory"); };
  keep(config);
  keep(args);
  keep(yarn);

  race.add_yardstick("table", [&] { keep(RotaryEmbedding<float, split>(long_context)); });
  race.add_yardstick("computed_rope", [&] { keep(ComputedRope<float, split>(config)); });
  race.add_yardstick("frequencies", [&] { keep(write_frequencies(config, values.data<double>(), width)); });
  race.add_yardstick("frequencies_ggml", [&] { keep(write_frequencies(args, values.data<double>(), nullptr, width)); });
  race.add_yardstick("frequencies_yarn", [&] { keep(write_frequencies(yarn, values.data<double>(), nullptr, width)); });
  race.add_yardstick("cos_then_sin",
                     [&] { rope.write_rows(cos_then_sin(cos.data<float>(), rows, width / 2), starting_at(0)); });
  race.add_yardstick("cos_sin_pairs",
                     [&] { rope.write_rows(cos_sin_pairs(cos.data<float>(), rows, width / 2), starting_at(0)); });
  race.add_yardstick("full_rows", [&] {
    rope.write_rows(full_rows(cos.data<float>(), sin.data<float>(), rows, width), starting_at(0));
  });
  race.add_yardstick("copy_rows", [&] { std::copy_n(cos.data<float>(), rows * width, sin.data<float>()); });
  race.add_yardstick("convert_pairing",
                     [&] { convert_pairing(weights.data<bfloat16>(), rows / width, rows, split_half, interleaved); });
  race.add_yardstick("copy_weights",
                     [&] { std::copy_n(weights.data<bfloat16>(), rows * rows, copy.data<bfloat16>()); });
  race.run();
}

[[maybe_unused]] const bool added = (add_race("setup", race_setup), true);

}  // namespace
}  // namespace bench
