// ncnn's RotaryEmbed layer: heads first, out of place, with each token's row already gathered.
#include <layer.h>

#include "peer.hpp"

namespace bench {
namespace {

void enter(Race& race, const Workload& work) {
  if (work.type == Type::F16 || work.type == Type::F64 || work.rotary_dim != work.head_dim) return;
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

  const auto size = bytes_in(work.type, 1);
  const int width = static_cast<int>(work.head_dim), seq = static_cast<int>(work.seq);
  fill(work, state->inputs.emplace_back(width, seq, static_cast<int>(work.heads), size).data);
  for (const int first : {0, width / 2})
    gather(work, work.positions, first, width / 2, state->inputs.emplace_back(width / 2, seq, size).data);
  state->outputs[0].create_like(state->inputs[0]);  // The layer keeps an output of the right shape.
  race.add("ncnn/heads", {{work.tensor(state->inputs[0].data, false), work.tensor(state->outputs[0].data, false)}},
           [state] { state->layer->forward(state->inputs, state->outputs, state->option); });
}

[[maybe_unused]] const bool added = add_peer(enter);

}  // namespace
}  // namespace bench
