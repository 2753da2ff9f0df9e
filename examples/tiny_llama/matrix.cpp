#include "matrix.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tiny_llama {

float dot(const float* a, const float* b, std::size_t length) {
  // Separate sums let the compiler vectorise without reordering any addition.
  constexpr std::size_t lanes = 16;
  float sums[lanes] = {};
  const std::size_t whole = length - length % lanes;
  for (std::size_t i = 0; i < whole; i += lanes) {
    for (std::size_t lane = 0; lane < lanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return std::inner_product(a + whole, a + length, b + whole, std::accumulate(sums, sums + lanes, 0.0F));
}

void add_scaled(float* sum, const float* values, float scale, std::size_t length) {
  for (std::size_t i = 0; i < length; ++i) sum[i] += scale * values[i];
}

Matrix project(const Matrix& input, const Matrix& weights) {
  constexpr std::size_t tile = 16;  // Tokens that stay in cache while the weights stream past.
  Matrix output(input.rows, weights.rows);
  for (std::size_t first = 0; first < input.rows; first += tile) {
    for (std::size_t column = 0; column < weights.rows; ++column) {
      for (std::size_t token = first; token < std::min(first + tile, input.rows); ++token) {
        output.row(token)[column] = dot(input.row(token), weights.row(column), input.columns);
      }
    }
  }
  return output;
}

Matrix rms_norm(Matrix input, const Matrix& weights, float epsilon) {
  for (std::size_t token = 0; token < input.rows; ++token) {
    float* row = input.row(token);
    const float scale = 1 / std::sqrt(dot(row, row, input.columns) / static_cast<float>(input.columns) + epsilon);
    for (std::size_t i = 0; i < input.columns; ++i) row[i] *= scale * weights.values[i];
  }
  return input;
}

void softmax(std::vector<float>& scores) {
  const float largest = *std::max_element(scores.begin(), scores.end());
  for (float& score : scores) score = std::exp(score - largest);
  const auto total = static_cast<float>(std::accumulate(scores.begin(), scores.end(), 0.0));
  for (float& score : scores) score /= total;
}

Matrix swiglu(Matrix gate, const Matrix& up) {
  for (std::size_t i = 0; i < gate.values.size(); ++i) gate.values[i] *= up.values[i] / (1 + std::exp(-gate.values[i]));
  return gate;
}

void add(Matrix& sum, const Matrix& other) { add_scaled(sum.values.data(), other.values.data(), 1, sum.values.size()); }

void append_rows(Matrix& matrix, const Matrix& more) {
  matrix.values.insert(matrix.values.end(), more.values.begin(), more.values.end());
  matrix.rows += more.rows;
  matrix.columns = more.columns;
}

}  // namespace tiny_llama
