// What rope-inspect knows about a model, and the three things it does with it: read, print and draw.
#pragma once

#include <filesystem>
#include <rope.hpp>
#include <string>
#include <vector>

/// Layers of one type that rotate alike.
struct Rotation {
  std::string layer_type;
  std::vector<ropekit::Index> layers;
  ropekit::Config config;
};

struct Model {
  std::string name;
  std::vector<Rotation> rotations;
  std::vector<ropekit::Index> layers_without_rope;
  bool pairing_is_known = false;  ///< If not, it is only what the user stated.
  bool has_vision_tower = false;  ///< One that rotates, for `read_vision_tower`.
};

/// `path` is a config.json or its folder. `pairing` may be Unset for a model type that ropekit knows.
Model read_model(const std::filesystem::path& path, ropekit::RopeKind pairing);
Model read_vision_tower(const std::filesystem::path& path);

/// Sets the length for the schemes that pick their frequencies by it; to `max_position` if none is given.
void choose_sequence_length(ropekit::Config& config, std::optional<ropekit::Index> length);

/// Every byte that is not printable ASCII becomes \xNN, so that text from a file cannot steer a terminal, end a line
/// of C++ or be illegal in XML.
std::string printable(std::string_view text);

/// Digits that read back to the same double. Where `std::format` would shorten 500000 to 5e+05, this does not.
std::string exact_digits(double value);

std::string as_table(const Model& model);
std::string as_json(const Model& model);
std::string as_cpp(const Model& model);
/// The statements that fill in a `config`.
std::string statements_for(const ropekit::Config& config);

/// Writes four SVG files for each rotation and returns their paths. `pair` is the one whose path is drawn.
std::vector<std::filesystem::path> draw(const Model& model, const std::filesystem::path& folder,
                                        std::optional<ropekit::Index> pair);
