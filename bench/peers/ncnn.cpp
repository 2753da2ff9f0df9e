// ncnn's RotaryEmbed layer: heads first, out of place, with each token's row already gathered.
#include <layer.h>

#include <cstring>

#include "../workload.hpp"

namespace bench {

std::vector<Peer> ncnn_peers(const Workload& work, const PlainTable& table) {
  if (work.type == Type::F16 || work.type == Type::F64 || work.rotary_dim != work.head_dim || work.multi_axis)
    return {};
  struct State {
    std::unique_ptr<ncnn::Layer> layer{ncnn::create_layer_cpu("RotaryEmbed")};
    ncnn::Option option;
    std::vector<ncnn::Mat> inputs, outputs{1};
  };
  const auto state = std::make_shared<State>();
  state->option.num_threads = 1;
  state->option.use_bf16_storage = work.type == Type::BF16;
  ncnn::ParamDict parameters;
  parameters.set(0, work.interleaved ? 1 : 0);
  state->layer->load_param(parameters);
  state->layer->create_pipeline(state->option);

  const auto size = static_cast<std::size_t>(size_of(work.type));
  const int width = static_cast<int>(work.head_dim), seq = static_cast<int>(work.seq);
  state->inputs.emplace_back(width, seq, static_cast<int>(work.heads), size);
  for (const void* values : {table.cos, table.sin}) {
    ncnn::Mat& rows = state->inputs.emplace_back(width / 2, seq, size);
    const std::size_t bytes = size * static_cast<std::size_t>(width / 2);
    for (int t = 0; t < seq; ++t) {
      std::memcpy(rows.row<char>(t),
                  static_cast<const char*>(values) +
                      bytes * static_cast<std::size_t>(work.positions[static_cast<std::size_t>(t)]),
                  bytes);
    }
  }
  state->outputs[0].create_like(state->inputs[0]);  // The layer keeps an output of the right shape.
  return {{false, state->inputs[0].data, state->outputs[0].data,
           [state] { state->layer->forward(state->inputs, state->outputs, state->option); }}};
}

}  // namespace bench
