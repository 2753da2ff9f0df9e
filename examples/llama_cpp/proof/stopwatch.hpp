// Chooses the kernel of llama.cpp's RoPE nodes, and times it.
#pragma once

#include <ggml.h>

namespace stopwatch {

/// `floor` only reads and writes each element, which is the least that any kernel must do.
enum Kernel { stock, ropekit, floor, kernel_count };
constexpr int max_threads = 2;

/// Forgets the nodes timed so far. Call it between graphs.
void restart(Kernel kernel);

/// The seconds inside the nodes of `type` since `restart`. A node counts as long as its slowest thread took, since the
/// next node waits for that one. Throws if there was no such node.
double seconds_inside(ggml_type type);

}  // namespace stopwatch
