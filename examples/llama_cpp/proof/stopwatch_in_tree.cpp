// A program's own function takes precedence over a shared library's. So the backend calls this file's wrapper, which
// calls the library's: what is timed is the library as users build it.
#include "stopwatch.hpp"

#include <dlfcn.h>
#include <ggml-cpu-impl.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>
#include <vector>

namespace stopwatch {
namespace {

struct Lap {
  ggml_type type;
  std::chrono::duration<double> time;
};

// Each thread writes to cache lines of its own.
struct alignas(128) Thread {
  std::vector<Lap> laps;
};

Thread threads[max_threads];
Kernel chosen = ropekit;

// Flips sign bits in this thread's share of the tokens, or of one token's heads.
void touch(const ggml_compute_params* params, const ggml_tensor* node) {
  const ggml_tensor* source = node->src[0];
  const int64_t heads = node->ne[1], rows = heads * node->ne[2];
  const std::size_t words = node->nb[1] / sizeof(uint32_t);
  const int64_t first = rows * params->ith / params->nth, end = rows * (params->ith + 1) / params->nth;
  for (int64_t row = first, head = first % heads, token = first / heads; row < end; ++row) {
    const auto at = [&](const ggml_tensor* tensor) {
      return reinterpret_cast<uint32_t*>(static_cast<char*>(tensor->data) + head * tensor->nb[1] +
                                         token * tensor->nb[2]);
    };
    const uint32_t* in = at(source);
    uint32_t* out = at(node);
#pragma GCC ivdep
    for (std::size_t i = 0; i < words; ++i) out[i] = in[i] ^ 0x80000000;
    if (++head == heads) head = 0, ++token;
  }
}

}  // namespace

void restart(Kernel kernel) {
  chosen = kernel;
  for (Thread& thread : threads) thread.laps.clear();
}

double seconds_inside(ggml_type type) {
  double total = 0;
  for (std::size_t node = 0; node < threads[0].laps.size(); ++node) {
    double slowest = 0;
    for (const Thread& thread : threads) {
      if (!thread.laps.empty()) slowest = std::max(slowest, thread.laps.at(node).time.count());
    }
    if (threads[0].laps[node].type == type) total += slowest;
  }
  if (total == 0) throw std::runtime_error(std::string("the CPU ran no RoPE node in ") + ggml_type_name(type));
  return total;
}

extern "C" void __wrap_ggml_compute_forward_rope(const ggml_compute_params* params, ggml_tensor* node) {
  static const auto library = reinterpret_cast<decltype(&__wrap_ggml_compute_forward_rope)>(dlsym(RTLD_NEXT, __func__));
  ggml_compute_params switched = *params;
  switched.use_ref = chosen == stock;  // For this node alone. The stock RoPE has no slower reference form.
  const auto start = std::chrono::steady_clock::now();
  chosen == floor ? touch(params, node) : library(&switched, node);
  const auto time = std::chrono::steady_clock::now() - start;
  threads[params->ith].laps.push_back({node->type, time});
}

}  // namespace stopwatch
