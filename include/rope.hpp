// ropekit: rotary position embeddings for CPU inference. Header-only C++17; no flags, nothing to link. MIT licence.
//
//   Rotate     configs, views, positions and the three ropes         ropekit/core.hpp lists them
//              apply_ggml, which is the whole of ggml's op           ropekit/ggml_op.hpp
//   Read       config_from_hf, config_from_gguf, config_from_ggml    ropekit/model/hf.hpp, gguf.hpp, ggml.hpp
//              pairing_of, convert_pairing                           ropekit/model/pairing.hpp
//   Look       inspect::diagnose, angles, scores                     ropekit/inspect/
#pragma once

// clang-format off
#include "ropekit/host/hide_macros.hpp"
#include "ropekit/core.hpp"
#include "ropekit/ggml_op.hpp"
#include "ropekit/inspect/diagnose.hpp"
#include "ropekit/model/ggml.hpp"
#include "ropekit/model/gguf.hpp"
#include "ropekit/model/hf.hpp"
#include "ropekit/model/pairing.hpp"
#include "ropekit/host/restore_macros.hpp"
// clang-format on
