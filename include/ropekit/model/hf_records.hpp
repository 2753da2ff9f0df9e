// The records that describe a model type. hf_defaults.hpp holds those measured in transformers, and hf_families.hpp
// those that take reading a model's code.
#pragma once

#include "common.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::hf {

using Traits = std::uint64_t;

enum Trait : Traits {
  // Measured.
  Adjacent = 1U << 0,        // Interleaved pairs.
  Partial = 1U << 1,         // Reads partial_rotary_factor.
  Latent = 1U << 2,          // DeepSeek's head: qk_nope_head_dim still elements, then qk_rope_head_dim rotated ones.
  ScalesSoftmax = 1U << 3,   // YaRN's mscale_all_dim also scales the softmax.
  IgnoresHeadDim = 1U << 4,  // The head is always hidden_size over the number of heads.
  Reversed = 1U << 5,
  Unscaled = 1U << 6,        // Its code has no scaling.
  SlidingOnly = 1U << 7,     // Layers that are not sliding_attention do not rotate.
  LastFull = 1U << 8,        // The last layer has full attention, wherever the pattern has got to.
  FromLast = 1U << 9,        // The pattern starts at the last layer.
  LosesBase = 1U << 10,      // A file's own rope parameters replace the default base with 10000...
  LosesFraction = 1U << 11,  // ...or the default fraction with 1.
  // Read from the code.
  PairingFlag = 1U << 12,        // rope_interleave picks the pairing.
  RotaryDim = 1U << 13,          // rotary_dim gives the rotated width.
  ScalesFull = 1U << 14,         // A rope_scaling that names no layer type is for full_attention...
  ScalesSliding = 1U << 15,      // ...or sliding_attention.
  FlatParameters = 1U << 16,     // So is a rope_parameters that names none.
  GlobalHead = 1U << 17,         // Full-attention layers, among them the last, have heads of global_head_dim.
  SlidingKeys = 1U << 18,        // Sliding layers take their sizes from keys that begin with swa_.
  ListsByLayer = 1U << 19,       // rope_theta and partial_rotary_factor may be lists, with an entry for each layer.
  NeedsWindow = 1U << 20,        // No layer slides if sliding_window is null.
  WindowlessRotates = 1U << 21,  // Every layer rotates if sliding_window is null.
  MarkedLayers = 1U << 22,       // no_rope_layers holds, despite its name, 1 for each layer that rotates.
  NtkAlpha = 1U << 23,           // Dynamic scaling with an alpha is static NTK.
  KeepsFraction = 1U << 24,      // A layer type's default fraction holds even if the file has parameters for it.
};

// What one family alone does. Each is handled where its name appears, with the reason beside it.
// clang-format off
enum class Quirk {
  None, Baichuan, Bamba, ChatGlm, Cohere2Moe, Compass, Dbrx, DeepseekV2, DeepseekV4, Dory, Dots3, Esm, Falcon, GptJ,
  GraniteHybrid, GraniteSwa, HunyuanVl, InternLm, Lfm2, Llama4, Longcat, Mimo, Mllama, Molmo, Molmo2, Muse,
  Nomic, OlmoHybrid, Phi3, PhiMoe, Qwen1, Qwen2Moe, RecurrentGemma, Zamba2,
};
// clang-format on

// Which position drives each pair.
enum class Layout {
  Single,
  Sections,         // Time, height and width, each a run of mrope_section pairs.
  InTurn,           // The same three in turn.
  Ernie,            // See ernie_axes.
  TwoInTurn,        // Two axes in turn.
  Grid,             // Vision towers, from here on: rows, then columns, each with the same frequencies.
  ColumnsFirst,     // Columns, then rows.
  ColumnRowInTurn,  // Column and row in turn.
  OffsetGrid,       // Rows take the even frequencies of the whole head, and columns the odd ones.
  UnitGrid,         // A grid whose positions run from -1 to 1 and count whole turns.
  Volume,           // Frames, rows and columns, on as much of the head as divides by three.
};

// What a type assumes when its config.json is silent. Every `names` is a list of model types, separated by spaces.
struct Defaults {
  const char* names;
  int hidden_size, heads;
  int head_dim;  // 0: hidden_size / heads.
  int layers;
  int context;  // 0: the model sets no limit.
  double base;
  Traits traits = 0;
  double fraction = 1;
  int latent_width = 0;
  const char* pattern = "";     // A letter for each layer's type, repeated. What precedes a | replaces the first few.
  const char* period_key = "";  // Changes the distance between full-attention layers.
  Layout layout = Layout::Single;
  int sections[3] = {};
};

// For models with rope parameters for each layer type.
struct TypeDefaults {
  const char *names, *type;
  double base;      // 0: these layers do not rotate.
  double fraction;  // 0: the model's.
  bool is_proportional;
};

// For models that scale when the config has no rope parameters at all.
struct Preset {
  const char* names;
  double factor;
  int trained;
  double low_freq_factor, high_freq_factor;  // Llama 3's scheme; YaRN if 0.
  double mscale, attention_factor;           // 0: not set.
  bool truncate;
};

// The part's own model_type is ignored.
enum WrapperTrait { FixedText = 1, FixedTower = 2 };

// A model around others. The types are those of a part that names none; `tower` is empty unless the usual one rotates.
struct Wrapper {
  const char *names, *key, *text, *tower;
  int traits;
};

// The keys that a family reads in place of `usual`, best first. With a layer type for `usual`, those of its base.
struct Spelling {
  const char *usual = "", *keys = "";
};

struct Family {
  const char* names;
  Traits traits = 0;
  Quirk quirk = Quirk::None;
  Spelling spellings[4] = {};
  const char* like = "";  // Whose defaults serve for a name that transformers does not have.
};

struct Refusal {
  const char *names, *reason;
};

}  // namespace detail::hf
ROPEKIT_NAMESPACE_END
