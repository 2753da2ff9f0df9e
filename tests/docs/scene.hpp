// What the manual's code takes for granted, and the means to say what it should have done.
#pragma once

#include <functional>

#include "support/catch.hpp"
#include "support/reference.hpp"

namespace test {

// A tensor's values, or a token's position, by index.
using Heads = std::function<Exact(Index batch, Index head, Index token)>;
using Where = std::function<long double(Index batch, Index token)>;

template <class Container>
decltype(auto) at(Container& values, Index i) {
  return values.at(static_cast<std::size_t>(i));
}

template <class T>
Extents extents_of(const View<T>& view) {
  return {view.batch, view.heads, view.seq, view.head_dim};
}

inline void for_each_index(const Extents& extents, const std::function<void(Index, Index, Index)>& visit) {
  for (Index i = 0; i < extents.batch * extents.heads * extents.seq; ++i) {
    visit(i / extents.seq / extents.heads, i / extents.seq % extents.heads, i % extents.seq);
  }
}

template <class T>
T* head_in(const View<T>& view, Index b, Index h, Index t) {
  return view.data + b * view.batch_stride + h * view.head_stride + t * view.seq_stride;
}

// A copy of what `heads` holds now.
inline Heads snapshot(const Extents& extents, const Heads& heads) {
  std::vector<Exact> copy;
  for_each_index(extents, [&](Index b, Index h, Index t) { copy.push_back(heads(b, h, t)); });
  return [=](Index b, Index h, Index t) { return at(copy, (b * extents.heads + h) * extents.seq + t); };
}
template <class T>
Heads snapshot(const View<T>& view) {
  return snapshot(extents_of(view),
                  [&](Index b, Index h, Index t) { return widen(head_in(view, b, h, t), view.head_dim); });
}

inline Where counting_from(Index first) {
  return [=](Index /*batch*/, Index t) { return static_cast<long double>(first + t); };
}
inline Where all_at(Index position) {
  return [=](Index /*batch*/, Index /*token*/) { return static_cast<long double>(position); };
}

inline Heads turned(const Config& config, const Heads& heads, const Where& where) {
  return [=](Index b, Index h, Index t) { return rotated(config, heads(b, h, t), {where(b, t)}); };
}

inline Heads scaled(const Heads& heads, long double factor) {
  return [=](Index b, Index h, Index t) {
    Exact head = heads(b, h, t);
    for (long double& value : head) value *= factor;
    return head;
  };
}

// An RMS norm over as many neighbouring heads as there are weights for.
inline Heads normed(const Heads& heads, const std::vector<float>& weights, long double epsilon) {
  return [=](Index b, Index h, Index t) {
    Exact head = heads(b, h, t);
    const auto width = static_cast<Index>(head.size()), group = static_cast<Index>(weights.size()) / width;
    long double squares = 0;
    for (Index i = 0; i < group; ++i) {
      for (const long double value : heads(b, h - h % group + i, t)) squares += value * value;
    }
    const long double rms = std::sqrt(squares / static_cast<long double>(weights.size()) + epsilon);
    for (Index i = 0; i < width; ++i) at(head, i) *= at(weights, h % group * width + i) / rms;
    return head;
  };
}

// The bounds of docs/accuracy.md.
inline constexpr long double plain_bound = 4e-7L, norm_bound = 2.5L * plain_bound;

template <class T>
void check_heads(const Config& config, const View<T>& view, const Heads& wanted, long double allowed = plain_bound) {
  for_each_index(extents_of(view), [&](Index b, Index h, Index t) {
    INFO("batch " << view.batch << ", head_dim " << view.head_dim << ", at " << b << ", " << h << ", " << t);
    REQUIRE(error_share(config, head_in(view, b, h, t), wanted(b, h, t), allowed) <= 1);
  });
}

// A test of this class runs once for each of these shapes.
struct Scene {
  struct Form {
    Index batch, seq, head_dim, rotary_dim;
    RopeKind kind;
  };
  static Form next_form() {
    return GENERATE(Form{1, 5, 64, 64, RopeKind::SplitHalf}, Form{3, 4, 128, 48, RopeKind::Interleaved},
                    Form{3, 1, 64, 32, RopeKind::SplitHalf});
  }
  Config first_config() const {
    Config out = config_of(head_dim, form.kind);
    out.rotary_dim = rotary_dim;
    out.base = 500000;
    return out;
  }

  const Form form = next_form();
  const Index batch = form.batch, seq = form.seq, head_dim = form.head_dim, rotary_dim = form.rotary_dim;
  const Index heads = 4, kv_heads = 2, threads = 5;
  // The checks use `model`, which no block can change or hide.
  const Config model = first_config();
  Config config = model;
  const RotaryEmbedding<float> rope{model};

  Random random{1};
  std::vector<float> q = random.values<float>(batch * seq * heads * head_dim);
  std::vector<float> k = random.values<float>(batch * seq * kv_heads * head_dim);
  const View<float> q_view = tokens_first(q, batch, seq, heads, head_dim);
  const View<float> k_view = tokens_first(k, batch, seq, kv_heads, head_dim);
  const Heads old_q = snapshot(q_view), old_k = snapshot(k_view);
  std::vector<Index> positions = random.positions(batch * seq, 1, 199);
  const Where listed = [this](Index b, Index t) { return static_cast<long double>(at(positions, b * seq + t)); };

  void check_q_and_k(const Config& wanted, long double allowed = plain_bound) const {
    check_heads(wanted, q_view, turned(wanted, old_q, listed), allowed);
    check_heads(wanted, k_view, turned(wanted, old_k, listed), allowed);
  }
};

}  // namespace test
