// What a race rotates, and the memory that holds it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "plain.hpp"

namespace bench {

inline constexpr double base = 10000;
inline constexpr Index max_position = 32768;

const char* name(Type type);
std::size_t bytes_in(Type type, Index elements);

// Convert `count` elements from `first`. For Q8 both are multiples of 32.
void store(Type type, void* data, Index first, Index count, const double* values);
void load(Type type, const void* data, Index first, Index count, double* values);

// Values between -1 and 1 that start `skew` bytes past a page. malloc's large blocks have a skew of 16.
class Buffer {
 public:
  Buffer(Type type, Index count, std::size_t skew = 0);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  template <class T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  std::vector<char> memory_;
  void* data_;
};

// The skew of a destination, so that its stores do not look to the processor like the source's next loads.
inline constexpr std::size_t half_page = 2048;

// `max_position` rows of cosines and then sines, from the C library. They are kept until the program ends.
const void* table_of(Type type, Index rotary_dim);

// From 3000 up, or random.
std::vector<std::int32_t> positions_of(Index count, bool scattered = false);

struct Workload {
  Type type;
  Index heads, seq, head_dim;
  bool interleaved = false;
  Index rotary_dim = head_dim;
  std::vector<std::int32_t> positions = positions_of(seq);

  Index elements() const { return heads * seq * head_dim; }
  std::string shape() const;
  // With the type and the pairing.
  std::string name() const;
  Tensor tensor(void* data, bool tokens_first = true) const {
    return {
        type, data, heads, seq, head_dim, (tokens_first ? 1 : seq) * head_dim, (tokens_first ? heads : 1) * head_dim};
  }
  // The same heads in another type.
  Tensor tensor_of(Type other, void* data) const {
    Tensor result = tensor(data);
    result.type = other;
    return result;
  }
  Rotation rotation(const Tensor& from, void* to) const {
    const void* table = table_of(type == Type::F64 ? type : Type::F32, rotary_dim);
    return {from, to, interleaved, rotary_dim, table, positions.data()};
  }
};

// Each compiler's build of plain.cpp for one instruction set.
std::vector<const Plain*> plain_builds(Build build = Build::Native);

}  // namespace bench
