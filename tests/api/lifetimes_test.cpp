// What a rope, or a value made for a call, keeps for itself. tests/hosts has the temporaries that do not compile.
#include <memory>

#include "support/steps.hpp"

using namespace test;

namespace {

Config two_axes(Index head_dim, double base) {
  Config config = config_of(head_dim, RopeKind::SplitHalf, 16);
  config.base = base;
  config.axes.count = 2;
  for (Index j = 0; j < head_dim / 2; ++j) config.axes.of_pair.push_back(j % 3 == 0 ? 1 : 0);
  return config;
}

template <class Rope>
bool turns_as(const Rope& rope, const Config& config) {
  Floats x = Random(1).values<float>(config.head_dim);
  const Exact exact = rotated(config, widen(x.data(), config.head_dim), {3, 11});
  const Index ids[] = {3, 11};
  rope.apply(tokens_first(x, 1, 1, config.head_dim), per_axis(ids, 2, 1));
  return error_share(config, x.data(), exact, bound<float>(11)) <= 1;
}

}  // namespace

TEMPLATE_TEST_CASE("a copied or moved rope outlives the original", "", RotaryEmbedding<float>, ComputedRope<float>) {
  const Config config = two_axes(GENERATE(8, 512, 514), 100), other = two_axes(GENERATE(6, 600), 7);
  auto original = std::make_unique<TestType>(two_axes(config.head_dim, 100));
  TestType copied = *original, assigned(other), move_assigned(other);
  assigned = *original;
  assigned = *&assigned;
  TestType moved = std::move(*original);
  *original = TestType(other);
  CHECK(turns_as(*original, other));
  original.reset();
  CHECK(turns_as(copied, config));
  move_assigned = std::move(copied);
  for (const TestType* rope : {&assigned, &moved, &move_assigned}) CHECK(turns_as(*rope, config));
}

TEMPLATE_TEST_CASE("a moved-from rope refuses every call", "", RotaryEmbedding<float>, ComputedRope<float>) {
  const Config config = config_of(64, RopeKind::SplitHalf, 16);
  Floats x = Random(1).values<float>(4096);
  const Floats before = x;
  const auto view = tokens_first(x.data(), GENERATE(0, 1, 2), 1, 64);
  const auto rope = std::make_unique<TestType>(config);
  const auto prepared = rope->prepare(view, starting_at(1));
  TestType heir = std::move(*rope);
  if (GENERATE(false, true)) {
    *rope = heir;
    heir = std::move(*rope);
  }
  const TestType copy = *rope;  // NOLINT(performance-unnecessary-copy-initialization): the copy is under test.
  const auto moved = mentions("moved from");
  CHECK_THAT(rope->check(view, starting_at(1)).message(), moved);
  CHECK_THROWS_WITH(rope->apply(view, starting_at(1)), moved);
  CHECK_THROWS_WITH(copy.apply(view, starting_at(1)), moved);
  CHECK_THROWS_WITH(rope->prepare(view, starting_at(1)), moved);
  CHECK_THROWS_WITH(prepared(0, 0, 0), moved);
  CHECK_THROWS_WITH(rope->write_rows(cos_then_sin(x.data(), 1, 32), starting_at(1)), moved);
  CHECK_THROWS_WITH(rope->write_pair_matrix(x.data(), 64), moved);
  CHECK_THAT(
      heir.check(tokens_first(x.data(), 1, 1, 64), converted_from(*rope, starting_at(0), starting_at(1))).message(),
      moved);
  CHECK(same_bits(x, before));
}

TEST_CASE("a ComputedRope copies the frequencies and axes that it is given") {
  const Config wanted = two_axes(GENERATE(8, 600), 100);
  Config config = wanted;
  std::vector<double> buffer(300);
  const ComputedRope<float> first(config, write_frequencies(config, buffer.data(), 300));
  config.base = 7;
  std::fill(config.axes.of_pair.begin(), config.axes.of_pair.end(), std::uint8_t{1});
  const ComputedRope<float> second(config, write_frequencies(config, buffer.data(), 300));
  buffer = {};
  CHECK(turns_as(first, wanted));
  CHECK(turns_as(second, config));
}

TEST_CASE("making and copying a ComputedRope up to 512 wide allocates nothing") {
  const Config config = two_axes(512, 100);
  const long before = allocations();
  ComputedRope<float> rope(config), copy = rope;
  rope = copy;
  const long made = allocations() - before;
  CHECK(made == 0);
  CHECK(turns_as(copy, config));
}

TEST_CASE("slots, shifts and fused operands take a temporary container along") {
  using List = std::vector<int>;
  const RotaryEmbedding<float> rope(config_of(8, RopeKind::SplitHalf, 16));
  Floats q = Random(1).values<float>(16), cache(16);
  const Floats keys = q;
  const auto amounts = shifted_by(List{3, -5});
  const auto k = fused(tokens_first(keys, 2, 1, 8), into(tokens_first(cache, 2, 1, 8)), to_slots(List{1, 0}));
  const List reusing_freed_memory[] = {{99, 99}, {99, 99}};
  rope.apply_qk(tokens_first(q, 2, 1, 8), k, amounts);
  const Config config = config_of(8, RopeKind::SplitHalf);
  CHECK(error_share(config, &q[8], rotated(config, widen(&keys[8], 8), {-5}), bound<float>(5)) <= 1);
  std::rotate(cache.begin(), cache.begin() + 8, cache.end());
  CHECK(same_bits(cache, q));
}
