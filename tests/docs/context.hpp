// What the manual's code takes for granted.
#pragma once

#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <rope.hpp>

using namespace ropekit;

extern Config config;
extern const RotaryEmbedding<float> rope, short_rope, long_rope;
extern Index batch, heads, kv_heads, seq, head_dim, cache_length, blocks, block_size, rows, thread, threads, evicted;
extern float *q, *k, *qkv, *weights, *cos_data, *sin_data, *matrix;
extern const float *q_weight, *k_weight;
extern std::uint16_t* kv_cache;
extern View<float> view, q_view, k_view, keys, saved_keys, next_token;
extern std::vector<int> positions, slot_mapping;
extern GgmlRope args;
GgufValue read_key(const char* name);
GgufValue read_f32_tensor(const char* name);
