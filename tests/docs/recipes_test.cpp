// The code of docs/recipes.md and docs/norms.md.
#include "scene.hpp"

using namespace test;

namespace {

// A row of cos and of sin for each position, from the reference. Column i holds pair `pair_in(i)`.
struct Angles {
  std::vector<float> cos, sin;

  Angles(const Config& config, const std::vector<Index>& positions, Index columns,
         const std::function<Index(Index)>& pair_in) {
    for (const Index position : positions) {
      for (Index i = 0; i < columns; ++i) {
        const auto [x, y] = elements_of(config, pair_in(i));
        Exact unit(static_cast<std::size_t>(config.head_dim));
        unit[x] = 1;
        unit = rotated(config, unit, {static_cast<long double>(position)});
        cos.push_back(static_cast<float>(unit[x]));
        sin.push_back(static_cast<float>(unit[y]));
      }
    }
  }
};

Config with_span(Config config, Index head_dim, Index offset, RopeKind kind) {
  config.head_dim = head_dim;
  config.rotary_dim = 64;
  config.rotary_offset = offset;
  config.kind = kind;
  return config;
}

}  // namespace

TEST_CASE_METHOD(Scene, "recipe: Hugging Face's layout") {
  const auto queries = heads_first(q, batch, heads, seq, head_dim),
             keys = heads_first(k, batch, kv_heads, seq, head_dim);
  const Heads wanted_q = turned(model, snapshot(queries), listed), wanted_k = turned(model, snapshot(keys), listed);
#include "blocks/hugging_face.inc"
  check_heads(model, queries, wanted_q);
  check_heads(model, keys, wanted_k);
}

TEST_CASE_METHOD(Scene, "recipe: a fused QKV buffer") {
  std::vector<float> qkv = random.values<float>(batch * seq * (heads + 2 * kv_heads) * head_dim);
  const auto whole = tokens_first(qkv, batch, seq, heads + 2 * kv_heads, head_dim);
  const Heads before = snapshot(whole), after = turned(model, before, listed);
#include "blocks/fused_qkv.inc"
  check_heads(model, whole,
              [&](Index b, Index h, Index t) { return (h < heads + kv_heads ? after : before)(b, h, t); });
}

TEST_CASE_METHOD(Scene, "recipe: a ragged batch") {
  const std::vector<Index> starts{0, 3, 4, 6}, past{10, 2000, 0}, wanted{10, 11, 12, 2000, 0, 1};
  std::vector<float> q = random.values<float>(6 * heads * head_dim);
  const auto whole = tokens_first(q, 6, heads, head_dim);
  const Heads before = snapshot(whole);
#include "blocks/ragged.inc"
  check_heads(model, whole, turned(model, before, [&](Index /*batch*/, Index t) { return at(wanted, t); }));
}

TEST_CASE_METHOD(Scene, "recipe: an offset for each batch item") {
  const std::vector<Index> past = random.positions(batch, 1, 3000);
#include "blocks/item_offsets.inc"
  check_heads(model, q_view, turned(model, old_q, [&](Index b, Index t) { return at(past, b) + t; }));
}

TEST_CASE_METHOD(Scene, "recipe: latent attention, and its indexer") {
  std::vector<float> q, k;
  // Fills Q and K anew, and returns the check of their rotation.
  const auto expect = [&](const Config& for_q, const Config& for_k) {
    q = random.values<float>(batch * seq * heads * for_q.head_dim);
    k = random.values<float>(batch * seq * for_k.head_dim);
    const auto queries = tokens_first(q, batch, seq, heads, for_q.head_dim),
               keys = tokens_first(k, batch, seq, 1, for_k.head_dim);
    const Heads wanted_q = turned(for_q, snapshot(queries), listed), wanted_k = turned(for_k, snapshot(keys), listed);
    return [=] {
      check_heads(for_q, queries, wanted_q);
      check_heads(for_k, keys, wanted_k);
    };
  };
  const auto check_attention =
      expect(with_span(model, 192, 128, RopeKind::Interleaved), with_span(model, 64, 0, RopeKind::Interleaved));
#include "blocks/latent.inc"
  check_attention();
  CHECK(softmax_scale == Approx(0.0721688));

  const auto check_indexer =
      expect(with_span(model, 128, 0, RopeKind::SplitHalf), with_span(model, 128, 0, RopeKind::SplitHalf));
#include "blocks/indexer.inc"
  check_indexer();
}

TEST_CASE_METHOD(Scene, "recipe: ggml") {
  const int n_dims = static_cast<int>(rotary_dim), mode = model.kind == RopeKind::SplitHalf ? 2 : 0;
  const float freq_base = 500000;
  const std::int32_t pos[] = {7, 3, 900, 4, 5};
  std::vector<float> output(q.size());
  const View<float> source = q_view, destination = tokens_first(output, batch, seq, heads, head_dim);
  for (Index thread = 0; thread < threads; ++thread) {
#include "blocks/ggml.inc"
  }
  check_heads(model, destination, turned(model, old_q, [&](Index /*batch*/, Index t) { return pos[t]; }));
}

