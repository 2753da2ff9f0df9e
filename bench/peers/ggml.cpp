// ggml_rope_ext and ggml_rope_multi: tokens first, in place, on a planned graph and a kept thread pool.
#include <ggml-cpu.h>
#include <ggml.h>

#include <cstring>

#include "../workload.hpp"

namespace bench {

std::vector<Peer> ggml_peers(const Workload& work, const PlainTable& /*table*/) {
  if (work.type != Type::F32 && work.type != Type::F16) return {};
  struct State {
    std::unique_ptr<ggml_context, decltype(&ggml_free)> context{nullptr, ggml_free};
    std::unique_ptr<ggml_threadpool, decltype(&ggml_threadpool_free)> pool{nullptr, ggml_threadpool_free};
    std::vector<std::uint8_t> scratch;
    ggml_cplan plan{};
  };
  const auto state = std::make_shared<State>();
  state->context.reset(ggml_init({work.bytes() + (4 << 20), nullptr, false}));
  ggml_context* context = state->context.get();
  ggml_tensor* x = ggml_new_tensor_3d(context, work.type == Type::F32 ? GGML_TYPE_F32 : GGML_TYPE_F16, work.head_dim,
                                      work.heads, work.seq);
  ggml_tensor* positions = ggml_new_tensor_1d(context, GGML_TYPE_I32, static_cast<Index>(work.positions.size()));
  std::memcpy(positions->data, work.positions.data(), ggml_nbytes(positions));

  const int width = static_cast<int>(work.rotary_dim);
  int sections[] = {width / 8, width * 3 / 16, width * 3 / 16, 0};
  ggml_cgraph* graph = ggml_new_graph(context);
  ggml_build_forward_expand(
      graph, work.multi_axis ? ggml_rope_multi_inplace(context, x, positions, nullptr, width, sections,
                                                       GGML_ROPE_TYPE_MROPE, 0, base, 1, 0, 1, 32, 1)
                             : ggml_rope_ext_inplace(context, x, positions, nullptr, width,
                                                     work.interleaved ? GGML_ROPE_TYPE_NORMAL : GGML_ROPE_TYPE_NEOX, 0,
                                                     base, 1, 0, 1, 32, 1));

  ggml_threadpool_params one_thread = ggml_threadpool_params_default(1);
  state->pool.reset(ggml_threadpool_new(&one_thread));
  state->plan = ggml_graph_plan(graph, 1, state->pool.get());
  state->scratch.resize(state->plan.work_size);
  state->plan.work_data = state->scratch.data();
  return {{true, x->data, x->data, [state, graph] { ggml_graph_compute(graph, &state->plan); }}};
}

}  // namespace bench
