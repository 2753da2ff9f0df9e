// Any views and positions must be refused, or else be safe to rotate in buffers of exactly their size.
#include <fuzzer/FuzzedDataProvider.h>

#include <rope.hpp>

namespace {

using namespace ropekit;

Index number(FuzzedDataProvider& input, Index low, Index high) {
  return input.ConsumeIntegral<std::uint8_t>() < 240 ? input.ConsumeIntegralInRange(low, high)
                                                     : input.ConsumeIntegral<Index>();
}

View<float> any_view(FuzzedDataProvider& input, float* data, Index head_dim) {
  return {data,
          number(input, 0, 2),
          number(input, 0, 5),
          number(input, 0, 5),
          input.ConsumeBool() ? head_dim : number(input, 0, 40),
          number(input, -900, 900),
          number(input, -200, 200),
          number(input, -200, 200)};
}

// Moves an accepted view into memory of its own. False if that would be large.
bool give_memory(View<float>& view, std::vector<float>& memory) {
  if (view.batch == 0 || view.heads == 0 || view.seq == 0) return true;
  Index below = 0, above = view.head_dim;
  for (const Index reach :
       {(view.batch - 1) * view.batch_stride, (view.heads - 1) * view.head_stride, (view.seq - 1) * view.seq_stride}) {
    (reach < 0 ? below : above) += std::abs(reach);
  }
  if (below + above > 100000) return false;
  memory.assign(static_cast<std::size_t>(below + above), 1);
  view.data = memory.data() + below;
  return true;
}

template <class Positions>
void attempt(const RotaryEmbedding<float>& rope, View<float> a, View<float> b, const Positions& positions,
             const std::vector<Index>& slot_of, Part part) {
  std::vector<float> a_memory, b_memory;
  const auto place = [&] { return give_memory(a, a_memory) && give_memory(b, b_memory); };
  const auto has_heads = [](const View<float>& view) { return view.batch > 0 && view.heads > 0 && view.seq > 0; };
  if (rope.check_qk(a, into(b), positions, part) && place()) rope.apply_qk(a, into(b), positions, part);
  if (has_heads(a) && rope.check(a, into(b), positions, to_slots(slot_of), part) && place())
    rope.apply(a, into(b), positions, to_slots(slot_of), part);
  if (rope.check(a, positions) && give_memory(a, a_memory)) rope.apply(a, positions);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  Config config{number(input, 0, 40),
                10000,
                input.ConsumeIntegralInRange(0, 20),
                number(input, 0, 40),
                number(input, 0, 4),
                input.ConsumeBool() ? RopeKind::SplitHalf : RopeKind::Interleaved};
  config.path = static_cast<Path>(input.ConsumeIntegralInRange(0, 4));
  if (!RotaryEmbedding<float>::check_config(config)) return 0;
  const RotaryEmbedding<float> rope(config);

  float shared[256];
  const View<float> a = any_view(input, shared, config.head_dim),
                    b = any_view(input, shared + input.ConsumeIntegral<std::uint8_t>(), config.head_dim);
  std::vector<Index> list(input.ConsumeIntegralInRange<std::size_t>(0, 10));
  for (Index& value : list) value = number(input, -3, 22);
  const Part part{number(input, 0, 3), number(input, 0, 4)};
  switch (input.ConsumeIntegralInRange(0, 3)) {
    case 0: attempt(rope, a, b, list, list, part); break;
    case 1: attempt(rope, a, b, starting_at(number(input, -1, 20)), list, part); break;
    case 2: attempt(rope, a, b, shifted_by(list), list, part); break;
    default:
      attempt(rope, a, b, per_axis(list.data(), number(input, 0, 2), static_cast<Index>(list.size())), list, part);
  }
  return 0;
}
