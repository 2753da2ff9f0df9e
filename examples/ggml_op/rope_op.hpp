// ropekit as a custom op of a ggml graph. It runs on ggml's threads, allocates nothing and keeps no table.
#pragma once

#include <ggml.h>

#include <cstdint>
#include <rope.hpp>

namespace rope_op {

/// ggml lists extents innermost first, [head_dim, heads, seq, batch], and counts strides in bytes.
template <class T>
ropekit::View<T> view_of(const ggml_tensor* tensor) {
  const auto stride = [&](int axis) { return static_cast<ropekit::Index>(tensor->nb[axis] / sizeof(T)); };
  const int64_t* size = tensor->ne;
  return {static_cast<T*>(tensor->data), size[3], size[1], size[2], size[0], stride(3), stride(1), stride(2)};
}

template <class T>
void rotate(ggml_tensor* out, const ggml_tensor* in, const ggml_tensor* positions, const ropekit::GgmlRope& args,
            ropekit::Part part) {
  constexpr ropekit::Index capacity = ropekit::max_head_dim / 2;
  double per_pair[capacity];
  std::uint8_t axis_of_pair[capacity];
  const ropekit::FrequencySpan frequencies = ropekit::write_frequencies(args, per_pair, axis_of_pair, capacity);
  const ropekit::ComputedRope<float> rope(ropekit::layout_from_ggml(args, in->ne[0]), frequencies);

  // The modes with sections have four positions per token, an axis at a time.
  const auto ids = ropekit::per_axis(static_cast<const std::int32_t*>(positions->data), frequencies.axes,
                                     positions->ne[0] / frequencies.axes);
  rope.apply(view_of<const T>(in), ropekit::into(view_of<T>(out)), ids, part);
}

// An exception must not unwind through ggml's C frames, and an op has no way to fail but ggml's own.
inline void compute(ggml_tensor* out, const ggml_tensor* in, const ggml_tensor* positions, int thread, int threads,
                    void* args) noexcept try {
  const auto typed = in->type == GGML_TYPE_F16 ? rotate<ropekit::float16> : rotate<float>;
  typed(out, in, positions, *static_cast<const ropekit::GgmlRope*>(args), {thread, threads});
} catch (const ropekit::Error& error) {
  GGML_ABORT("ropekit: %s", error.what());
}

/// Takes the place of ggml_rope_ext and ggml_rope_multi. `args` must outlive the graph.
inline ggml_tensor* add(ggml_context* context, ggml_tensor* in, ggml_tensor* positions, ropekit::GgmlRope* args) {
  GGML_ASSERT(in->type == GGML_TYPE_F32 || in->type == GGML_TYPE_F16);
  GGML_ASSERT(in->nb[0] == ggml_type_size(in->type));
  GGML_ASSERT(positions->type == GGML_TYPE_I32 && ggml_is_vector(positions) && ggml_is_contiguous(positions));
  return ggml_map_custom2(context, in, positions, compute, GGML_N_TASKS_MAX, args);
}

}  // namespace rope_op
