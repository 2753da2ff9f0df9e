// Seeded shapes and strided tensors for the property tests.
#pragma once

#include "catch.hpp"
#include "kernels.hpp"
#include "reference.hpp"

namespace test {

struct Shape {
  Index batch, heads, seq, head_dim;

  Index tokens() const { return batch * seq; }
  Index elements() const { return tokens() * heads * head_dim; }
};

// Random values under a view with its axes in random order, with gaps, and sometimes running backwards.
template <class T>
struct Tensor {
  std::vector<T> memory;
  View<T> layout;
  Index origin;

  Tensor(Random& random, const Shape& shape)
      : layout{nullptr, shape.batch, shape.heads, shape.seq, shape.head_dim}, origin(random.between(0, 3)) {
    std::pair<Index, Index*> axes[] = {
        {shape.batch, &layout.batch_stride}, {shape.heads, &layout.head_stride}, {shape.seq, &layout.seq_stride}};
    for (Index i = 2; i > 0; --i) std::swap(axes[i], axes[random.between(0, i)]);
    Index size = shape.head_dim;
    for (const auto& [length, stride] : axes) {
      *stride = size + (random.flip() ? 0 : random.between(1, 5));
      size = *stride * length;
      if (random.between(0, 7) == 0) {
        origin += *stride * (length - 1);
        *stride = -*stride;
      }
    }
    memory = random.values<T>(size + 3);
  }

  View<T> view() {
    View<T> out = layout;
    out.data = memory.data() + origin;
    return out;
  }
  View<const T> const_view() { return view(); }
  T* head(Index batch, Index head, Index token) {
    return view().data + batch * layout.batch_stride + head * layout.head_stride + token * layout.seq_stride;
  }
};

template <class Visit>
void for_each_head(const Shape& shape, const Visit& visit) {
  for (Index batch = 0; batch < shape.batch; ++batch) {
    for (Index head = 0; head < shape.heads; ++head) {
      for (Index token = 0; token < shape.seq; ++token) visit(batch, head, token);
    }
  }
}

// A random config and shape, with positions that are shared by the batch or one per token.
struct Trial {
  Config config;
  Shape shape{};
  std::vector<Index> positions;

  Trial(Random& random, Path path) {
    const Index rotary = 2 * (random.between(0, 3) == 0 ? 16 * random.between(1, 9) : random.between(1, 80));
    const Index spare = random.flip() ? 0 : random.between(1, 37);
    config = config_of(rotary + spare, both_kinds[random.flip() ? 1 : 0], random.flip() ? 40 : 2500, path);
    config.rotary_dim = rotary;
    config.rotary_offset = random.between(0, spare);
    config.gain = random.flip() ? 1 : 1.3;
    // Long or wide enough, now and then, to cross a tile or a group of heads.
    const Index kind = random.between(0, 15);
    shape = {random.between(1, 2), kind == 0 ? 131 : random.between(1, kind < 3 ? 2 : 9),
             kind == 0 ? 2 : (kind < 3 ? random.between(30, 150) : random.between(1, 5)), config.head_dim};
    positions = random.positions(random.flip() ? shape.seq : shape.tokens(), 0, config.max_position - 1);
  }

  Index position(Index batch, Index token) const {
    return positions[static_cast<std::size_t>(batch * shape.seq + token) % positions.size()];
  }
};

template <class Drawn = Trial, class Test>
void for_each_trial(int count, const Test& test) {
  for (const Path path : supported_paths()) {
    for (int seed = 0; seed < count; ++seed) {
      INFO(name(path) << ", seed " << seed);
      Random random(static_cast<unsigned>(seed));
      Drawn trial(random, path);
      test(random, trial);
    }
  }
}

template <class T>
void check_values(const std::vector<T>& got, const std::vector<double>& wanted, double margin) {
  REQUIRE(got.size() == wanted.size());
  for (std::size_t i = 0; i < got.size(); ++i) CHECK(std::abs(widen(got[i]) - wanted[i]) <= margin);
}

// The worst error of packed heads against packed heads that are taken as exact.
template <class T, class U>
long double distance(const Config& config, const std::vector<T>& got, const std::vector<U>& wanted,
                     long double allowed) {
  REQUIRE(got.size() == wanted.size());
  long double worst = 0;
  for (std::size_t i = 0; i < got.size(); i += static_cast<std::size_t>(config.head_dim)) {
    worst = std::max(worst, error_share(config, &got[i], widen(&wanted[i], config.head_dim), allowed));
  }
  return worst;
}

template <class T>
std::vector<T> packed(Tensor<T>& tensor, const Shape& shape) {
  std::vector<T> out;
  for_each_head(shape, [&](Index b, Index h, Index t) {
    out.insert(out.end(), tensor.head(b, h, t), tensor.head(b, h, t) + shape.head_dim);
  });
  return out;
}

}  // namespace test
