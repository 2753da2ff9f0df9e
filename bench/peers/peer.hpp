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
