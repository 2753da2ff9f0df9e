// Rows from the caller's table, rows written out, and computed rows.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/tensor.hpp"

using namespace test;

namespace {

template <class T>
RowTable<T> layout(Index which, std::vector<T>& memory, Index rows, Index pairs) {
  memory.resize(static_cast<std::size_t>((which < 3 ? 2 : 7) * rows * pairs));
  T* data = memory.data();
  const RowTable<T> tables[] = {separate_rows(data, data + rows * pairs, rows, pairs),
                                cos_then_sin(data, rows, pairs),
                                cos_sin_pairs(data, rows, pairs),
                                {data + 1, data, rows, pairs, 7 * pairs, 3}};
  return tables[which];
}

void check_onnx_case(const nlohmann::json& file, Path path) {
  const auto &inputs = file["inputs"], &attributes = file["attributes"];
  const std::vector<Index> shape = inputs["input"]["shape"];
  std::vector<float> x = inputs["input"]["data"];
  const std::vector<float> cos = inputs["cos_cache"]["data"], sin = inputs["sin_cache"]["data"];
  const Index heads = attributes["num_heads"], pairs = inputs["cos_cache"]["shape"].back();
  const auto view = shape.size() == 4 ? heads_first(x, shape[0], shape[1], shape[2], shape[3])
                                      : tokens_first(x, shape[0], shape[1], heads, shape[2] / heads);
  Config config =
      config_of(view.head_dim, attributes["interleaved"] == 1 ? RopeKind::Interleaved : RopeKind::SplitHalf, 0, path);
  if (attributes["rotary_embedding_dim"] != 0) config.rotary_dim = attributes["rotary_embedding_dim"].get<Index>();
  const TableRope<float> rope(config,
                              separate_rows(cos.data(), sin.data(), static_cast<Index>(cos.size()) / pairs, pairs));
  if (inputs.contains("position_ids")) {
    rope.apply(view, inputs["position_ids"]["data"].get<std::vector<Index>>());
  } else {
    rope.apply(view, RowPerToken{});
  }
  check_values(x, file["output"]["data"], 1e-6);
}

}  // namespace

TEMPLATE_TEST_CASE("a caller's table in any layout is applied as it is", "", float, float16, bfloat16, double) {
  using Real = detail::RealOf<TestType>;
  for_each_trial(16, [](Random& random, const Trial& trial) {
    const Index pairs = *trial.config.rotary_dim / 2;
    auto memory = random.values<TestType>(Index{7} * 9 * pairs);
    const auto table = layout(random.between(0, 3), memory, 9, pairs);
    const auto ids = random.positions(trial.shape.tokens(), 0, 8);
    Tensor<Real> input(random, trial.shape), output = input;
    TableRope<TestType>(trial.config, table).apply(output.view(), ids);
    long double worst = 0;
    for_each_head(trial.shape, [&](Index b, Index h, Index t) {
      Exact head = widen(input.head(b, h, t), trial.shape.head_dim);
      for (Index j = 0; j < pairs; ++j) {
        const Index at = ids[static_cast<std::size_t>(b * trial.shape.seq + t)] * table.row_stride + j * table.step;
        const auto [first, second] = elements_of(trial.config, j);
        const long double x = head[first], y = head[second], c = widen(table.cos[at]), s = widen(table.sin[at]);
        head[first] = x * c - y * s;
        head[second] = y * c + x * s;
      }
      worst = std::max(worst, error_share(trial.config, output.head(b, h, t), head, bound<Real>(0)));
    });
    CHECK(worst <= 1);
  });
}

