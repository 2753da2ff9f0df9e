// Each way to give positions or rows, beside the plain loop with whatever it needs first.
#include <cmath>
#include <numeric>

#include "views.hpp"

namespace bench {
namespace {

using Rope = ropekit::RotaryEmbedding<float, split>;

// Heads to rotate in place.
struct Heads {
  Buffer memory;
  Tensor tensor;
  ropekit::View<float> view = view_of(tensor);

  explicit Heads(const Workload& work) : memory(Type::F32, work.elements()), tensor(work.tensor(memory.data())) {}
};

// The plain loop over a row per token, which `write_row(token, row)` makes in each call.
template <class WriteRow>
void run_against_own_rows(Race& race, const Workload& work, const Heads& x, const WriteRow& write_row) {
  const Buffer rows(Type::F32, work.seq * work.head_dim);
  std::vector<std::int32_t> tokens(static_cast<std::size_t>(work.seq));
  std::iota(tokens.begin(), tokens.end(), 0);
  const Rotation rotation{x.tensor, x.tensor.data, false, work.head_dim, rows.data(), tokens.data()};
  for (const Plain* plain : plain_builds()) {
    race.add(built_by("plain", plain), {{x.tensor}}, [&, plain] {
      for (Index t = 0; t < work.seq; ++t) write_row(t, rows.data<float>() + t * work.head_dim);
      plain->rotate(rotation);
    });
  }
  run_beside_apply(race, work);
}

// The tokens are an image, 16 wide. The plain side copies each stretch of pairs from the row of its axis.
void race_axes(Race& race, const Workload& work, const ropekit::Axes& axes) {
  ropekit::Config config = config_of(work);
  config.axes = axes;
  const Rope rope(config);
  const Heads x(work);
  const Index pairs = work.head_dim / 2, width = work.head_dim;
  std::vector<std::int32_t> ids;
  for (int axis = 0; axis < 3; ++axis) {
    for (int t = 0; t < work.seq; ++t) ids.push_back(3000 + (axis == 1 ? 1 + t / 16 : (axis == 2 ? 2 + t % 16 : 0)));
  }
  const auto positions = ropekit::per_axis(ids.data(), 3, work.seq);
  race.add("ropekit", {{x.tensor}}, [&] { rope.apply(x.view, positions); });

  constexpr Index rows = 4096;
  const Buffer table(Type::F32, rows * width);
  ropekit::Config one_axis = config_of(work);
  one_axis.scaling = ropekit::CustomFrequencies{rope.frequencies().per_pair};
  Rope(one_axis).write_rows(ropekit::cos_then_sin(table.data<float>(), rows, pairs), ropekit::starting_at(0));
  struct Stretch {
    int axis;
    Index first, count;
  };
  std::vector<Stretch> stretches;
  for (Index j = 0; j < pairs; ++j) {
    const int axis = axes.of_pair[static_cast<std::size_t>(j)];
    if (j == 0 || stretches.back().axis != axis) stretches.push_back({axis, j, 0});
    ++stretches.back().count;
  }
  run_against_own_rows(race, work, x, [&](Index t, float* row) {
    for (const Stretch& stretch : stretches) {
      for (const Index first : {stretch.first, pairs + stretch.first}) {
        const float* from = table.data<float>() + positions.at(t, stretch.axis) * width + first;
        if (stretch.count == 1) {
          row[first] = *from;
        } else {
          std::copy_n(from, stretch.count, row + first);
        }
      }
    }
  });
}

// The plain side takes float sines of a float angle, which is quicker than ropekit's accuracy would allow.
void race_computed(Race& race, const Workload& work) {
  const ropekit::ComputedRope<float, split> rope(config_of(work));
  const Heads x(work);
  const std::vector<double> exact = ropekit::frequencies(config_of(work)).per_pair;
  const std::vector<float> frequency(exact.begin(), exact.end());
  race.add("ropekit", {{x.tensor}}, [&] { rope.apply(x.view, work.positions); });
  run_against_own_rows(race, work, x, [&](Index t, float* row) {
    for (std::size_t j = 0; j < frequency.size(); ++j) {
      const float angle = static_cast<float>(work.positions[static_cast<std::size_t>(t)]) * frequency[j];
      row[j] = std::cos(angle);
      row[frequency.size() + j] = std::sin(angle);
    }
  });
}

template <bool Paired>
void race_callers_table(Race& race, const Workload& work) {
  const Heads x(work);
  const Buffer values(Type::F32, max_position * work.head_dim);
  const auto table = (Paired ? ropekit::cos_sin_pairs<float>
                             : ropekit::cos_then_sin<float>)(values.data<float>(), max_position, work.head_dim / 2);
  Rope(config_of(work)).write_rows(table, ropekit::starting_at(0));
  const ropekit::TableRope<float, split> rope(config_of(work), table);
  race.add("ropekit", {{x.tensor}}, [&] { rope.apply(x.view, work.positions); });
  race.add_plain("plain", work.rotation(x.tensor, x.tensor.data));
  run_beside_apply(race, work);
}

void race_full_rows(Race& race, const Workload& work) {
  const Heads x(work);
  const Buffer cos(Type::F32, max_position * work.head_dim), sin(Type::F32, max_position * work.head_dim);
  const auto table = ropekit::full_rows(cos.data<float>(), sin.data<float>(), max_position, work.head_dim);
  Rope(config_of(work)).write_rows(table, ropekit::starting_at(0));
  const ropekit::TableRope<float, split> rope(config_of(work), table);
  race.add("ropekit", {{x.tensor}}, [&] { rope.apply(x.view, work.positions); });
  for (const Plain* plain : plain_builds()) {
    race.add(built_by("plain", plain), {{x.tensor}},
             [&, plain] { plain->rotate_by_full_rows(x.tensor, table.cos, table.sin, work.positions.data()); });
  }
  run_beside_apply(race, work);
}

// Each token is a batch item of its own, at a random position.
void race_batched_decode(Race& race, const Workload& work) {
  const Rope rope(config_of(work));
  const Heads x(work);
  Workload batch = work;
  batch.positions = positions_of(work.seq, true);
  const auto view = ropekit::tokens_first(x.view.data, work.seq, 1, work.heads, work.head_dim);
  race.add("ropekit", {{x.tensor}}, [&] { rope.apply(view, batch.positions); });
  race.add_plain("plain", batch.rotation(x.tensor, x.tensor.data));
  run_beside_apply(race, work);
}

void race_shift(Race& race, const Workload& work) {
  const Rope rope(config_of(work));
  const Heads x(work);
  race.add("ropekit", {{x.tensor}}, [&] { rope.shift(x.view, work.positions); });
  race.add_plain("plain", work.rotation(x.tensor, x.tensor.data));
  run_beside_apply(race, work);
}

// The plain side undoes the other rope with a table of its own, and then rotates.
void race_conversion(Race& race, const Workload& work) {
  ropekit::Config other = config_of(work);
  other.base = 2 * base;
  const Rope rope(config_of(work)), before(other);
  const Heads x(work);
  const Buffer inverse(Type::F32, max_position * work.head_dim);
  before.write_rows(ropekit::cos_then_sin(inverse.data<float>(), max_position, work.head_dim / 2),
                    ropekit::starting_at(0), ropekit::Direction::Inverse);
  const Rotation redo = work.rotation(x.tensor, x.tensor.data);
  Rotation undo = redo;
  undo.table = inverse.data();
  race.add("ropekit", {{x.tensor}},
           [&] { rope.apply(x.view, ropekit::converted_from(before, work.positions, work.positions)); });
  for (const Plain* plain : plain_builds()) {
    race.add(built_by("plain", plain), {{x.tensor}}, [&, plain] {
      plain->rotate(undo);
      plain->rotate(redo);
    });
  }
  run_beside_apply(race, work);
}

void race_prepare(Race& race, const Workload& work) {
  const Rope rope(config_of(work));
  const Heads x(work);
  const auto rotate = rope.prepare(x.view, work.positions);
  race.add("ropekit", {{x.tensor}}, [&] {
    for (Index t = 0; t < work.seq; ++t) {
      for (Index head = 0; head < work.heads; ++head) rotate(0, head, t);
    }
  });
  race.add_plain("plain", work.rotation(x.tensor, x.tensor.data));
  run_beside_apply(race, work);
}

[[maybe_unused]] const bool added = [] {
  add_feature("mrope",
              [](Race& race, const Workload& work) { race_axes(race, work, ropekit::sectioned_axes({16, 24, 24})); });
  add_feature("interleaved_mrope",
              [](Race& race, const Workload& work) { race_axes(race, work, ropekit::interleaved_axes({24, 20, 20})); });
  add_feature("axial",
              [](Race& race, const Workload& work) { race_axes(race, work, ropekit::axial_axes({8, 28, 28})); });
  add_feature("computed", race_computed);
  add_feature("cos_then_sin", race_callers_table<false>);
  add_feature("cos_sin_pairs", race_callers_table<true>);
  add_feature("full_rows", race_full_rows);
  add_feature("batched_decode", race_batched_decode);
  add_feature("shift", race_shift);
  add_feature("converted_from", race_conversion);
  add_feature("prepare", race_prepare);
  return true;
}();

}  // namespace
}  // namespace bench
