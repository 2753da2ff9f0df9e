#include "memory.hpp"

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

#include <atomic>
#include <cstdlib>
#include <new>

namespace {
std::atomic<long> calls_of_new{0};
}

void* operator new(std::size_t bytes, const std::nothrow_t& /*unused*/) noexcept {
  ++calls_of_new;
  return std::malloc(bytes == 0 ? 1 : bytes);
}
void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace test {

long allocations() { return calls_of_new; }

#ifdef _WIN32

Mapping::Mapping(std::size_t bytes) : bytes_(bytes), data_(VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS)) {
  if (data_ == nullptr) throw std::bad_alloc();
}
Mapping::~Mapping() { VirtualFree(data_, 0, MEM_RELEASE); }

char* Mapping::open(std::size_t offset, std::size_t bytes) {
  char* first = static_cast<char*>(data_) + offset;
  if (VirtualAlloc(first, bytes, MEM_COMMIT, PAGE_READWRITE) == nullptr) throw std::bad_alloc();
  return first;
}

#else

Mapping::Mapping(std::size_t bytes)
    : bytes_(bytes), data_(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
  if (data_ == MAP_FAILED) throw std::bad_alloc();
}
Mapping::~Mapping() { munmap(data_, bytes_); }

char* Mapping::open(std::size_t offset, std::size_t bytes) {
  char* first = static_cast<char*>(data_) + offset;
  if (mprotect(first, bytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  return first;
}

#endif

}  // namespace test
