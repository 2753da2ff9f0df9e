// ropekit: rotary position embeddings for CPU inference. Header-only C++17; no flags, nothing to link. MIT licence.
#pragma once

#include "ropekit/axes.hpp"
#include "ropekit/computed_rope.hpp"
#include "ropekit/embedding.hpp"
#include "ropekit/inspect/diagnose.hpp"
#include "ropekit/model/ggml.hpp"
#include "ropekit/model/gguf.hpp"
#include "ropekit/model/hf.hpp"
#include "ropekit/model/pairing.hpp"
#include "ropekit/table_rope.hpp"
