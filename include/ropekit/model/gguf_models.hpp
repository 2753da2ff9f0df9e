// What llama.cpp does with each GGUF architecture. Each name is in one record; docs/gguf.md says how to add one.
#pragma once

#include "common.hpp"
#include "ggml.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::gguf {

enum Trait : unsigned {
  // The head.
  Latent = 1U << 0,        // DeepSeek's, whose rotated part comes last.
  MaySection = 1U << 1,    // Becomes mrope if rope.dimension_sections has a time and a height section.
  HalvesFull = 1U << 2,    // Full-attention layers rotate half of rope.dimension_count.
  SeveralSpans = 1U << 3,  // One head holds several rotations, which a Config cannot describe.
  CopiesTarget = 1U << 4,  // A draft model: its keys say what kind of head its target has.
  // Which layers slide.
  FullFirst = 1U << 5,      // The full-attention layer opens each period.
  NeedsWindow = 1U << 6,    // None, unless attention.sliding_window is positive.
  UnlessWindow0 = 1U << 7,  // None if attention.sliding_window is 0.
  Needs64 = 1U << 8,        // None, unless there are 64 layers.
  // How sliding layers rotate. By default: at rope.freq_base_swa or 10000, with the gain but not the scaling factor.
  SharesBase = 1U << 9,    // The model's base replaces 10000.
  OneBase = 1U << 10,      // The model's base, whatever rope.freq_base_swa says.
  SharesScale = 1U << 11,  // The scaling factor reaches them.
  NoGain = 1U << 12,       // The gain does not.
  // Which layers rotate.
  OnlySliding = 1U << 13,  // If layers slide, the others do not rotate,
  AlsoDense = 1U << 14,    // except the leading dense ones.
  SkipsFourth = 1U << 15,  // Layers 3, 7, 11 and so on do not.
  SkipsFirst = 1U << 16,   // If layers slide, 0, 4, 8 and so on do not.
  RopeList = 1U << 17,     // attention.rope_pattern says which do.
  IfFinetuned = 1U << 18,  // None do if rope.scaling.finetuned is false.
  Needs32 = 1U << 19,      // None do, unless there are 32 layers.
  // Frequencies.
  Compresses = 1U << 20,     // Layers with a compress ratio have their own base, and they alone are scaled.
  Alpha = 1U << 21,          // rope.scaling.alpha raises the base.
  Unscaled = 1U << 22,       // No scaling key is read.
  FixedBase = 1U << 23,      // Nor is the base.
  WholeHead = 1U << 24,      // Nor is rope.dimension_count.
  NoDivisors = 1U << 25,     // The tensors of divisors are not used.
  FullDivisors = 1U << 26,   // Only full-attention layers use them,
  NeedsDivisors = 1U << 27,  // and the file must have them.
  Shares = SharesBase | SharesScale,
  Same = OneBase | SharesScale,
};

// An architecture's own YaRN. `multiplier` is rope.scaling.yarn_log_multiplier.
enum class Yarn {
  Usual,
  Grok,         // beta_fast defaults to 8.
  Untruncated,  // The blend's ends are not rounded by default.
  Mistral,      // The multiplier is mscale_all_dim.
  DeepSeek2,    // It is a tenth of mscale_all_dim and of mscale, and scales the softmax.
  DeepSeek3,    // The same, but only 0.1 is known to mean that.
};

inline constexpr int no_rope = -1, normal = GgmlRope::normal, neox = GgmlRope::neox;
inline constexpr int never_slides = -1, always_slides = 0;
inline constexpr int by_list = 1;  // Those that attention.sliding_window_pattern lists.

struct Architecture {
  const char* names;
  int mode;
  unsigned traits = 0;
  int sliding_period = never_slides;  // One layer in this many has full attention, unless the file says otherwise.
  int attention_period = 0;           // If not 0, one layer in this many has attention, and the others are recurrent.
  Yarn yarn = Yarn::Usual;
};

