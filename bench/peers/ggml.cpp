// ggml_rope_ext: tokens first and in place.
#include "ggml_graph.hpp"
#include "peer.hpp"

namespace bench {
namespace {

void enter(Race& race, const Workload& work) {
  if (work.type != Type::F32 && work.type != Type::F16) return;
  const auto graph = std::make_shared<Graph>();
  ggml_tensor* x = graph->input(work);
  graph->plan({graph->rope(x, graph->list(GGML_TYPE_I32, work.positions), work, true)});
  race.add("ggml/tokens", {{work.tensor(x->data)}}, [graph] { graph->run(); });
}

[[maybe_unused]] const bool added = add_peer(enter);

}  // namespace
}  // namespace bench
