// Alone in its file, so that a build under ThreadSanitizer is quick.
#include <thread>

#include "support/tensor.hpp"

using namespace test;

TEST_CASE("forty layers on eight threads share one embedding") {
  const RotaryEmbedding<float> rope(config_of(64, RopeKind::SplitHalf));
  auto shared = Random(2).values<float>(Index{5} * 19 * 64), expected = shared;
  std::vector<std::thread> threads;
  for (Index part = 0; part < 8; ++part) {
    threads.emplace_back([&, part] {
      for (Index layer = 0; layer < 40; ++layer)
        rope.apply(heads_first(shared, 5, 19, 64), starting_at(layer), Part{part, 8});
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (Index layer = 0; layer < 40; ++layer) rope.apply(heads_first(expected, 5, 19, 64), starting_at(layer));
  CHECK(same_bits(shared, expected));
}
