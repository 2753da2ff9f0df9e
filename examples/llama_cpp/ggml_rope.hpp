// ropekit as the kernel of ggml's RoPE nodes.
#pragma once

#include <ggml.h>

/// Computes one thread's share of a GGML_OP_ROPE or GGML_OP_ROPE_BACK node. It allocates nothing.
/// Like ggml's own kernels, it aborts on bad arguments.
extern "C" void ropekit_ggml_rope(const ggml_tensor* node, int thread, int threads) noexcept;
