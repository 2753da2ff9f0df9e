// The dense arithmetic of a decoder, in f32.
#pragma once

#include <cstddef>
#include <vector>

namespace tiny_llama {

/// Row-major. Activations have a row per token, and weights a row per output.
struct Matrix {
  std::size_t rows = 0, columns = 0;
  std::vector<float> values;

  Matrix() = default;
  Matrix(std::size_t row_count, std::size_t column_count)
      : rows(row_count), columns(column_count), values(row_count * column_count) {}

  float* row(std::size_t index) { return values.data() + index * columns; }
  const float* row(std::size_t index) const { return values.data() + index * columns; }
};

float dot(const float* a, const float* b, std::size_t length);

/// `sum += scale * values`.
void add_scaled(float* sum, const float* values, float scale, std::size_t length);

/// `input` times the transpose of `weights`.
Matrix project(const Matrix& input, const Matrix& weights);

/// Divides each row by its root mean square and multiplies it by the single row of `weights`.
Matrix rms_norm(Matrix input, const Matrix& weights, float epsilon);

void softmax(std::vector<float>& scores);

/// `silu(gate) * up`, element by element.
Matrix swiglu(Matrix gate, const Matrix& up);

void add(Matrix& sum, const Matrix& other);

void append_rows(Matrix& matrix, const Matrix& more);

}  // namespace tiny_llama
