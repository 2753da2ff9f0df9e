// Tensors in a format or layout that ropekit does not know: the caller says how one head is loaded or stored.
#pragma once

#include <utility>

#include "version.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// The sizes of such a tensor. For a paged cache, `batch` counts its blocks and `seq` the tokens in one.
struct Extents {
  Index batch = 1;
  Index heads = 0;
  Index seq = 0;
  Index head_dim = 0;
};

namespace detail {

template <class Load>
struct LoadedBy : Extents {
  Load load;
};

template <class Store>
struct StoredBy : Extents {
  Store store;
};

}  // namespace detail

/// In place of a source view. `load(batch, head, token, float* values)` writes that head's `head_dim` values; a
/// `double` rope passes `double*`. It is called once for each head, or twice under `RmsNormAcrossHeads`.
///
/// The call needs a destination. That may be the same memory, since a head is never loaded after it was stored. ropekit
/// cannot see this memory, so it checks no overlap with it.
template <class Load>
detail::LoadedBy<Load> loaded_by(const Extents& extents, Load load) {
  return {extents, std::move(load)};
}

/// In place of a destination view, inside `into()`. `store(batch, head, token, float* values)` gets each rotated head
/// once, while it is in the first-level cache, and may overwrite `values`. With `to_slots`, `batch` and `token` are the
/// slot's block and its place there.
template <class Store>
detail::StoredBy<Store> stored_by(const Extents& extents, Store store) {
  return {extents, std::move(store)};
}

ROPEKIT_NAMESPACE_END
