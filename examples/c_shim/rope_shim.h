// ropekit for an engine written in C: copy this file and rope_shim.cpp. No exception leaves these functions.
#ifndef ROPE_SHIM_H
#define ROPE_SHIM_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct RopeShim RopeShim;  // NOLINT(modernize-use-using): C reads this too.

/// Why a call was refused. Pass NULL in its place to do without the text.
typedef struct {  // NOLINT(modernize-use-using)
  char message[384];
} RopeShimError;

/// Zero is not a pairing, so a forgotten one is refused.
enum { ROPE_SHIM_INTERLEAVED = 1, ROPE_SHIM_SPLIT_HALF = 2 };

/// Returns NULL and fills `error` on failure. The result may be shared between threads.
RopeShim* rope_shim_create(int pairing, int64_t head_dim, double base, int64_t max_position, RopeShimError* error);

/// Rotates packed `[seq, heads, head_dim]` in place, with one position per token. On failure it returns false, fills
/// `error` and leaves `data` as it was.
bool rope_shim_apply(const RopeShim* rope, float* data, int64_t seq, int64_t heads, int64_t head_dim,
                     const int32_t* positions, RopeShimError* error);

/// Accepts NULL.
void rope_shim_destroy(RopeShim* rope);

#ifdef __cplusplus
}
#endif
#endif