TEST_CASE("a caller's table is checked") {
  const Config config = config_of(4, RopeKind::SplitHalf);
  std::vector<float> memory(32), x(8);
  const auto view = heads_first(x, 1, 2, 4);
  const TableRope<float> rope(config, cos_then_sin(memory.data(), 8, 2));
  CHECK_THAT(rope.check(view, std::vector<int>{7, 8}).message(), mentions("token 1 is 8; it must be 0 to 7"));
  CHECK_THAT(rope.check(view, std::vector<int>{0, -1}).message(), mentions("token 1 is -1"));
  CHECK_THAT(rope.check(view, starting_at(0), Direction::Inverse).message(), mentions("no inverse"));
  CHECK_THROWS_WITH(TableRope<float>(config, cos_then_sin(memory.data(), 4, 4)), mentions("has 4 pairs"));
  CHECK_THROWS_WITH(TableRope<float>(config, cos_then_sin<float>(nullptr, 8, 2)), mentions("null"));

  const RotaryEmbedding<float> source(config);
  CHECK_THROWS_WITH(source.write_rows(separate_rows(memory.data(), memory.data() + 15, 8, 2), starting_at(0)),
                    mentions("cos and sin share memory"));
  CHECK_THROWS_WITH(source.write_rows(cos_then_sin(memory.data(), 8, 2), starting_at(4090)), mentions("is 4097"));
  CHECK_THROWS_WITH(source.write_rows(full_rows(memory.data(), memory.data() + 16, 2, 8), starting_at(0)),
                    mentions("head_dim 8"));
  CHECK(memory == std::vector<float>(32));
}

// ROPEKIT_EXTRA_CASES lists folders, separated by colons, of the onnx package's RotaryEmbedding cases.
TEST_CASE_IF_SET("ROPEKIT_EXTRA_CASES", extra_cases, "extra case folders") {
  std::istringstream folders(setting);
  for (std::string folder; std::getline(folders, folder, ':');) {
    REQUIRE_FALSE(std::filesystem::is_empty(folder));
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      INFO(entry.path());
      for (const Path path : supported_paths())
        check_onnx_case(nlohmann::json::parse(std::ifstream(entry.path())), path);
    }
  }
}

TEST_CASE("rows prepared once give the same bits as the embedding") {
  for_each_trial(16, [](Random& random, Trial& trial) {
    const RotaryEmbedding<float> rope(trial.config);
    trial.positions = random.positions(trial.shape.tokens(), -3, trial.config.max_position - 1);
    const Direction direction = random.flip() ? Direction::Forward : Direction::Inverse;
    const Index which = random.between(0, 3), pairs = *trial.config.rotary_dim / 2;
    std::vector<float> memory;
    const auto table = layout(which, memory, trial.shape.tokens(), pairs);
    rope.write_rows(table, trial.positions, SkipNegative{}, direction);
    Tensor<float> direct(random, trial.shape), prepared = direct;
    rope.apply(direct.view(), trial.positions, SkipNegative{}, direction);
    TableRope<float>(trial.config, table).apply(prepared.view(), RowPerToken{});
    CHECK(same_bits(prepared.memory, direct.memory));

    std::vector<float16> halves, expected;
    rope.write_rows(layout(which, halves, trial.shape.tokens(), pairs), trial.positions, SkipNegative{}, direction);
    for (const float value : memory) expected.emplace_back(value);
    CHECK(same_bits(halves, expected));
  });
}

TEST_CASE("x * cos + (x P) * sin equals apply") {
  for_each_trial(12, [](Random& random, const Trial& trial) {
    const RotaryEmbedding<float> rope(trial.config);
    const Index width = trial.config.head_dim;
    const auto size = static_cast<std::size_t>(width);
    const std::vector<Index> positions{trial.positions[0], -1, 1};
    auto x = random.values<float>(3 * width), cos = x, sin = x, matrix = random.values<float>(width * width);
    rope.write_rows(full_rows(cos.data(), sin.data(), 3, width), positions, SkipNegative{});
    rope.write_pair_matrix(matrix.data(), width);
    std::vector<double> expected;
    for (std::size_t i = 0; i < x.size(); ++i) {
      double partner = 0;
      for (std::size_t j = 0; j < size; ++j) partner += x[i - i % size + j] * matrix[j * size + i % size];
      expected.push_back(double{x[i]} * cos[i] + partner * sin[i]);
    }
    rope.apply(heads_first(x, 1, 3, width), positions, SkipNegative{});
    CHECK(distance(trial.config, x, expected, 4e-7L) <= 1);
  });
}

