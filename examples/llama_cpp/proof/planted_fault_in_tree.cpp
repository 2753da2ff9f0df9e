// Preloaded, this makes ropekit turn the wrong way. A test that still passes does not compare it with other code.
#include <dlfcn.h>

#include "../ggml_rope.hpp"

void ropekit_ggml_rope(const ggml_tensor* node, int thread, int threads) noexcept {
  static const auto sound = reinterpret_cast<decltype(&ropekit_ggml_rope)>(dlsym(RTLD_NEXT, "ropekit_ggml_rope"));
  ggml_tensor reversed = *node;
  reversed.op = node->op == GGML_OP_ROPE ? GGML_OP_ROPE_BACK : GGML_OP_ROPE;
  sound(&reversed, thread, threads);
}
