// One of each scaling, for a config of `pairs` pairs whose sequence_length is past 4096.
#pragma once

#include <ropekit/core.hpp>

inline std::vector<std::pair<const char*, ropekit::Scaling>> every_scaling(ropekit::Index pairs) {
  using namespace ropekit;
  std::vector<double> rising;
  for (Index j = 0; j < pairs; ++j) rising.push_back(static_cast<double>(7 + j) / 7);
  YarnScaling deepseek{40, 4096};
  deepseek.truncate = false;
  deepseek.mscale = 1;
  deepseek.mscale_all_dim = 0.707;
  return {{"plain", NoScaling{}},
          {"linear", LinearScaling{3}},
          {"NTK", NtkScaling{1000}},
          {"dynamic NTK", DynamicNtkScaling{3, 3000}},
          {"YaRN", YarnScaling{6, 4096}},
          {"DeepSeek's YaRN", deepseek},
          {"LongRoPE", LongRopeScaling{rising, rising, 4096, 24}},
          {"Llama 3", Llama3Scaling{6, 4096}},
          {"proportional", ProportionalScaling{0.75, 3}},
          {"divisors", DivisorScaling{rising}},
          {"custom", CustomFrequencies{rising}}};
}
