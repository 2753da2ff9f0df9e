// ropekit: rotary position embeddings for CPU inference. Header-only C++17; no flags, nothing to link. MIT licence.
//
//   Describe   Config, RopeKind, Path, Axes and the limits        config.hpp, axes.hpp
//              the scaling schemes; frequencies()                 scaling.hpp, frequencies.hpp
//              config_from_hf, config_from_gguf, config_from_ggml model/hf.hpp, model/gguf.hpp, model/ggml.hpp
//              pairing_of, convert_pairing                        model/pairing.hpp
//   Point      float16, bfloat16, as<>()                          element.hpp
//              View, heads_first, tokens_first                    view.hpp
//              starting_at, per_axis, shifted_by, converted_from  positions.hpp, conversion.hpp
//   Rotate     RotaryEmbedding, ComputedRope, TableRope           embedding.hpp, computed_rope.hpp, table_rope.hpp
//              apply, apply_qk, shift, check, prepare, write_rows verbs.hpp, row_table.hpp
//              RmsNorm, Scale, to_slots, Part, Direction, fused   options.hpp
//              Error, Status                                      status.hpp
//   Look       inspect::diagnose, angles, scores                  inspect/
#pragma once

// Macros of Windows, X11 and others that would break the parts.
#pragma push_macro("None")
#pragma push_macro("Status")
#pragma push_macro("check")
#pragma push_macro("min")
#pragma push_macro("max")
#undef None
#undef Status
#undef check
#undef min
#undef max

#include "ropekit/axes.hpp"
#include "ropekit/computed_rope.hpp"
#include "ropekit/embedding.hpp"
#include "ropekit/inspect/diagnose.hpp"
#include "ropekit/model/ggml.hpp"
#include "ropekit/model/gguf.hpp"
#include "ropekit/model/hf.hpp"
#include "ropekit/model/pairing.hpp"
#include "ropekit/table_rope.hpp"

#pragma pop_macro("None")
#pragma pop_macro("Status")
#pragma pop_macro("check")
#pragma pop_macro("min")
#pragma pop_macro("max")
