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
  const Index unit = input.ConsumeBool() ? 32 : 1;
  const auto stride = [&](Index most) {
    return detail::wrapping_product(number(input, -most / unit, most / unit), unit);
  };
  return {data,
          number(input, 0, 2),
          number(input, 0, 5),
          number(input, 0, 5),
          input.ConsumeBool() ? head_dim : number(input, 0, 40),
          stride(2000),
          stride(500),
          stride(500)};
}

// The same sizes and strides over another format, at the same address.
template <class T>
View<T> as_format(const View<float>& view) {
  return {as<T>(static_cast<void*>(view.data)),
          view.batch,
          view.heads,
          view.seq,
          view.head_dim,
          view.batch_stride,
          view.head_stride,
          view.seq_stride};
}

// Moves an accepted view into memory of its own. False if that would be large.
template <class T>
bool give_memory(View<T>& view, std::vector<T>& memory) {
  if (view.batch == 0 || view.heads == 0 || view.seq == 0) return true;
  Index below = 0, above = view.head_dim;
  for (const Index reach :
       {(view.batch - 1) * view.batch_stride, (view.heads - 1) * view.head_stride, (view.seq - 1) * view.seq_stride}) {
    (reach < 0 ? below : above) += std::abs(reach);
  }
  if (below + above > 100000) return false;
  memory.assign(static_cast<std::size_t>((below + above) / detail::block_of<T>), T{});
  view.data = memory.data() + below / detail::block_of<T>;
  return true;
}

template <class Positions>
void attempt(const RotaryEmbedding<float>& rope, View<float> a, View<float> b, const Positions& positions,
             const std::vector<Index>& slot_of, Part part) {
  std::vector<float> a_memory, b_memory;
  const auto place = [&] { return give_memory(a, a_memory) && give_memory(b, b_memory); };
  const auto has_heads = [](const View<float>& view) { return view.batch > 0 && view.heads > 0 && view.seq > 0; };
  if (rope.check_qk(a, b, positions, part) && place()) rope.apply_qk(a, b, positions, part);
  if (has_heads(a) && rope.check(a, into(b), positions, to_slots(slot_of), part) && place())
    rope.apply(a, into(b), positions, to_slots(slot_of), part);
  if (!rope.check(a, positions) || !give_memory(a, a_memory)) return;
  rope.apply(a, positions);
  if (has_heads(a)) rope.prepare(a, positions)(a.batch - 1, a.heads - 1, a.seq - 1);
}

// The steps that go through the stage: quantised formats, norms, and the caller's own load and store.
struct Staged {
  const RotaryEmbedding<float>& rope;
  const std::vector<Index>& list;
  Weights weights;
  Scale scale;
  Part part;

  template <class From, class To>
  void formats(View<From> a, View<To> b) const {
    std::vector<From> a_memory;
    std::vector<To> b_memory;
    const auto out_of_place = [&](const auto&... arguments) {
      if (!detail::is_empty(a) && rope.check(a, into(b), arguments...) && give_memory(a, a_memory) &&
          give_memory(b, b_memory))
        rope.apply(a, into(b), arguments...);
    };
    const auto in_place = [&](const auto&... arguments) {
      if (rope.check(a, arguments...) && give_memory(a, a_memory)) rope.apply(a, arguments...);
    };
    out_of_place(list, SkipNegative{}, scale, part);
    out_of_place(list, SkipNegative{}, RmsNorm{weights}, to_slots(list), part);
    in_place(shifted_by(list), scale, part);
    in_place(list, RmsNormAcrossHeads{weights}, part);
  }

  void custom(const Extents& from, const Extents& to) const {
    const auto within = [](const Extents& extents) {
      return [extents](Index batch, Index head, Index token, float* values) {
        if ((batch | head | token) < 0 || batch >= extents.batch || head >= extents.heads || token >= extents.seq)
          std::abort();
        std::fill_n(values, extents.head_dim, 1.0F);
      };
    };
    const auto load = loaded_by(from, within(from));
    const auto store = into(stored_by(to, within(to)));
    const RmsNormAcrossHeads norm{weights};
    if (from.heads < 100 && rope.check(load, store, list, SkipNegative{}, norm, to_slots(list), part))
      rope.apply(load, store, list, SkipNegative{}, norm, to_slots(list), part);
  }
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  Config config{input.ConsumeBool() ? 32 * input.ConsumeIntegralInRange(1, 6) : number(input, 0, 40),
                10000,
                input.ConsumeIntegralInRange(0, 20),
                number(input, 0, 40),
                number(input, 0, 4),
                input.ConsumeBool() ? RopeKind::SplitHalf : RopeKind::Interleaved};
  if (input.ConsumeBool()) config.rotary_dim.reset();
  config.path = static_cast<Path>(input.ConsumeIntegralInRange(0, 4));
  if (!RotaryEmbedding<float>::check_config(config)) return 0;
  const RotaryEmbedding<float> rope(config);

  float shared[256];
  static float apart[1];
  const View<float> a = any_view(input, shared, config.head_dim),
                    b = any_view(input, input.ConsumeBool() ? apart : shared + input.ConsumeIntegral<std::uint8_t>(),
                                 config.head_dim);
  std::vector<Index> list(input.ConsumeIntegralInRange<std::size_t>(0, 10));
  for (Index& value : list) value = number(input, -3, 22);
  const Part part{number(input, 0, 3), number(input, 0, 4)};
  const std::vector<float> weights(static_cast<std::size_t>(input.ConsumeIntegralInRange(0, 5) * config.head_dim), 1);
  const Staged staged{
      rope, list, weights.empty() ? no_weights : Weights{weights}, {input.ConsumeBool() ? 1 : 0.5}, part};
  switch (input.ConsumeIntegralInRange(0, 7)) {
    case 0: attempt(rope, a, b, list, list, part); break;
    case 1: attempt(rope, a, b, starting_at(number(input, -1, 20)), list, part); break;
    case 2: attempt(rope, a, b, shifted_by(list), list, part); break;
    case 3: staged.formats(as_format<q8_0>(a), as_format<q8_0>(b)); break;
    case 4: staged.formats(as_format<float8_e4m3>(a), as_format<q8_0>(b)); break;
    case 5: staged.formats(a, as_format<float8_e4m3>(b)); break;
    case 6: staged.custom({a.batch, a.heads, a.seq, a.head_dim}, {b.batch, b.heads, b.seq, b.head_dim}); break;
    default:
      attempt(rope, a, b, per_axis(list.data(), number(input, 0, 2), static_cast<Index>(list.size())), list, part);
  }
  return 0;
}
