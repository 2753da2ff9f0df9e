// What an engine author would write without ropekit. plain.cpp is built for each instruction set by each compiler, so
// this header has no functions: the linker could pick a copy that the processor cannot run.
#pragma once

#include <cstdint>

namespace bench {

using Index = std::int64_t;

enum class Type { F32, F16, BF16, F64, Fp8, Q8 };

// Strides count elements.
struct Tensor {
  Type type;
  void* data;
  Index heads, seq, head_dim, head_stride, seq_stride;
};

struct Rotation {
  Tensor from;
  void* to;  // With the same strides, and `from.data` in place.
  bool interleaved;
  Index rotary_dim;
  const void* table;  // A row per position, its cosines and then its sines, in float or for F64 in double.
  const std::int32_t* positions;
};

enum class Build { Native, Avx2, Baseline };

struct Plain {
  Build build;
  const char* compiler;
  bool has_f16;
  void (*rotate)(const Rotation& rotation);
  // In place and split-half, by rows that hold a value for each element.
  void (*rotate_by_full_rows)(const Tensor& x, const float* cos, const float* sin, const std::int32_t* positions);
  // The least that a rotation in place must do: one pass that reads and writes the rotated bytes.
  void (*touch)(const Tensor& x, Index rotary_dim);
  void (*norm)(const float* from, float* to, const float* weight, Index rows, Index width);
  void (*narrow)(const float* from, Type type, void* to, Index count);
  void (*widen)(Type type, const void* from, float* to, Index count);
};

bool enroll(const Plain* plain);

}  // namespace bench
