// Token ids in, token ids out.
#include <CLI/CLI.hpp>
#include <print>

#include "decoder.hpp"

int main(int argc, char** argv) try {
  std::string folder;
  tiny_llama::Tokens prompt;
  int count = 16;
  CLI::App app("Continues a prompt greedily with a Llama model, and prints the new token ids.");
  app.add_option("model", folder, "Folder with config.json and model.safetensors")->required();
  app.add_option("tokens", prompt, "Token ids of the prompt")->required();
  app.add_option("-n,--generate", count, "Tokens to generate")->check(CLI::Range(1, 1 << 20))->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  const tiny_llama::Model model = tiny_llama::load_model(folder);
  tiny_llama::Decoder decoder(model);
  const tiny_llama::Tokens tokens = decoder.generate(decoder.feed(prompt), static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < tokens.size(); ++i) std::print("{}{}", tokens[i], i + 1 < tokens.size() ? ' ' : '\n');
} catch (const std::exception& error) {
  std::println(stderr, "tiny_llama: {}", error.what());
  return 1;
}
