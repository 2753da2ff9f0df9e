// What llama.cpp's graphs do with RoPE, beside the ropekit call that replaces each.
#include <numeric>
#include <rope.hpp>

#include "peers/ggml_graph.hpp"
#include "views.hpp"

namespace bench {
namespace {

using ropekit::GgmlRope;
using ropekit::into;
using Rope = ropekit::RotaryEmbedding<float, split>;

template <class T>
void rope_op(ggml_tensor* to, const ggml_tensor* from, const ggml_tensor* positions, int thread, int threads,
             void* args) {
  const auto view = [](const ggml_tensor* x) {
    return ropekit::tokens_first(static_cast<T*>(x->data), x->ne[2], x->ne[1], x->ne[0]);
  };
  ropekit::apply_ggml(*static_cast<const GgmlRope*>(args), view(from), into(view(to)),
                      ropekit::position_list(static_cast<const std::int32_t*>(positions->data), positions->ne[0]),
                      ropekit::Part{thread, threads});
}

// Out of place. `ropekit` is a node of a graph, so that both sides pay for ggml's dispatch; `call` has no graph.
template <class T>
void race_op(Race& race, const Workload& work, GgmlRope args, bool has_factors) {
  const bool has_axes = (args.mode & GgmlRope::mrope) != 0;
  const auto ids = positions_of(work.seq * (has_axes ? 4 : 1));
  Graph stock, ours;
  ggml_tensor *x = stock.input(work), *positions = stock.list(GGML_TYPE_I32, ids), *factors = nullptr;
  if (has_factors) {
    std::vector<float> values(static_cast<std::size_t>(args.n_dims / 2));
    std::iota(values.begin(), values.end(), 1.0F);
    factors = stock.list(GGML_TYPE_F32, values);
    args.freq_factors = static_cast<const float*>(factors->data);
    args.n_freq_factors = factors->ne[0];
  }
  ggml_tensor* y = has_axes
                       ? ggml_rope_multi(stock.context(), x, positions, factors, args.n_dims, args.sections, args.mode,
                                         args.n_ctx_orig, args.freq_base, args.freq_scale, args.ext_factor, 1, 32, 1)
                       : ggml_rope_ext(stock.context(), x, positions, factors, args.n_dims, args.mode, args.n_ctx_orig,
                                       args.freq_base, args.freq_scale, args.ext_factor, 1, 32, 1);
  stock.plan({y});
  ggml_tensor *own_x = ours.input(work), *own_positions = ours.list(GGML_TYPE_I32, ids);
  ggml_tensor* own_y = ggml_map_custom2(ours.context(), own_x, own_positions, rope_op<T>, 1, &args);
  ours.plan({own_y});
  const Flow own{work.tensor(own_x->data), work.tensor(own_y->data)};
  race.add("ropekit", {own}, [&] { ours.run(); });
  race.add("call", {own}, [&] { rope_op<T>(own_y, own_x, own_positions, 0, 1, &args); });
  race.add("ggml", {{work.tensor(x->data), work.tensor(y->data)}}, [&] { stock.run(); });
  race.run();
}

// The graph has an amount for each cell. It casts a quantised cache to f32, rotates that, and copies it back.
template <class T>
void race_shift(Race& race, const Workload& work) {
  const Rope rope(config_of(work));
  const std::vector<std::int32_t> amounts(work.positions.size(), -256);
  Graph graph;
  ggml_tensor *keys = graph.input(work), *by = graph.list(GGML_TYPE_I32, amounts);
  if (work.type == Type::Q8) {
    ggml_tensor* wide = graph.rope(ggml_cast(graph.context(), keys, GGML_TYPE_F32), by, work, false);
    graph.plan({ggml_cpy(graph.context(), wide, keys)});
  } else {
    graph.plan({graph.rope(keys, by, work, true)});
  }
  const Tensor tensor = work.tensor(keys->data);
  const auto view = view_of<T>(tensor);
  race.add("ropekit", {{tensor}}, [&] { rope.shift(view, amounts); });
  race.add("one_amount", {{tensor}}, [&] { rope.shift(view, -256); });
  race.add("ggml", {{tensor}}, [&] { graph.run(); });
  race.run();
}

// Norms and rotates Q and K, which are f32, and writes K to its cache. `work` is the cache; neither side writes V.
template <class T>
void race_qwen3(Race& race, const Workload& work, Index query_heads) {
  const Workload queries{Type::F32, query_heads, work.seq, work.head_dim};
  const Workload keys{Type::F32, work.heads, work.seq, work.head_dim};
  const Rope rope(config_of(work));
  std::vector<std::int64_t> slots(work.positions.size());
  std::iota(slots.begin(), slots.end(), 0);
  Graph graph;
  ggml_context* context = graph.context();
  ggml_tensor *q = graph.input(queries), *k = graph.input(keys), *cache = graph.input(work);
  ggml_tensor *weight = graph.input(Type::F32, 1, 1, work.head_dim),
              *positions = graph.list(GGML_TYPE_I32, work.positions);
  const auto norm_and_rotate = [&](ggml_tensor* x) {
    return graph.rope(ggml_mul(context, ggml_rms_norm(context, x, 1e-6F), weight), positions, work, false);
  };
  const auto as_rows = [&](ggml_tensor* x) {
    return ggml_reshape_2d(context, x, work.heads * work.head_dim, work.seq);
  };
  ggml_tensor* rotated = norm_and_rotate(q);
  graph.plan(
      {rotated, ggml_set_rows(context, as_rows(cache), as_rows(norm_and_rotate(k)), graph.list(GGML_TYPE_I64, slots))});

  const Flow q_flow{queries.tensor(q->data), queries.tensor(rotated->data)},
      k_flow{keys.tensor(k->data), work.tensor(cache->data)};
  const auto q_in = view_of(q_flow.from), q_out = view_of(q_flow.to), k_in = view_of(k_flow.from);
  const auto k_out = view_of<T>(k_flow.to);
  const ropekit::RmsNorm norm{ropekit::Weights{static_cast<const float*>(weight->data), work.head_dim}};
  race.add("ropekit", {q_flow, k_flow}, [&] {
    rope.apply_qk(ropekit::fused(q_in, into(q_out), norm),
                  ropekit::fused(k_in, into(k_out), norm, ropekit::to_slots(slots)), work.positions);
  });
  race.add("ggml", {q_flow, k_flow}, [&] { graph.run(); });
  race.run();
}

template <class T>
void add_ops(Type type) {
  const auto add = [](const std::string& kind, const Workload& work, const GgmlRope& args, bool has_factors = false) {
    add_race("ggml/op/" + kind + "/" + work.name(), [=](Race& race) { race_op<T>(race, work, args, has_factors); });
  };
  constexpr Index shapes[][3] = {{1, 1, 64},  {1, 1, 128},  {2, 1, 256},  {8, 1, 64},    {8, 1, 128},   {32, 1, 128},
                                 {8, 4, 128}, {32, 16, 80}, {1, 512, 64}, {8, 512, 128}, {32, 512, 128}};
  for (const auto& shape : shapes) {
    const int width = static_cast<int>(shape[2]);
    add("plain", {type, shape[0], shape[1], width}, {width, GgmlRope::neox});
    add("plain", {type, shape[0], shape[1], width, true}, {width, GgmlRope::normal});
  }
  for (const Index seq : {1, 128}) {
    add("plain", {type, 8, seq, 256, false, 64}, {64, GgmlRope::neox});
    add("yarn", {type, 8, seq, 128}, {128, GgmlRope::neox, 4096, 10000, 0.25F, 1});
    add("factors", {type, 8, seq, 128, true}, {128, GgmlRope::normal}, true);
    add("mrope", {type, 8, seq, 128}, {128, GgmlRope::mrope, 0, 10000, 1, 0, 1, 32, 1, {16, 24, 24, 0}});
    add("imrope", {type, 8, seq, 128}, {128, GgmlRope::imrope, 0, 10000, 1, 0, 1, 32, 1, {24, 20, 20, 0}});
  }
}

template <class T>
void add_cache(Type type) {
  for (const Index cells : {512, 2048, 8192}) {
    const Workload work{type, 8, cells, 128};
    add_race("ggml/shift/" + work.name(), [=](Race& race) { race_shift<T>(race, work); });
  }
  for (const Index query_heads : {16, 32}) {
    for (const Index seq : {1, 32, 512}) {
      const Workload work{type, 8, seq, 128};
      add_race("ggml/qwen3/" + std::to_string(query_heads) + "+" + work.name(),
               [=](Race& race) { race_qwen3<T>(race, work, query_heads); });
    }
  }
}

[[maybe_unused]] const bool added = [] {
  add_ops<float>(Type::F32);
  add_ops<ropekit::float16>(Type::F16);
  add_cache<ropekit::float16>(Type::F16);
  add_cache<ropekit::q8_0>(Type::Q8);
  return true;
}();

}  // namespace
}  // namespace bench