TEMPLATE_TEST_CASE("computed rows hold at fractional and negative positions", "", float, double) {
  for_each_trial(20, [](Random& random, Trial& trial) {
    Config& config = trial.config;
    const Index axes = random.between(1, 3), seq = trial.shape.seq;
    config.axes.count = static_cast<int>(axes);
    for (Index j = 0; j < *config.rotary_dim / 2; ++j)
      config.axes.of_pair.push_back(static_cast<std::uint8_t>(j % axes));
    auto ids = random.values<double>(axes * seq);
    for (double& id : ids) id = std::ldexp(id, static_cast<int>(random.between(-2, 26)));
    const auto positions = per_axis(ids.data(), axes, seq);

    double buffer[160];
    Tensor<TestType> input(random, trial.shape), output = input, on_best = input;
    ComputedRope<TestType>(config, write_frequencies(config, buffer, 160)).apply(output.view(), positions);
    long double worst = 0;
    for (Index t = 0; t < seq; ++t) {
      Exact at;
      for (int axis = 0; axis < axes; ++axis) at.push_back(positions.at(t, axis));
      const long double farthest =
          std::max(*std::max_element(at.begin(), at.end()), -*std::min_element(at.begin(), at.end()));
      worst = std::max(worst, error_share(config, output.head(0, 0, t),
                                          rotated(config, widen(input.head(0, 0, t), config.head_dim), at),
                                          2 * bound<double>(farthest) + (sizeof(TestType) == 4 ? 3e-7L : 0)));
    }
    CHECK(worst <= 1);

    if (config.path != Path::Portable) config.path.reset();
    ComputedRope<TestType>(config, write_frequencies(config, buffer, 160)).apply(on_best.view(), positions);
    CHECK(same_bits(on_best.memory, output.memory));
  });
}

TEST_CASE("computed rows take any finite position") {
  const double frequency = 1;
  const ComputedRope<float> rope(config_of(2, RopeKind::SplitHalf, 0, GENERATE(from_range(supported_paths()))),
                                 {&frequency, 1, 2});
  const auto unit_at = [&](const auto& positions) {
    std::vector<float> x{0.5, 0};
    rope.apply(heads_first(x, 1, 1, 2), positions);
    return x;
  };
  check_values(unit_at(std::vector<float>{2.5}), {-0.801144, 0.598472}, 1e-6);
  check_values(unit_at(starting_at(-1)), {0.540302, -0.841471}, 1e-6);
  check_values(unit_at(starting_at(0)), {1, 0}, 0);
  check_values(unit_at(shifted_by(2.5)), {-0.400572, 0.299236}, 1e-6);
  for (const double far_away : {1e18, -1e30, 1.7e308}) {
    const auto x = unit_at(std::vector<double>{far_away});
    CHECK(std::hypot(x[0], x[1]) == Approx(1).margin(1e-6));
  }
  CHECK_THROWS_WITH(unit_at(std::vector<double>{std::nan("")}), mentions("must be finite"));
  CHECK_THROWS_WITH(ComputedRope<float>(config_of(4, RopeKind::SplitHalf), {&frequency, 1}), mentions("1 frequencies"));
}

TEST_CASE("computed rows follow dynamic NTK token by token") {
  Config config = config_of(16, RopeKind::SplitHalf);
  config.scaling = DynamicNtkScaling{2, 8};
  const auto input = Random(1).values<float>(16);
  for (Index position = 6; position < 12; ++position) {
    config.sequence_length = position + 1;
    double buffer[8];
    const ComputedRope<float> rope(config, write_frequencies(config, buffer, 8));
    auto computed = input, looked_up = input;
    rope.apply(heads_first(computed, 1, 1, 16), starting_at(position));
    RotaryEmbedding<float>(config).apply(heads_first(looked_up, 1, 1, 16), starting_at(position));
    CHECK(distance(config, computed, looked_up, 2 * 4e-7L) <= 1);
    CHECK(rope.check(heads_first(computed, 1, 1, 16), starting_at(position + 1)).ok() == (position < 7));
  }
}
