#include "ggml_rope.hpp"

#include <algorithm>
#include <cstring>
#include <rope.hpp>

namespace {

// ggml lists extents innermost first, [head_dim, heads, seq, batch], and counts strides in bytes.
template <class T>
ropekit::View<T> view_of(const ggml_tensor* tensor) {
  GGML_ASSERT(tensor->nb[0] == sizeof(T) && (tensor->nb[1] | tensor->nb[2] | tensor->nb[3]) % sizeof(T) == 0);
  const auto stride = [&](int axis) { return static_cast<ropekit::Index>(tensor->nb[axis] / sizeof(T)); };
  const int64_t* size = tensor->ne;
  return {static_cast<T*>(tensor->data), size[3], size[1], size[2], size[0], stride(3), stride(1), stride(2)};
}

// The slots are those that ggml_rope_ext and its setters fill. A ggml without a setter leaves its slot 0.
ropekit::GgmlRope arguments_of(const ggml_tensor* node) {
  const int32_t* slots = node->op_params;
  float reals[6];
  std::memcpy(reals, slots + 5, sizeof reals);
  ropekit::GgmlRope args{slots[1], slots[2], slots[4], reals[0], reals[1], reals[2], reals[3], reals[4], reals[5]};
  std::copy_n(slots + 11, 4, args.sections);
  args.truncate = slots[3] == 0;
  args.n_offs = slots[15];
  args.backward = node->op == GGML_OP_ROPE_BACK;
  if (const ggml_tensor* factors = node->src[2]) {
    args.freq_factors = static_cast<const float*>(factors->data);
    args.n_freq_factors = factors->ne[0];
  }
  return args;
}

template <class T>
void rotate(const ggml_tensor* node, ropekit::Part part) {
  const ggml_tensor* positions = node->src[1];
  ropekit::apply_ggml(arguments_of(node), view_of<const T>(node->src[0]), ropekit::into(view_of<T>(node)),
                      ropekit::position_list(static_cast<const int32_t*>(positions->data), positions->ne[0]), part);
}

}  // namespace

// An exception must not unwind through ggml's C frames.
void ropekit_ggml_rope(const ggml_tensor* node, int thread, int threads) noexcept try {
  if (node->type == GGML_TYPE_F32) return rotate<float>(node, {thread, threads});
  if (node->type == GGML_TYPE_F16) return rotate<ropekit::float16>(node, {thread, threads});
  if (node->type == GGML_TYPE_BF16) return rotate<ropekit::bfloat16>(node, {thread, threads});
  GGML_ABORT("ropekit: ggml's RoPE takes f32, f16 or bf16, not %s", ggml_type_name(node->type));
} catch (const ropekit::Error& error) {
  GGML_ABORT("ropekit: %s", error.what());
}
