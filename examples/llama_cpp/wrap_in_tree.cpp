// The linker's --wrap sends the CPU backend's two RoPE calls here, and gives the stock kernels their __real_ names.
// A backend in reference mode keeps the stock kernels, so llama.cpp's tests compare ropekit with them.
#include <ggml-cpu-impl.h>

#include "ggml_rope.hpp"

extern "C" {

void __real_ggml_compute_forward_rope(const ggml_compute_params* params, ggml_tensor* node);
void __real_ggml_compute_forward_rope_back(const ggml_compute_params* params, ggml_tensor* node);
void __wrap_ggml_compute_forward_rope(const ggml_compute_params* params, ggml_tensor* node);
void __wrap_ggml_compute_forward_rope_back(const ggml_compute_params* params, ggml_tensor* node);

void __wrap_ggml_compute_forward_rope(const ggml_compute_params* params, ggml_tensor* node) {
  if (params->use_ref) return __real_ggml_compute_forward_rope(params, node);
  ropekit_ggml_rope(node, params->ith, params->nth);
}

void __wrap_ggml_compute_forward_rope_back(const ggml_compute_params* params, ggml_tensor* node) {
  if (params->use_ref) return __real_ggml_compute_forward_rope_back(params, node);
  ropekit_ggml_rope(node, params->ith, params->nth);
}
}