TEST_CASE_METHOD(Scene, "recipe: ONNX, with each form of position_ids") {
  const Index rotary_embedding_dim = rotary_dim == head_dim ? 0 : rotary_dim;
  const bool interleaved = model.kind == RopeKind::Interleaved;
  const std::vector<float> input = q;
  std::vector<Index> every(200);
  for (Index i = 0; i < 200; ++i) at(every, i) = i;
  for (const std::vector<Index>& position_ids : {std::vector<Index>{}, std::vector<Index>{17}, positions}) {
    const Angles table(model, position_ids.empty() ? positions : every, rotary_dim / 2, [](Index i) { return i; });
    const float *cos_cache = table.cos.data(), *sin_cache = table.sin.data();
    const Index rows = position_ids.empty() ? batch * seq : 200;
    std::vector<float> output(q.size());
#include "blocks/onnx.inc"
    check_heads(model, heads_first(output, batch, heads, seq, head_dim),
                turned(model, snapshot(heads_first(q, batch, heads, seq, head_dim)),
                       position_ids.size() == 1 ? counting_from(17) : listed));
  }
}

TEST_CASE_METHOD(Scene, "recipe: full rows laid out as the head is") {
  const Angles table(model, positions, rotary_dim,
                     [&](Index i) { return model.kind == RopeKind::SplitHalf ? i % (rotary_dim / 2) : i / 2; });
  const float *cos_data = table.cos.data(), *sin_data = table.sin.data();
#include "blocks/full_rows.inc"
  check_q_and_k(model);
}

TEST_CASE_METHOD(Scene, "recipe: full rows in the split layout, whatever the pairing") {
  const Angles table(model, positions, rotary_dim, [&](Index i) { return i % (rotary_dim / 2); });
  const float *cos_data = table.cos.data(), *sin_data = table.sin.data();
#include "blocks/half_of_full_rows.inc"
  check_q_and_k(model);
}

TEST_CASE_METHOD(Scene, "recipe: one step's rows") {
  std::vector<float> memory = random.values<float>(batch * seq * rotary_dim);
  float* row_data = memory.data();
#include "blocks/step_rows.inc"
  check_q_and_k(model);
}

TEST_CASE_METHOD(Scene, "recipe: rows and a matrix for another device") {
  std::vector<float> memory = random.values<float>((2 * batch * seq + head_dim) * head_dim);
  float *cos_data = memory.data(), *sin_data = cos_data + batch * seq * head_dim,
        *matrix = sin_data + batch * seq * head_dim;
#include "blocks/device.inc"
  for_each_index(extents_of(k_view), [&](Index b, Index h, Index t) {
    const Exact x = old_k(b, h, t);
    for (Index i = 0, row = (b * seq + t) * head_dim; i < head_dim; ++i) {
      long double swapped = 0;
      for (Index j = 0; j < head_dim; ++j) swapped += at(x, j) * matrix[j * head_dim + i];
      head_in(k_view, b, h, t)[i] = static_cast<float>(at(x, i) * cos_data[row + i] + swapped * sin_data[row + i]);
    }
  });
  check_heads(model, k_view, turned(model, old_k, listed));
}

TEST_CASE_METHOD(Scene, "norms: on each head") {
  const std::vector<float> q_weight = random.values<float>(head_dim), k_weight = random.values<float>(head_dim);
#include "blocks/head_norm.inc"
  check_heads(model, q_view, scaled(turned(model, normed(old_q, q_weight, 1e-6L), listed), 0.125L), norm_bound);
  check_heads(model, k_view, turned(model, normed(old_k, k_weight, 1e-6L), listed), norm_bound);
}

TEST_CASE_METHOD(Scene, "norms: across heads") {
  const std::vector<float> q_weight = random.values<float>(heads * head_dim);
  for (Index thread = 0; thread < threads; ++thread) {
#include "blocks/norm_across_heads.inc"
  }
  check_heads(model, q_view, turned(model, normed(old_q, q_weight, 1e-5L), listed), norm_bound);
}

TEST_CASE_METHOD(Scene, "norms: with no weights, equal to a norm after the rotation") {
  const std::vector<float> ones(static_cast<std::size_t>(head_dim), 1);
#include "blocks/bare_norm.inc"
  check_heads(model, q_view, normed(turned(model, old_q, listed), ones, 1e-5L), norm_bound);
  check_heads(model, k_view, normed(turned(model, old_k, listed), ones, 1e-5L), norm_bound);
}

TEST_CASE_METHOD(Scene, "norms: after the rotation") {
  // Weights of 1 to 2, so that they enlarge the first pass's error, against the pair's length, at most twofold.
  std::vector<float> q_weight = random.values<float>(head_dim);
  for (float& weight : q_weight) weight = 1.5F + weight / 4;
#include "blocks/norm_after.inc"
  check_heads(model, q_view, normed(turned(model, old_q, listed), q_weight, 1e-5L), 2 * plain_bound + norm_bound);
}
