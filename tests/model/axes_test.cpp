#include <cmath>
#include <limits>
#include <rope.hpp>

#include "support/catch.hpp"

using namespace ropekit;

namespace {

std::vector<double> per_pair(Index pairs, const Axes& axes, const Scaling& scaling = {}) {
  Config config{2 * pairs, 100};
  config.axes = axes;
  config.scaling = scaling;
  config.sequence_length = 200;
  return frequencies(config).per_pair;
}

std::vector<Index> times(const PromptPositions& prompt) { return {prompt.ids.data(), prompt.ids.data() + prompt.seq}; }

}  // namespace

TEST_CASE("each axial axis has the frequencies of a head of its own") {
  CHECK_THAT(per_pair(3, axial_axes({1, 2})), Catch::Approx(std::vector<double>{1, 1, 0.1}));
  for (const Scaling& scaling : std::vector<Scaling>{NoScaling{}, LinearScaling{3}, NtkScaling{3},
                                                     DynamicNtkScaling{2, 64}, Llama3Scaling{8, 64}}) {
    std::vector<double> wanted;
    for (const Index pairs : {1, 8, 28}) {
      for (const double frequency : per_pair(pairs, {}, scaling)) wanted.push_back(frequency);
    }
    CHECK(per_pair(37, axial_axes({1, 8, 0, 28}), scaling) == wanted);
  }
  CHECK(per_pair(8, grid_axes(8)) == per_pair(8, axial_axes({4, 4})));
  CHECK(per_pair(8, sectioned_axes({4, 4})) == per_pair(8, {}));
}

TEST_CASE("axial axes take values per pair as given, and refuse what goes by a pair's place in the head") {
  CHECK(per_pair(4, grid_axes(4), CustomFrequencies{{4, 3, 2, 1}}) == std::vector<double>{4, 3, 2, 1});
  CHECK_THAT(per_pair(4, grid_axes(4), DivisorScaling{{1, 2, 4, 5}}),
             Catch::Approx(std::vector<double>{1, 0.05, 0.25, 0.02}));
  CHECK_THROWS_WITH(per_pair(4, grid_axes(4), YarnScaling{4, 64}), mentions("restart"));
  CHECK_THROWS_WITH(per_pair(4, grid_axes(4), ProportionalScaling{0.5}), mentions("restart"));
  CHECK_THROWS_WITH(per_pair(64, axial_axes({16, 56, 56})), mentions("each of 64 pairs"));
  CHECK_THROWS_WITH(per_pair(2, Axes{2, {0, 200}, true, true}), mentions("axis 200"));
}

TEST_CASE("frames may lie a fractional step apart") {
  CHECK(times(prompt_positions({video_grid(4, 1, 1, 1.5)})) == std::vector<Index>{0, 1, 3, 4});
  CHECK(times(prompt_positions({video_grid(5, 1, 1, 0.75)}, 7)) == std::vector<Index>{7, 7, 8, 9, 10});
  CHECK(times(prompt_positions({video_grid(101, 1, 1, 0.29)})).back() == 29);
  CHECK(times(prompt_positions({video_grid(4, 1, 1, 9999999)})).back() == 29999997);
  for (const double step : {-0.5, 1e30, std::numeric_limits<double>::quiet_NaN()}) {
    CHECK_THROWS_WITH(prompt_positions({video_grid(2, 1, 1, step)}), mentions("time_step"));
  }
}

TEST_CASE("text after a video resumes past its last frame") {
  const PromptPositions prompt = prompt_positions({text_run(2), video_grid(4, 2, 2, 2), text_run(1)});
  CHECK(times(prompt).back() == 9);
  CHECK(prompt.next == 10);
}
