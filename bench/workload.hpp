// What one race rotates. Free of ropekit, because units built with -m flags include it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace bench {

using Index = std::int64_t;

enum class Type { F32, F16, BF16, F64 };

inline Index size_of(Type type) { return type == Type::F64 ? 8 : (type == Type::F32 ? 4 : 2); }

struct Workload {
  Type type;
  bool interleaved;
  Index heads, seq, head_dim, rotary_dim;
  std::vector<std::int32_t> positions;
  bool multi_axis = false;  // Then `positions` is [4][seq], and the sections are a quarter and two three-eighths.

  Index elements() const { return heads * seq * head_dim; }
  std::size_t bytes() const { return static_cast<std::size_t>(elements() * size_of(type)); }
};

inline constexpr double base = 10000;
inline constexpr Index max_position = 32768;

// A row per position, `[max_position][rotary_dim / 2]`, as engines keep it.
struct PlainTable {
  const void *cos, *sin;
};

// Another library's rotation, ready to run on buffers of its own.
struct Peer {
  bool tokens_first;
  void* input;
  const void* output;
  std::function<void()> run;
};

// Each gives nothing for a workload that it cannot do. `table` holds values of the workload's type.
std::vector<Peer> ncnn_peers(const Workload& work, const PlainTable& table);
std::vector<Peer> onnxruntime_peers(const Workload& work, const PlainTable& table);
std::vector<Peer> ggml_peers(const Workload& work, const PlainTable& table);

// plain_loop.cpp, built once for this machine and once for AVX2. `table` holds floats, or doubles for F64.
namespace native {
void plain_loop(const Workload& work, bool tokens_first, const PlainTable& table, void* data);
void memory_floor(const Workload& work, void* data);
// These two take F32 and BF16. The cache is f16, tokens first.
void plain_norm(const Workload& work, const float* weight, void* data);
void plain_cache_write(const Workload& work, bool tokens_first, const void* data, const std::int32_t* slots,
                       void* cache);
}  // namespace native
namespace avx2 {
void plain_loop(const Workload& work, bool tokens_first, const PlainTable& table, void* data);
}  // namespace avx2

}  // namespace bench
