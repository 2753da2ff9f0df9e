#include "rope_shim.h"

#include <cstdio>
#include <new>
#include <rope.hpp>

struct RopeShim {
  ropekit::RotaryEmbedding<float> embedding;
};

namespace {

bool refuse(RopeShimError* error, const char* message) {
  if (error != nullptr) std::snprintf(error->message, sizeof error->message, "%s", message);
  return false;
}

bool passes(const ropekit::Status& status, RopeShimError* error) {
  return status.ok() || refuse(error, status.message());
}

}  // namespace

RopeShim* rope_shim_create(int pairing, int64_t head_dim, double base, int64_t max_position, RopeShimError* error) {
  if (pairing != ROPE_SHIM_INTERLEAVED && pairing != ROPE_SHIM_SPLIT_HALF) {
    refuse(error, "pairing must be ROPE_SHIM_INTERLEAVED or ROPE_SHIM_SPLIT_HALF");
    return nullptr;
  }
  ropekit::Config config;
  config.kind = pairing == ROPE_SHIM_INTERLEAVED ? ropekit::RopeKind::Interleaved : ropekit::RopeKind::SplitHalf;
  config.head_dim = head_dim;
  config.base = base;
  config.max_position = max_position;
  try {
    if (!passes(ropekit::RotaryEmbedding<float>::check_config(config), error)) return nullptr;
    return new RopeShim{ropekit::RotaryEmbedding<float>(config)};
  } catch (const std::bad_alloc&) {
    refuse(error, "there is no memory for the table");
    return nullptr;
  }
}

bool rope_shim_apply(const RopeShim* rope, float* data, int64_t seq, int64_t heads, int64_t head_dim,
                     const int32_t* positions, RopeShimError* error) {
  if (rope == nullptr) return refuse(error, "rope is null");
  const auto view = ropekit::tokens_first(data, seq, heads, head_dim);
  const auto list = ropekit::position_list(positions, seq);
  if (!passes(rope->embedding.check(view, list), error)) return false;
  rope->embedding.apply(view, list);  // What `check` accepts cannot throw.
  return true;
}

void rope_shim_destroy(RopeShim* rope) { delete rope; }
