// Numbers in messages look the same in the locale that the environment names, which must not write 1234.5 that way.
#include <cstdio>
#include <locale>
#include <ropekit/core.hpp>
#include <string>

static std::string messages() {
  using Rope = ropekit::RotaryEmbedding<float, ropekit::RopeKind::SplitHalf>;
  ropekit::Config config;
  config.head_dim = 1234567;
  config.max_position = 8;
  std::string text = Rope::check_config(config).message();
  config.head_dim = 4;
  for (const double base : {-1234.5, -1.5e-30, -2e30}) {
    config.base = base;
    text += Rope::check_config(config).message();
  }
  return text;
}

int main() {
  const std::string plain = messages();
  std::locale::global(std::locale(""));
  std::puts(messages().c_str());
  const bool differs = std::to_string(1234.5).find('.') == std::string::npos;
  return differs && plain.find("-1234.5") != std::string::npos && messages() == plain ? 0 : 1;
}
