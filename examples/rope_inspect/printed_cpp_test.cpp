// Compiles the C++ that rope-inspect printed for each sample, and compares it with the sample read directly.
#include <cstdio>

#include "model.hpp"

using namespace ropekit;

namespace {

int failures = 0;

void compare(const char* sample, const std::vector<Config>& printed, Model model) {
  bool same = model.rotations.size() == printed.size();
  for (std::size_t i = 0; same && i < printed.size(); ++i) {
    Config& read = model.rotations[i].config;
    choose_sequence_length(read, std::nullopt);
    const Frequencies a = frequencies(read), b = frequencies(printed[i]);
    same = a.per_pair == b.per_pair && a.gain == b.gain && a.softmax_factor == b.softmax_factor &&
           inspect::element_labels(read) == inspect::element_labels(printed[i]) &&
           read.max_position == printed[i].max_position && read.axes.of_pair == printed[i].axes.of_pair &&
           read.axes.spatial == printed[i].axes.spatial && RotaryEmbedding<float>::check_config(printed[i]).ok();
  }
  std::printf("%s: %s\n", sample, same ? "same" : "DIFFERENT");
  failures += same ? 0 : 1;
}

void compare(const char* sample, const std::vector<Config>& printed, RopeKind pairing = RopeKind::Unset) {
  compare(sample, printed, read_model(std::filesystem::path(SAMPLES) / sample, pairing));
}

}  // namespace

namespace awkward_text {
#include "awkward_text.hpp"
}
namespace axial {
#include "axial.hpp"
}
namespace llama3 {
#include "llama3.hpp"
}
namespace longrope {
#include "longrope.hpp"
}
namespace mrope {
#include "mrope.hpp"
}
namespace two_layer_types {
#include "two_layer_types.hpp"
}
namespace yarn {
#include "yarn.hpp"
}

int main() {
  compare("awkward_text", {awkward_text::rope_config_0()}, RopeKind::Interleaved);
  compare("llama3", {llama3::rope_config_0()});
  compare("longrope", {longrope::rope_config_0()});
  compare("mrope", {mrope::rope_config_0()});
  compare("two_layer_types", {two_layer_types::rope_config_0(), two_layer_types::rope_config_1()});
  compare("yarn", {yarn::rope_config_0()});
  Config flux{128, 10000, 4096, {}, 0, RopeKind::Interleaved};
  flux.axes = axial_axes({8, 28, 28});
  compare("axial", {axial::rope_config_0()}, Model{"", {{"", {}, flux}}, {}});
  return failures;
}
