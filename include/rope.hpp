// ropekit: rotary position embeddings for CPU inference. Header-only C++17; no flags, nothing to link. MIT licence.
#pragma once

#include "ropekit/computed_rope.hpp"
#include "ropekit/embedding.hpp"
#include "ropekit/table_rope.hpp"
