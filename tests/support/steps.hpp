// The separate steps that a fused call must equal: decoding to float, a call in place on floats, and encoding.
// Vectors here are packed `[batch, seq, heads, head_dim]`.
#pragma once

#include "memory.hpp"
#include "tensor.hpp"

namespace test {

using Floats = std::vector<float>;

template <class T>
std::vector<T> encoded(const Floats& values) {
  std::vector<T> out;
  out.reserve(values.size());
  for (const float value : values) out.push_back(static_cast<T>(value));
  return out;
}
template <>
std::vector<q8_0> encoded<q8_0>(const Floats& values);

template <class T>
Floats decoded(const std::vector<T>& values) {
  Floats out;
  out.reserve(values.size());
  for (const T value : values) out.push_back(static_cast<float>(value));
  return out;
}
Floats decoded(const std::vector<q8_0>& blocks);

template <class Storage>
auto view_of(Storage& storage, const Shape& shape) {
  return tokens_first(storage, shape.batch, shape.seq, shape.heads, shape.head_dim);
}

// A trial whose heads are whole blocks of 32, with a span that mostly ends inside one. Its positions often count up,
// and some are padding. It also draws a call's steps, and distinct slots in a paged cache.
struct CacheTrial : Trial {
  Scale scale;
  Index parts;
  Floats weights, weights_across;
  Shape pages{};
  std::vector<Index> slots;

  CacheTrial(Random& random, Path path);

  Floats turned(Floats values) const;
  Floats turned(Floats values, const RmsNorm& norm) const;
  Floats turned(Floats values, const RmsNormAcrossHeads& norm) const;

  // `cache` after `keys` went to their slots.
  template <class T>
  std::vector<T> paged(const std::vector<T>& keys, std::vector<T> cache) const {
    const Index row = static_cast<Index>(keys.size()) / shape.tokens();
    for (Index token = 0; token < shape.tokens(); ++token) {
      const Index slot = slots[static_cast<std::size_t>(token)];
      if (slot >= 0 && position(0, token) >= 0) std::copy_n(keys.data() + token * row, row, cache.data() + slot * row);
    }
    return cache;
  }

  // Calls `call(part)` on each part, last first. None may allocate.
  template <class Call>
  void in_parts(const Call& call) const {
    const long before = allocations();
    for (Index part = parts - 1; part >= 0; --part) call(Part{part, parts});
    const long made = allocations() - before;
    CHECK(made == 0);
  }
};

// A tensor that touches a guard page, with its heads or its tokens first.
template <class T>
class GuardedTensor {
 public:
  GuardedTensor(Random& random, const Shape& shape, const std::vector<T>& values)
      : shape_(shape), room_(values.size() * sizeof(T)) {
    T* data = room_.place(values, random.flip());
    view =
        random.flip() ? view_of(data, shape) : heads_first(data, shape.batch, shape.heads, shape.seq, shape.head_dim);
    for_each_head(shape,
                  [&](Index b, Index h, Index t) { std::copy_n(&values[in_order(b, h, t)], width(), at(b, h, t)); });
  }

  std::vector<T> values() const {
    std::vector<T> out(in_order(shape_.batch, 0, 0));
    for_each_head(shape_,
                  [&](Index b, Index h, Index t) { std::copy_n(at(b, h, t), width(), &out[in_order(b, h, t)]); });
    return out;
  }

  View<T> view;

 private:
  Index width() const { return shape_.head_dim / detail::block_of<T>; }
  std::size_t in_order(Index b, Index h, Index t) const {
    return static_cast<std::size_t>(((b * shape_.seq + t) * shape_.heads + h) * width());
  }
  T* at(Index b, Index h, Index t) const {
    return view.data + (b * view.batch_stride + h * view.head_stride + t * view.seq_stride) / detail::block_of<T>;
  }

  Shape shape_;
  Guarded room_;
};

template <class T>
std::vector<T> random_tensor(Random& random, const Shape& shape) {
  return encoded<T>(random.values<float>(shape.elements()));
}

}  // namespace test