inline constexpr Architecture architectures[] = {
    {"arwkv7 bert bloom clip glm5-next gpt2 jais jamba jina-bert-v2 kimi-k3 kimi-k31 "
     "kimi-linear kokoro mamba mamba2 metis16 mpt nemotron_h nemotron_h_moe refact rwkv6 rwkv6qwen2 rwkv7 starcoder t5 "
     "t5encoder wavtokenizer-dec",
     no_rope},
    // llama.cpp cannot run gptj and lists it as not rotating; this is what the model does.
    {"arcee arctic bailingmoe chameleon chatglm command-r deci deepseek eagle3 ernie4_5 ernie4_5-moe gptj granitemoe "
     "internlm2 llama llama-embed maincoder minicpm moshi nanbeige neo-bert olmo pockettts tiny-voca xverse",
     normal},
    {"apertus bailingmoe2 bitnet codeshell dbrx dots1 dream eurobert exaone falcon gemma gptneox grovemoe hrm_text "
     "hunyuan-moe hy_v3 jais2 jina-bert-v3 k2-horizon lfm2moe llada-moe minimax-m2 minimax-m3 nemotron nomic-bert "
     "nomic-bert-moe olmoe openelm orion phi2 phi3 phimoe plamo plamo2 qwen qwen2 qwen2moe qwen3 qwen3moe rnd1 "
     "seed_oss stablelm starcoder2 talkie vllm-decision2 zaya1",
     neox},
    {"afmoe", neox, Shares | SkipsFourth, 4},
    {"baichuan", normal, Needs32},
    {"bailingmoe3", normal, Latent | MaySection},
    {"beam maple", neox, Shares | OnlySliding, by_list},
    {"clef qwen35 qwen35moe qwen4exp", GgmlRope::imrope, 0, never_slides, 4},
    {"clover_moe qwen3next", neox, 0, never_slides, 4},
    {"cogvlm", neox, Unscaled | FixedBase},
    {"cohere2 limite", normal, Same | OnlySliding, 4},
    {"cohere2moe", normal, Same | OnlySliding | AlsoDense | FullFirst, 4},
    {"deepseek2", normal, Latent, never_slides, 0, Yarn::DeepSeek2},
    {"deepseek2-ocr", neox, Unscaled | WholeHead},
    {"deepseek32 mistral4 xing4_0", normal, Latent, never_slides, 0, Yarn::DeepSeek3},
    {"deepseek4 deepseek41", normal, Latent | Compresses},
    {"dflash", neox, CopiesTarget | NeedsWindow | Same | RopeList, by_list},
    {"domynedge flint", neox, Same | RopeList, by_list},
    {"dots3note", normal, Latent | SharesScale, by_list},
    {"exaone-moe", neox, Same | OnlySliding, 4},
    {"exaone4", neox, Needs64 | Same | OnlySliding, 4},
    {"falcon-h1 pangu-embedded", neox, NoDivisors},
    {"gemma-embedding gemma-embedding2", neox, 0, 6},
    {"gemma2", neox, Shares, 2},
    {"gemma3", neox, NeedsWindow, 6},
    {"gemma3n", neox, 0, 5},
    {"gemma4 gemma4-assistant", neox, FullDivisors | NeedsDivisors, by_list},
    {"glm-dsa hy_v4 plm", normal, Latent},
    {"glm4", normal, MaySection},
    {"glm4moe", neox, MaySection},
    {"gpt-oss", neox, Shares, 2, 0, Yarn::Untruncated},
    {"granite granitehybrid graniteswitch", normal, IfFinetuned},
    {"granite_swa", normal, Same | RopeList, by_list},
    {"grok", neox, 0, never_slides, 0, Yarn::Grok},
    {"hunyuan-dense", neox, Alpha},
    {"hunyuan_vl", neox, Alpha | MaySection},
    {"inkling2 inkling2_loop", no_rope, 0, by_list},
    {"kolibri1 maion-coder", neox, Same | OnlySliding, by_list},
    {"laguna", neox, NeedsWindow | FullFirst | SharesBase | NoGain, 4},
    {"lfm2", neox, NeedsWindow | Same, always_slides},
    {"lfm3", neox, FullDivisors, by_list},
    {"llada", normal, NoDivisors},
    {"llama4", normal, UnlessWindow0 | Shares | SkipsFourth, 4},
    {"mellum", neox, NeedsWindow | SharesBase | NoGain, 4},
    {"mimo2", neox, 0, by_list},
    {"minicpm3", neox, Latent},
    {"minimax-01", neox, 0, never_slides, 8},
    {"mistral-large4", normal, Latent | RopeList, never_slides, 0, Yarn::Mistral},
    {"mistral3", normal, 0, never_slides, 0, Yarn::Mistral},
    {"modern-bert", neox, NeedsWindow | FullFirst, 3},
    {"muse-glimmer", normal, SharesBase | OnlySliding, 4},
    {"muse-spark", normal, OnlySliding, by_list},
    {"olmo2", neox, NeedsWindow | OneBase | NoGain, 4},
    {"paddleocr qwen2vl", GgmlRope::mrope},
    {"plamo3", neox, NeedsWindow, 8},
    {"qwen3tts qwen3vl qwen3vlmoe", GgmlRope::imrope},
    {"ricursive", neox, Shares | OnlySliding, 5},
    {"sensenova_u1", neox, SeveralSpans},
    {"smallthinker", neox, NeedsWindow | FullFirst | Shares | SkipsFirst, 4},
    {"smollm3", normal, SkipsFourth},
    {"spark2_5", neox, Shares, by_list},
    {"step35", neox, HalvesFull | FullDivisors, by_list},
    {"zonos3", normal, 0, never_slides, 4},
};

// In an unknown architecture, these keys show more than a decoder whose layers all rotate alike.
inline constexpr struct Sign {
  const char* meaning;
  const char* keys[12];
} signs[] = {
    {"images or several position axes",
     {"rope.dimension_sections", "rope.freq_base_spatial", "rope.section_order", "vision.block_count"}},
    {"layers that differ",
     {"attention.sliding_window", "attention.sliding_window_pattern", "attention.rope_pattern",
      "attention.recurrent_layers", "attention.compress_ratios", "attention.key_length_swa", "full_attention_interval",
      "rope.freq_base_swa", "rope.dimension_count_swa"}},
    {"recurrent layers", {"ssm.conv_kernel", "ssm.state_size", "wkv.head_size", "kda.head_dim", "shortconv.l_cache"}},
    {"another position scheme",
     {"attention.max_alibi_bias", "attention.relative_buckets_count", "attention.relative_length"}},
    {"a DeepSeek-style head", {"attention.kv_lora_rank", "attention.key_length_mla"}},
    {"its own kind of scaling", {"rope.scaling.alpha", "rope.scaling.yarn_log_multiplier"}},
};

}  // namespace detail::gguf
ROPEKIT_NAMESPACE_END
