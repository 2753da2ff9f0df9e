// No byte outside a buffer is touched, offsets are 64-bit, and nothing is allocated.
#include "support/memory.hpp"

#include "support/tensor.hpp"

using namespace test;

TEMPLATE_TEST_CASE("no operation passes a guard page or allocates, at any width", "", float, double, float16,
                   bfloat16) {
  using T = TestType;
  using Weight = std::conditional_t<sizeof(T) == 8, float, T>;
  Guarded rooms[6];
  Random random(1);
  const Path path = GENERATE(from_range(supported_paths()));
  const RopeKind kind = GENERATE(from_range(both_kinds));
  for (Index width = 2; width <= 130; width += 2) {
    for (int variant = 0; variant < 4; ++variant) {
      const bool at_end = variant % 2 == 1;
      const Index head = width + (variant < 2 ? 0 : 3), pairs = width / 2;
      Config config = config_of(head, kind, 4, path);
      config.rotary_dim = width;
      config.rotary_offset = variant < 2 ? 0 : 1;
      config.axes.count = 2;
      for (Index j = 0; j < pairs; ++j) config.axes.of_pair.push_back(static_cast<std::uint8_t>(j % 2));
      const RotaryEmbedding<T> rope(config);
      const auto input = random.values<T>(4 * head);
      const auto x = heads_first(rooms[0].place(input, at_end), 2, 2, head);
      const auto y = tokens_first(rooms[1].place(input, at_end), 2, 2, head);
      const RmsNorm norm{Weights{rooms[2].place(random.values<Weight>(head), at_end), head}};
      T* table = rooms[3].place(random.values<T>(2 * width), at_end);
      const int* ids = rooms[4].place(std::vector<int>{1, 0, 3, 2}, at_end);
      double* buffer = rooms[5].place(random.values<double>(pairs), at_end);

      const long before = allocations();
      rope.apply(x, starting_at(2));
      T first[136];
      std::copy_n(x.data, head, first);
      rope.apply_qk(x, y, per_axis(ids, 2, 2), Part{0, 1});
      rope.apply(x, into(y), starting_at(0), to_slots(ids, 2), norm);
      rope.shift(x, into(y), -1);
      rope.apply(x, converted_from(rope, starting_at(0), starting_at(1)));
      for (const auto& rows : {cos_then_sin(table, 2, pairs), cos_sin_pairs(table, 2, pairs)}) {
        rope.write_rows(rows, starting_at(0));
        TableRope<T>(config, rows).apply(x, starting_at(0));
      }
      rope.write_rows(full_rows(x.data, y.data, 4, head), starting_at(0));
      ComputedRope<T>(config, write_frequencies(config, buffer, pairs)).apply(x, per_axis(ids, 2, 2));
      REQUIRE(allocations() == before);
      REQUIRE(error_share(config, first, rotated(config, widen(input.data(), head), {2}), bound<T>(2)) <= 1);
    }
  }
}

TEST_CASE("offsets pass 2^32") {
  constexpr std::size_t stride = std::size_t{1} << 31, step = stride * sizeof(float);
  Mapping mapping(3 * step);
  float* tokens[3];
  auto expected = Random(2).values<float>(8);
  for (std::size_t t = 0; t < 3; ++t) {
    tokens[t] = static_cast<float*>(std::memcpy(mapping.open(t * step, 32), expected.data(), 32));
  }
  const RotaryEmbedding<float> rope(config_of(8, RopeKind::SplitHalf, 8, GENERATE(from_range(supported_paths()))));
  for (const View<float>& view :
       {View<float>{tokens[0], 1, 1, 3, 8, 0, 0, stride}, View<float>{tokens[0], 1, 3, 1, 8, 0, stride, 0},
        View<float>{tokens[0], 3, 1, 1, 8, stride, 0, 0}}) {
    rope.apply(view, starting_at(5));
    rope.apply(heads_first(expected, 1, 1, 8), starting_at(4 + view.seq));
    CHECK(same_bits({tokens[2], tokens[2] + 8}, expected));
  }
}

TEST_CASE("the widest head fits every block on the stack") {
  Config config = config_of(max_head_dim, RopeKind::Interleaved, 8, GENERATE(from_range(supported_paths())));
  const RotaryEmbedding<double> rope(config);
  const auto input = Random(3).values<double>(3 * max_head_dim);
  auto x = input, expected = input;
  rope.apply(heads_first(x, 1, 3, max_head_dim), converted_from(rope, starting_at(1), starting_at(5)));
  rope.shift(heads_first(expected, 1, 3, max_head_dim), 4);
  CHECK(distance(config, x, expected, 3 * bound<double>(8)) <= 1);
}
