// ONNX Runtime's RotaryEmbedding: both layouts, out of place, with every buffer bound beforehand.
#include <onnxruntime_cxx_api.h>

#include <numeric>

#include "peer.hpp"

namespace bench {
namespace {

struct State {
  Ort::Session session{nullptr};
  Ort::IoBinding binding{nullptr};
  Ort::RunOptions options;
  std::vector<Ort::Value> values;
  std::vector<Index> positions;
};

void enter_layout(Race& race, const Workload& work, bool tokens_first) {
  static const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  const auto type =
      work.type == Type::F32 ? ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT : ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;
  const auto shape = tokens_first ? std::vector<Index>{1, work.seq, work.heads * work.head_dim}
                                  : std::vector<Index>{1, work.heads, work.seq, work.head_dim};
  const auto state = std::make_shared<State>();
  state->positions.assign(work.positions.begin(), work.positions.end());

  const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const Index rows[] = {max_position, work.rotary_dim / 2}, ids[] = {1, work.seq};
  const auto owned = [&] {
    return Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size(), type);
  };
  fill(work, state->values.emplace_back(owned()).GetTensorMutableRawData());
  std::vector<std::int32_t> every_position(max_position);
  std::iota(every_position.begin(), every_position.end(), 0);
  for (const Index first : {Index{0}, rows[1]}) {
    state->values.push_back(Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), rows, 2, type));
    gather(work, every_position, first, rows[1], state->values.back().GetTensorMutableRawData());
  }
  state->values.push_back(Ort::Value::CreateTensor(memory, state->positions.data(), state->positions.size(), ids, 2));
  state->values.push_back(owned());

  const std::vector<std::string> names{"x", "cos", "sin", "positions", "y"};
  std::vector<Ort::ValueInfo> inputs, outputs;
  for (std::size_t i = 0; i < names.size(); ++i)
    (i < 4 ? inputs : outputs).emplace_back(names[i], state->values[i].GetTypeInfo().GetConst());
  std::vector<Ort::OpAttr> attributes;
  for (const auto& [name, value] : {std::pair<const char*, Index>{"interleaved", work.interleaved},
                                    {"num_heads", work.heads},
                                    {"rotary_embedding_dim", work.rotary_dim}}) {
    attributes.emplace_back(name, &value, 1, ORT_OP_ATTR_INT);
  }
  Ort::Node node("RotaryEmbedding", "", "rope", {names.begin(), names.begin() + 4}, {"y"}, attributes);
  Ort::Graph graph;
  graph.SetInputs(inputs);
  graph.SetOutputs(outputs);
  graph.AddNode(node);
  Ort::Model model({{"", 23}});
  model.AddGraph(graph);

  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  state->session = Ort::Session(environment, model, options);
  state->binding = Ort::IoBinding(state->session);
  for (std::size_t i = 0; i < 4; ++i) state->binding.BindInput(names[i].c_str(), state->values[i]);
  state->binding.BindOutput("y", state->values[4]);
  race.add(tokens_first ? "onnxruntime/tokens" : "onnxruntime/heads",
           {{work.tensor(state->values[0].GetTensorMutableRawData(), tokens_first),
             work.tensor(state->values[4].GetTensorMutableRawData(), tokens_first)}},
           [state] { state->session.Run(state->options, state->binding); });
}

void enter(Race& race, const Workload& work) {
  if (work.type != Type::F32 && work.type != Type::F16) return;
  for (const bool tokens_first : {true, false}) enter_layout(race, work, tokens_first);
}

[[maybe_unused]] const bool added = add_peer(enter);

}  // namespace
}  // namespace bench
