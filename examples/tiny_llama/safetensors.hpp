// Reads tensors from a .safetensors file, on a little-endian host. Any fault in the file throws, naming the cause.
#pragma once

#include <cstdint>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "matrix.hpp"

namespace tiny_llama {

class Safetensors {
 public:
  explicit Safetensors(const std::string& path);

  /// An F32, F16 or BF16 tensor that must have this shape. A vector counts as one row.
  Matrix matrix(const std::string& name, std::size_t rows, std::size_t columns);

  /// The values of an I32 tensor.
  std::vector<std::int32_t> integers(const std::string& name);

 private:
  struct Entry {
    std::string dtype;
    std::vector<std::size_t> shape;
    std::uint64_t offset, bytes;
  };

  const Entry& find(const std::string& name) const;
  template <class T>
  std::vector<T> read(std::uint64_t offset, std::uint64_t bytes);
  [[noreturn]] void fail(const std::string& reason) const;

  std::string path_;
  std::ifstream file_;
  std::uint64_t file_bytes_ = 0;
  std::map<std::string, Entry> entries_;
};

}  // namespace tiny_llama
