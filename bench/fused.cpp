// Calls that also norm, scale or convert, beside the same work as separate plain loops.
#include <numeric>

#include "views.hpp"

namespace bench {
namespace {

using ropekit::into;
using Rope = ropekit::RotaryEmbedding<float, split>;

// Adds `steps(plain)` for each compiler's build, and runs the race.
template <class Steps>
void run_against(Race& race, const Workload& work, const Flow& flow, const Steps& steps) {
  for (const Plain* plain : plain_builds()) {
    if (flow.to.type == Type::F16 && !plain->has_f16) continue;
    race.add(built_by("plain", plain), {flow}, [&, plain] { steps(*plain); });
  }
  run_beside_apply(race, work);
}

template <class Norm>
void race_norm(Race& race, const Workload& work) {
  const Rope rope(config_of(work));
  const Index width = work.head_dim * (std::is_same_v<Norm, ropekit::RmsNorm> ? 1 : work.heads);
  const Buffer x(Type::F32, work.elements()), y(Type::F32, work.elements(), half_page), weight(Type::F32, width);
  const Flow flow{work.tensor(x.data()), work.tensor(y.data())};
  const auto view = view_of(flow.from), out = view_of(flow.to);
  const Rotation rotation = work.rotation(flow.to, y.data());
  race.add("ropekit", {flow},
           [&] { rope.apply(view, into(out), work.positions, Norm{ropekit::Weights{weight.data<float>(), width}}); });
  run_against(race, work, flow, [&, rows = work.elements() / width](const Plain& plain) {
    plain.norm(x.data<float>(), y.data<float>(), weight.data<float>(), rows, width);
    plain.rotate(rotation);
  });
}

// By -1, so that repeating it changes no sizes.
void race_scale(Race& race, const Workload& work) {
  const Rope rope(config_of(work));
  const Buffer x(Type::F32, work.elements());
  const Tensor tensor = work.tensor(x.data());
  const auto view = view_of(tensor);
  const Rotation rotation = work.rotation(tensor, x.data());
  race.add("ropekit", {{tensor}}, [&] { rope.apply(view, work.positions, ropekit::Scale{-1}); });
  run_against(race, work, {tensor}, [&](const Plain& plain) {
    plain.rotate(rotation);
    plain.touch(tensor, work.head_dim);
  });
}

// The slots count up, so that the plain conversion is one loop.
template <class T, Type Format>
void race_cache_write(Race& race, const Workload& work) {
  const Rope rope(config_of(work));
  const Buffer x(Type::F32, work.elements()), cache(Format, work.elements(), half_page);
  const Flow flow{work.tensor(x.data()), work.tensor_of(Format, cache.data())};
  const auto view = view_of(flow.from);
  const auto paged = ropekit::tokens_first(cache.data<T>(), work.seq, 1, work.heads, work.head_dim);
  std::vector<std::int32_t> slots(work.positions.size());
  std::iota(slots.begin(), slots.end(), 0);
  const Rotation rotation = work.rotation(flow.from, x.data());
  race.add("ropekit", {flow}, [&] { rope.apply(view, into(paged), work.positions, ropekit::to_slots(slots)); });
  run_against(race, work, flow, [&](const Plain& plain) {
    plain.rotate(rotation);
    plain.narrow(x.data<float>(), Format, cache.data(), work.elements());
  });
}

void race_fp8_shift(Race& race, const Workload& work) {
  const Rope rope(config_of(work));
  const Buffer x(Type::Fp8, work.elements()), wide(Type::F32, work.elements(), half_page);
  const Tensor tensor = work.tensor_of(Type::Fp8, x.data());
  const auto view = view_of<ropekit::float8_e4m3>(tensor);
  const Rotation rotation = work.rotation(work.tensor(wide.data()), wide.data());
  race.add("ropekit", {{tensor}}, [&] { rope.shift(view, work.positions); });
  run_against(race, work, {tensor}, [&](const Plain& plain) {
    plain.widen(Type::Fp8, x.data(), wide.data<float>(), work.elements());
    plain.rotate(rotation);
    plain.narrow(wide.data<float>(), Type::Fp8, x.data(), work.elements());
  });
}

// bf16 stands for the caller's own format. Both sides convert it with the same plain loop.
template <bool Loads>
void race_own_format(Race& race, const Workload& work) {
  const Rope rope(config_of(work));
  const Buffer x(Type::F32, work.elements()), own(Type::BF16, work.elements(), half_page);
  const Tensor wide = work.tensor(x.data()), narrow = work.tensor_of(Type::BF16, own.data());
  const Flow flow = Loads ? Flow{narrow, wide} : Flow{wide, narrow};
  const auto view = view_of(wide);
  const ropekit::Extents extents{1, work.heads, work.seq, work.head_dim};
  for (const Plain* plain : plain_builds()) {
    const auto move_head = [plain, narrow](Index /*batch*/, Index head, Index token, float* values) {
      void* at = static_cast<std::uint16_t*>(narrow.data) + token * narrow.seq_stride + head * narrow.head_stride;
      Loads ? plain->widen(Type::BF16, at, values, narrow.head_dim)
            : plain->narrow(values, Type::BF16, at, narrow.head_dim);
    };
    race.add(built_by("ropekit", plain), {flow}, [&, move_head] {
      if constexpr (Loads) {
        rope.apply(ropekit::loaded_by(extents, move_head), into(view), work.positions);
      } else {
        rope.apply(view, into(ropekit::stored_by(extents, move_head)), work.positions);
      }
    });
  }
  const Rotation rotation = work.rotation(wide, x.data());
  run_against(race, work, flow, [&](const Plain& plain) {
    if (Loads) plain.widen(Type::BF16, own.data(), x.data<float>(), work.elements());
    plain.rotate(rotation);
    if (!Loads) plain.narrow(x.data<float>(), Type::BF16, own.data(), work.elements());
  });
}

// Q and K are slices of one projection's output, with a K and a V head for every four of Q.
void race_qkv(Race& race, const Workload& work) {
  const Rope rope(config_of(work));
  const Index key_heads = work.heads / 4;
  const Workload qkv{Type::F32, work.heads + 2 * key_heads, work.seq, work.head_dim};
  const Buffer x(Type::F32, qkv.elements());
  Tensor q_and_k = qkv.tensor(x.data());
  q_and_k.heads -= key_heads;
  const auto all = view_of(qkv.tensor(x.data()));
  race.add("ropekit", {{q_and_k}}, [&] {
    rope.apply_qk(all.slice_heads(0, work.heads), all.slice_heads(work.heads, key_heads), work.positions);
  });
  race.add_plain("plain", work.rotation(q_and_k, x.data()));
  run_beside_apply(race, {Type::F32, q_and_k.heads, work.seq, work.head_dim});
}

[[maybe_unused]] const bool added = [] {
  add_feature("norm", race_norm<ropekit::RmsNorm>);
  add_feature("norm_across_heads", race_norm<ropekit::RmsNormAcrossHeads>);
  add_feature("scale", race_scale);
  add_feature("f16_cache_write", race_cache_write<ropekit::float16, Type::F16>);
  add_feature("fp8_cache_write", race_cache_write<ropekit::float8_e4m3, Type::Fp8>);
  add_feature("fp8_shift", race_fp8_shift);
  add_feature("loaded_by", race_own_format<true>);
  add_feature("stored_by", race_own_format<false>);
  add_feature("fused_qkv", race_qkv);
  return true;
}();

}  // namespace
}  // namespace bench
