// A ggml graph as an engine runs it: allocated by ggml, planned once, on a kept pool of one thread.
#pragma once

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <ggml.h>

#include <cstring>
#include <list>
#include <memory>

#include "../workload.hpp"

namespace bench {

class Graph {
 public:
  Graph() { ggml_cpu_init(); }

  ggml_context* context() const { return context_.get(); }

  // Tokens first, with values.
  ggml_tensor* input(Type type, Index heads, Index seq, Index head_dim) {
    const ggml_type own = type == Type::F32 ? GGML_TYPE_F32 : (type == Type::F16 ? GGML_TYPE_F16 : GGML_TYPE_Q8_0);
    ggml_tensor* x = ggml_new_tensor_3d(context(), own, head_dim, heads, seq);
    x->data = buffers_.emplace_back(type, ggml_nelements(x)).data();
    return x;
  }
  ggml_tensor* input(const Workload& work) { return input(work.type, work.heads, work.seq, work.head_dim); }

  // A copy of `values`.
  template <class T>
  ggml_tensor* list(ggml_type type, const std::vector<T>& values) {
    ggml_tensor* x = ggml_new_tensor_1d(context(), type, static_cast<Index>(values.size()));
    x->data = buffers_.emplace_back(Type::F64, ggml_nelements(x)).data();
    std::memcpy(x->data, values.data(), ggml_nbytes(x));
    return x;
  }

  ggml_tensor* rope(ggml_tensor* x, ggml_tensor* positions, const Workload& work, bool in_place) const {
    return (in_place ? ggml_rope_ext_inplace : ggml_rope_ext)(
        context(), x, positions, nullptr, static_cast<int>(work.rotary_dim),
        work.interleaved ? GGML_ROPE_TYPE_NORMAL : GGML_ROPE_TYPE_NEOX, 0, base, 1, 0, 1, 32, 1);
  }

  // After this the outputs have their memory.
  void plan(const std::vector<ggml_tensor*>& outputs) {
    for (ggml_tensor* output : outputs) {
      ggml_set_output(output);
      ggml_build_forward_expand(graph_, output);
    }
    ggml_gallocr_alloc_graph(allocator_.get(), graph_);
    ggml_threadpool_params one_thread = ggml_threadpool_params_default(1);
    pool_.reset(ggml_threadpool_new(&one_thread));
    plan_ = ggml_graph_plan(graph_, 1, pool_.get());
    scratch_.resize(plan_.work_size);
    plan_.work_data = scratch_.data();
  }

  void run() { ggml_graph_compute(graph_, &plan_); }

 private:
  std::unique_ptr<ggml_context, decltype(&ggml_free)> context_{ggml_init({1 << 20, nullptr, true}), ggml_free};
  std::unique_ptr<ggml_gallocr, decltype(&ggml_gallocr_free)> allocator_{
      ggml_gallocr_new(ggml_backend_cpu_buffer_type()), ggml_gallocr_free};
  std::unique_ptr<ggml_threadpool, decltype(&ggml_threadpool_free)> pool_{nullptr, ggml_threadpool_free};
  ggml_cgraph* graph_ = ggml_new_graph(context());
  std::list<Buffer> buffers_;
  std::vector<std::uint8_t> scratch_;
  ggml_cplan plan_{};
};

}  // namespace bench
