// Buffers beside pages that fault, and a count of allocations.
#pragma once

#include <cstring>
#include <vector>

namespace test {

// How often this program has called `new`.
long allocations();

// Pages that fault, apart from those opened.
class Mapping {
 public:
  explicit Mapping(std::size_t bytes);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  char* open(std::size_t offset, std::size_t bytes);

 private:
  std::size_t bytes_;
  void* data_;
};

// Room between two guard pages, for a buffer that touches one or the other.
class Guarded {
 public:
  explicit Guarded(std::size_t bytes = page) : bytes_((bytes / page + 1) * page) {}

  template <class T>
  T* place(const std::vector<T>& values, bool at_end) {
    char* first = room_ + (at_end ? bytes_ - values.size() * sizeof(T) : 0);
    return static_cast<T*>(std::memcpy(first, values.data(), values.size() * sizeof(T)));
  }

 private:
  static constexpr std::size_t page = 65536;  // A multiple of every system's.
  std::size_t bytes_;
  Mapping mapping_{bytes_ + 2 * page};
  char* room_ = mapping_.open(page, bytes_);
};

}  // namespace test
