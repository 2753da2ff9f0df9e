// Slices of a view, and the edits of strides that they replace.
#include "support/steps.hpp"

using namespace test;

TEST_CASE("a call on a slice turns those heads and no others") {
  for_each_trial(12, [](Random& random, const Trial& trial) {
    const RotaryEmbedding<float> rope(trial.config);
    const auto stretch = [&](Index length) {
      const Index first = random.between(0, length - 1);
      return std::pair{first, random.between(1, length - first)};
    };
    const auto items = stretch(trial.shape.batch), heads = stretch(trial.shape.heads),
               tokens = stretch(trial.shape.seq);
    Tensor<float> got(random, trial.shape), wanted = got;
    rope.shift(got.view()
                   .slice_batch(items.first, items.second)
                   .slice_heads(heads.first, heads.second)
                   .slice_tokens(tokens.first, tokens.second),
               7);
    for_each_head({items.second, heads.second, tokens.second, 0}, [&](Index b, Index h, Index t) {
      rope.shift(
          heads_first(wanted.head(items.first + b, heads.first + h, tokens.first + t), 1, 1, trial.shape.head_dim), 7);
    });
    CHECK(same_bits(got.memory, wanted.memory));
  });
}

TEST_CASE("a slice may be empty, but may not leave its view") {
  Floats x(3 * 3 * 3 * 8);
  const auto view = tokens_first(x, 3, 3, 3, 8);
  for (const auto slice : {&View<float>::slice_batch, &View<float>::slice_heads, &View<float>::slice_tokens}) {
    CHECK(detail::is_empty((view.*slice)(3, 0)));
    CHECK((view.*slice)(0, 3).data == x.data());
    for (const auto& bad : {std::pair<Index, Index>{-1, 1}, {0, -1}, {0, 4}, {3, 1}, {4, 0}, {1, INT64_MAX}}) {
      CHECK_THROWS_WITH((view.*slice)(bad.first, bad.second), mentions("leaves the view's 3"));
    }
  }
}

TEST_CASE("Q and K are slices of a fused buffer, and a stale batch_stride is refused") {
  const Index batch = GENERATE(2, 3, 4), seq = GENERATE(1, 2), heads = GENERATE(1, 2, 4), kv_heads = GENERATE(1, 2);
  CAPTURE(batch, seq, heads, kv_heads);
  const Index all = heads + 2 * kv_heads;
  const RotaryEmbedding<float> rope(config_of(8, RopeKind::SplitHalf, 16));
  Floats got = Random(1).values<float>(batch * seq * all * 8), wanted = got;
  const auto qkv = tokens_first(got, batch, seq, all, 8);

  auto q = qkv.slice_heads(0, heads), k = qkv.slice_heads(heads, kv_heads);
  rope.apply_qk(q, k, shifted_by(5));
  for (Index token = 0; token < batch * seq; ++token)
    rope.shift(tokens_first(wanted.data() + token * all * 8, 1, heads + kv_heads, 8), 5);
  CHECK(same_bits(got, wanted));

  q = tokens_first(q.data, batch, seq, heads, 8);
  k = tokens_first(k.data, batch, seq, kv_heads, 8);
  q.seq_stride = k.seq_stride = all * 8;
  CHECK_FALSE(rope.check_qk(q, k, shifted_by(5)).ok());
  // One token of `[seq, batch, heads, head_dim]` is the one layout that such an edit cannot be told from.
  if (seq > 1 || all != batch * heads) CHECK_FALSE(rope.check(q, shifted_by(5)).ok());
  q.batch_stride = k.batch_stride = seq * all * 8;
  CHECK(rope.check_qk(q, k, shifted_by(5)).ok());
}
