// ropekit without its model readers and its inspection: all that rotates.
//
//   Describe   Config, RopeKind, Path and the limits                 config.hpp, path.hpp
//              scaling schemes, position axes, frequencies()         scaling.hpp, axes.hpp, frequencies.hpp
//   Point      float16, bfloat16, float8_e4m3, q8_0, as<>()          element.hpp
//              View, heads_first, tokens_first; loaded_by, stored_by view.hpp, custom_view.hpp
//              starting_at, per_axis, shifted_by, converted_from     positions.hpp
//              separate_rows, cos_then_sin, full_rows                row_table.hpp
//   Rotate     RotaryEmbedding, ComputedRope, TableRope              embedding.hpp, computed_rope.hpp, table_rope.hpp
//              apply, apply_qk, fused, shift, check, prepare         calls.hpp
//              into, the norms, Scale, to_slots, Part, Direction     options.hpp
//              Error, Status                                         status.hpp
#pragma once

// clang-format off
#include "host/hide_macros.hpp"
// Those that need least come first, which keeps the "included from" lines above an error few.
#include "element.hpp"
#include "view.hpp"
#include "positions.hpp"
#include "options.hpp"
#include "path.hpp"
#include "frequencies.hpp"
#include "axes.hpp"
#include "calls.hpp"
#include "computed_rope.hpp"
#include "embedding.hpp"
#include "table_rope.hpp"
#include "host/restore_macros.hpp"
// clang-format on
