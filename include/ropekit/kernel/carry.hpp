// The elements that do not turn: copied, or converted, scaled and weighted as the call asks.
#pragma once

#include <utility>

#include "chunk.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

template <class Source, class Destination>
struct Carry {
  using Real = RealOf<Source>;

  const Byte* from;
  Byte* to;
  const Byte* weight;
  Real scale;

  template <class Isa, class... Count>
  ROPEKIT_INLINE void step(Index i, Count... count) const {
    Vec<Isa, Real> x, by;
    Isa::template load<Source>(x, from + i * size_of<Source>, count...);
    Isa::fill(by, scale);
    Isa::mul(x, x, by);
    if (weight != nullptr) {
      Isa::template load<Real>(by, weight + i * size_of<Real>, count...);
      Isa::mul(x, x, by);
    }
    Byte* out = to + i * size_of<Destination>;
    if constexpr (std::is_same_v<Destination, bfloat16>) {
      Isa::store_bf16(x, x, out, out, std::pair{count, count}...);
    } else {
      Isa::template store<Destination>(out, x, count...);
    }
  }
};

// Carries what lies before and after the rotated span, or all of a padding token. `norms` is null without a norm.
template <class Isa, class Source, class Destination, class Real>
ROPEKIT_INLINE void carry(const Chunk<Real>& chunk, const Real* norms) {
  for (Index token = 0; token < chunk.tokens; ++token) {
    const bool padding = chunk.rows[token].cos == nullptr;
    const Index runs[2][2] = {{0, padding ? 0 : chunk.offset},
                              {padding ? 0 : chunk.offset + 2 * chunk.pairs, chunk.head_dim}};
    for (const auto& [first, end] : runs) {
      for (Index head = 0; first < end && head < chunk.heads; ++head) {
        Carry<Source, Destination> run{chunk.source.at(head, token) + first * size_of<Source>,
                                       chunk.destination.at(head, token) + first * size_of<Destination>, nullptr,
                                       padding ? 1 : chunk.head_scale};
        if (norms != nullptr && !padding) {
          run.weight = chunk.weight + first * size_of<Real>;
          run.scale *= norms[token * chunk.heads + head];
        }
        if (!std::is_same_v<Source, Destination> || run.weight != nullptr || run.scale != 1) {
          for_each_vector<Isa, Real>(run, end - first);
        } else if (run.from != run.to) {  // As bytes, so that NaN payloads survive.
          std::memcpy(run.to, run.from, static_cast<std::size_t>(end - first) * sizeof(Source));
        }
      }
    }
  }
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
