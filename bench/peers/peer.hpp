// Another library's rotation. Each adapter that CMake builds adds itself before `main` starts.
#pragma once

#include <cstring>
#include <memory>

#include "../race.hpp"

namespace bench {

// Adds its contenders, on buffers of their own, or none for a workload that the library cannot do.
using Peer = void (*)(Race&, const Workload&);

inline std::vector<Peer>& peers() {
  static std::vector<Peer> all;
  return all;
}

inline bool add_peer(Peer peer) {
  peers().push_back(peer);
  return true;
}

// For an input that the peer allocates. Pages that were never written are all one page of zeros, which stays in cache.
inline void fill(const Workload& work, void* input) {
  std::memcpy(input, Buffer(work.type, work.elements()).data(), bytes_in(work.type, work.elements()));
}

// Packs `count` values from `first` of the table's row for each position, in the workload's type.
inline void gather(const Workload& work, const std::vector<std::int32_t>& positions, Index first, Index count,
                   void* to) {
  const auto* table = static_cast<const char*>(table_of(work.type, work.rotary_dim));
  auto* next = static_cast<char*>(to);
  for (const Index position : positions) {
    std::memcpy(next, table + bytes_in(work.type, position * work.rotary_dim + first), bytes_in(work.type, count));
    next += bytes_in(work.type, count);
  }
}

}  // namespace bench
