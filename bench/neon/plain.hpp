// The loop that an engine author would write, over one token's heads. `std::uint16_t` stands for bf16.
#pragma once

#include <cstdint>

template <class T, bool Interleaved>
void plain_loop(T* x, const float* cos, const float* sin, std::int64_t heads, std::int64_t pairs);
