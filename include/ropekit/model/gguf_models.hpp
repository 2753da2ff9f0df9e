// What llama.cpp assumes for each GGUF architecture.
#pragma once

#include "common.hpp"
#include "ggml.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::gguf {

inline constexpr int no_rope = -1;

struct Architecture {
  const char* names;
  int mode;
};

// llama.cpp lists gptj as not rotating and deepseek2-ocr as normal; these rows say what the two models do.
inline constexpr Architecture architectures[] = {
    {"afmoe apertus bailingmoe2 bert bitnet codeshell cogvlm dbrx deepseek2-ocr dflash dots1 dream eurobert exaone "
     "exaone-moe exaone4 falcon falcon-h1 gemma gemma-embedding gemma2 gemma3 gemma3n gemma4 gemma4-assistant glm4moe "
     "gpt-oss gptneox grok grovemoe hrm_text hunyuan-dense hunyuan-moe hunyuan_vl hy_v3 jais2 jina-bert-v3 laguna lfm2 "
     "lfm2moe llada-moe mellum mimo2 minicpm3 minimax-01 minimax-m2 minimax-m3 modern-bert nemotron nomic-bert "
     "nomic-bert-moe olmo2 olmoe openelm orion pangu-embedded phi2 phi3 phimoe plamo plamo2 plamo3 qwen qwen2 qwen2moe "
     "qwen3 qwen3moe qwen3next rnd1 seed_oss smallthinker stablelm starcoder2 step35 talkie",
     GgmlRope::neox},
    {"arcee arctic baichuan bailingmoe bailingmoe3 chameleon chatglm cohere2 cohere2moe command-r deci deepseek "
     "deepseek2 deepseek32 deepseek4 dots3note eagle3 ernie4_5 ernie4_5-moe glm-dsa glm4 gptj granite granite_swa "
     "granitehybrid granitemoe graniteswitch hy_v4 internlm2 llada llama llama-embed llama4 maincoder minicpm mistral3 "
     "mistral4 muse-glimmer nanbeige neo-bert olmo plm pockettts smollm3 starcoder xverse",
     GgmlRope::normal},
    {"arwkv7 bloom clip gpt2 jais jamba jina-bert-v2 kimi-k3 kimi-linear mamba mamba2 mpt nemotron_h nemotron_h_moe "
     "refact rwkv6 rwkv6qwen2 rwkv7 t5 t5encoder wavtokenizer-dec",
     no_rope},
    {"paddleocr qwen2vl", GgmlRope::mrope},
    {"qwen35 qwen35moe qwen3tts qwen3vl qwen3vlmoe qwen4exp", GgmlRope::imrope},
};

// These become mrope when the file has rope.dimension_sections.
inline constexpr const char* mrope_if_sections = "bailingmoe3 dflash glm4 glm4moe hunyuan_vl";

// DeepSeek's head, whose rotated part comes last.
inline constexpr const char* latent =
    "bailingmoe3 deepseek2 deepseek32 deepseek4 dots3note glm-dsa hy_v4 minicpm3 mistral4 plm";

enum Trait {
  FullFirst = 1,     // The full-attention layer opens each period.
  NeedsWindow = 2,   // No layer slides unless attention.sliding_window is positive.
  SharesBase = 4,    // Without rope.freq_base_swa, sliding layers have the model's base rather than 10000.
  SharesScale = 8,   // Scaling reaches sliding layers.
  OnlySliding = 16,  // The other layers do not rotate.
  Shares = SharesBase | SharesScale,
};

struct SlidingLayers {
  const char* names;
  int period;  // Unless attention.sliding_window_pattern gives a period or a list. 1: no layer slides.
  int traits = 0;
};

inline constexpr SlidingLayers no_sliding_layers = {"", 1, Shares};

inline constexpr SlidingLayers sliding_layers[] = {
    {"afmoe llama4", 4, Shares},
    {"cohere2 exaone-moe exaone4", 4, Shares | OnlySliding},
    {"cohere2moe", 4, Shares | OnlySliding | FullFirst},
    {"dots3note", 1, SharesScale},
    {"gemma-embedding", 6},
    {"gemma2 gpt-oss", 2, Shares},
    {"gemma3", 6, NeedsWindow},
    {"gemma3n", 5},
    {"gemma4 gemma4-assistant mimo2 step35", 1},
    {"laguna", 4, NeedsWindow | SharesBase | FullFirst},
    {"mellum olmo2", 4, NeedsWindow | SharesBase},
    {"modern-bert", 3, NeedsWindow | FullFirst},
    {"muse-glimmer", 4, SharesBase | OnlySliding},
    {"plamo3", 8, NeedsWindow},
    {"smallthinker", 4, NeedsWindow | Shares | FullFirst | OnlySliding},
};

}  // namespace detail::gguf
ROPEKIT_NAMESPACE_END
