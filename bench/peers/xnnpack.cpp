// XNNPACK's RoPE operator, out of place, and its best x86 kernel called for each head. Both take f32, split-half and
// tokens first, with each token's row already gathered. The kernel is internal, so this needs the static library.
#include <xnnpack.h>

#include "peer.hpp"

#ifdef __x86_64__
extern "C" {
using BareKernel = void(std::size_t bytes, const float* x, const float* row, float* y, const void* parameters);
BareKernel xnn_f32_vcmul_ukernel__avx512f_u32, xnn_f32_vcmul_ukernel__fma3_u16;
}
#endif

namespace bench {
namespace {

struct State {
  Buffer x, y, rows;
  xnn_operator_t rope = nullptr;

  explicit State(const Workload& work)
      : x(Type::F32, work.elements()),
        y(Type::F32, work.elements(), half_page),
        rows(Type::F32, work.seq * work.head_dim) {}
  ~State() { xnn_delete_operator(rope); }
};

void enter(Race& race, const Workload& work) {
  if (work.type != Type::F32 || work.interleaved || work.rotary_dim != work.head_dim) return;
  const auto state = std::make_shared<State>(work);
  auto *x = state->x.data<float>(), *y = state->y.data<float>(), *rows = state->rows.data<float>();
  gather(work, work.positions, 0, work.head_dim, rows);
  const auto seq = static_cast<std::size_t>(work.seq), heads = static_cast<std::size_t>(work.heads),
             width = static_cast<std::size_t>(work.head_dim);
  xnn_initialize(nullptr);
  xnn_create_rope_nthc_f32(0, &state->rope);
  xnn_reshape_rope_nthc_f32(state->rope, 1, seq, heads, width, nullptr);
  xnn_setup_rope_nthc_f32(state->rope, x, rows, y);
  race.add("xnnpack/tokens", {{work.tensor(x), work.tensor(y)}}, [state] { xnn_run_operator(state->rope, nullptr); });
#ifdef __x86_64__
  if (!__builtin_cpu_supports("fma")) return;
  BareKernel* const kernel =
      __builtin_cpu_supports("avx512f") ? xnn_f32_vcmul_ukernel__avx512f_u32 : xnn_f32_vcmul_ukernel__fma3_u16;
  for (float* to : {x, y}) {
    race.add(to == x ? "kernel/tokens" : "kernel_out/tokens", {{work.tensor(x), work.tensor(to)}}, [=] {
      for (std::size_t t = 0, at = 0; t < seq; ++t) {
        for (std::size_t head = 0; head < heads; ++head, at += width)
          kernel(width / 2 * sizeof(float), x + at, rows + t * width, to + at, nullptr);
      }
    });
  }
#endif
}

[[maybe_unused]] const bool added = add_peer(enter);

}  // namespace
}  // namespace bench
