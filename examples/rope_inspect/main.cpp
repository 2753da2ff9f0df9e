// rope-inspect: says what RoPE a model needs, prints the C++ that sets it up, and draws it.
#include <CLI/CLI.hpp>
#include <iostream>

#include "model.hpp"

using namespace ropekit;

namespace {

constexpr int bad_input = 1, bad_usage = 2;

int run(int argc, char** argv) {
  std::string path, pairing, format = "table", folder;
  std::optional<Index> sequence_length, pair;
  std::vector<Index> axial;
  Config config;
  config.max_position = 4096;

  CLI::App app("Says what RoPE each layer type of a model needs, with the C++ that sets it up.", "rope-inspect");
  app.footer("Exit status: 0 on success, 1 if the model is refused or a file cannot be used, 2 for bad arguments.");
  const auto length = CLI::Range(Index{1}, max_max_position).description("");
  auto* model_option = app.add_option("model", path, "A config.json, or the folder that holds it");
  app.add_option("--pairing", pairing, "For a model type that ropekit does not know, or with --head-dim")
      ->check(CLI::IsMember({"interleaved", "split-half"}));
  auto* vision = app.add_flag("--vision")
                     ->description("Show the model's vision tower in place of its text model")
                     ->needs(model_option)
                     ->excludes("--pairing");
  app.add_option("--sequence-length", sequence_length, "For dynamic NTK and LongRoPE; the longest if left out")
      ->check(length);
  app.add_option("--format", format, "What to print; a table and the C++ if left out")
      ->check(CLI::IsMember({"table", "json", "cpp"}));
  auto* svg = app.add_option("--svg", folder, "Also draw four pictures of each rotation into this folder");
  app.add_option("--pair", pair, "The pair whose path is drawn")->needs(svg);
  const char* const flags = "In place of a model";
  auto* head =
      app.add_option("--head-dim", config.head_dim, "Elements in a head")->excludes(model_option)->group(flags);
  for (auto* option :
       {app.add_option("--base", config.base, "rope_theta")->capture_default_str(),
        app.add_option("--rotary-dim", config.rotary_dim, "Rotated elements; all if left out"),
        app.add_option("--axial", axial, "Axial RoPE: the pairs on each axis, as 8,28,28")->delimiter(','),
        app.add_option("--max-position", config.max_position, "Context length")
            ->capture_default_str()
            ->check(length)}) {
    option->needs(head)->group(flags);
  }
  try {
    app.parse(argc, argv);
    if (!*model_option && !*head) throw CLI::RequiredError("A model or --head-dim");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : bad_usage;
  }

  if (!pairing.empty()) config.kind = pairing == "interleaved" ? RopeKind::Interleaved : RopeKind::SplitHalf;
  if (!axial.empty()) {
    config.axes = axial_axes(axial);
    const Index pairs = config.rotary_dim.value_or(config.head_dim) / 2;
    if (static_cast<Index>(config.axes.of_pair.size()) != pairs) {
      throw std::runtime_error("--axial counts pairs, and must add up to " + std::to_string(pairs));
    }
  }
  Model model{"RoPE", {{"", {}, config}}, {}};
  if (!*head) model = *vision ? read_vision_tower(path) : read_model(path, config.kind);
  for (Rotation& rotation : model.rotations) choose_sequence_length(rotation.config, sequence_length);
  const std::string report = format == "json" ? as_json(model) : (format == "cpp" ? as_cpp(model) : as_table(model));
  if (*svg) {
    for (const auto& file : draw(model, folder, pair)) std::cerr << "wrote " << printable(file.string()) << '\n';
  }
  if (!(std::cout << report << std::flush)) throw std::runtime_error("cannot write to standard output");
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "rope-inspect: " << printable(error.what()) << '\n';
    if (std::strstr(error.what(), "RopeKind") != nullptr) std::cerr << "Here, the pairing is given with --pairing.\n";
    return bad_input;
  }
}
