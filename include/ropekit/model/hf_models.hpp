// What each transformers model type assumes when its config.json is silent. Facts of transformers 5.17.
#pragma once

#include "common.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::hf {

enum Trait {
  Adjacent = 1,  // Interleaved pairs.
  Partial = 2,   // Reads partial_rotary_factor.
  Latent = 4,    // DeepSeek's head: the rotated part comes last, and mscale_all_dim scales the softmax.
  Vision = 8,
};

struct Model {
  const char* names;
  int hidden_size, heads;
  int head_dim;  // 0: hidden_size / heads.
  int layers;
  int context;  // 0: the model sets no limit.
  double base;
  int traits = 0;
  double fraction = 1;
};

inline constexpr Model unknown_model = {"", 0, 0, 0, 1, 0, 1e4, Partial};

inline constexpr Model models[] = {
    {"afmoe", 2048, 16, 128, 32, 16384, 1e4},
    {"apertus", 4096, 32, 0, 32, 65536, 12e6},
    {"arcee", 2560, 32, 0, 32, 4096, 1e4},
    {"aria_text deepseek_ocr2_text exaone4 exaone_moe granite granite4_vision_text granitemoe granitemoe_swa "
     "granitemoehybrid "
     "granitemoeshared hunyuan_v1_dense hunyuan_v1_moe hunyuan_vl_text hyperclovax idefics llama "
     "olmo olmo2",
     4096, 32, 0, 32, 2048, 1e4},
    {"axk1", 7168, 64, 192, 61, 32768, 1e4, Adjacent | Latent},
    {"axk2", 2048, 32, 96, 48, 131072, 1e4, Adjacent | Latent},
    {"bamba", 4096, 32, 0, 32, 262144, 1e4, Partial, 0.5},
    {"bitnet", 2560, 20, 0, 30, 2048, 5e5},
    {"blt_global_transformer", 2048, 16, 0, 25, 4096, 5e5, Adjacent},
    {"blt_local_decoder", 1024, 16, 0, 9, 24576, 5e5, Adjacent},
    {"blt_local_encoder", 1024, 16, 0, 1, 24576, 5e5, Adjacent},
    {"blt_patcher", 768, 12, 0, 14, 8192, 1e4, Adjacent},
    {"chameleon", 4096, 32, 0, 32, 4096, 1e4},
    {"codegen gptj", 4096, 16, 0, 28, 2048, 1e4, Adjacent},
    {"cohere", 8192, 64, 0, 40, 8192, 5e5, Adjacent},
    {"cohere2", 8192, 64, 0, 40, 8192, 1e4, Adjacent},
    {"cohere2_moe", 8192, 64, 128, 40, 8192, 1e4, Adjacent},
    {"cohere_compass_text", 8192, 64, 0, 40, 8192, 1e4},
    {"cosmos3_edge_text", 2048, 16, 128, 28, 131072, 1e8},
    {"csm", 2048, 32, 0, 16, 2048, 5e5},
    {"csm_depth_decoder_model", 1024, 8, 0, 4, 33, 5e5},
    {"cwm", 6144, 48, 128, 64, 131072, 1e6},
    {"dbrx", 2048, 16, 0, 24, 2048, 1e4},
    {"deepseek_v2", 4096, 32, 192, 32, 2048, 1e4, Adjacent | Latent},
    {"deepseek_v3", 7168, 128, 192, 61, 4096, 1e4, Adjacent | Latent},
    {"deepseek_v32", 7168, 128, 192, 61, 163840, 1e4, Adjacent | Latent},
    {"deepseek_v4", 4096, 64, 512, 43, 1048576, 1e4, Adjacent | Partial, 0.125},
    {"dia_decoder", 2048, 16, 128, 18, 3072, 1e4},
    {"dia_encoder", 1024, 16, 128, 12, 1024, 1e4},
    {"diffllama", 2048, 32, 0, 16, 2048, 1e4},
    {"diffusion_gemma_text", 2304, 8, 256, 30, 131072, 1e4, Partial},
    {"doge", 1024, 8, 0, 32, 2048, 1e4},
    {"dots1", 4608, 32, 0, 62, 2048, 1e4},
    {"emu3_text_model", 4096, 32, 0, 32, 9216, 1e6},
    {"ernie4_5", 1024, 16, 128, 18, 131072, 5e5, Adjacent},
    {"ernie4_5_moe ernie4_5_vl_moe_text", 2560, 20, 0, 28, 131072, 5e5, Adjacent},
    {"esm", 768, 12, 0, 12, 1026, 1e4},
    {"esmc", 2560, 40, 0, 80, 2048, 1e4},
    {"eurobert", 768, 12, 0, 12, 8192, 1e4},
    {"evolla", 4096, 32, 0, 32, 8192, 5e5},
    {"falcon", 4544, 71, 0, 32, 2048, 1e4},
    {"falcon_h1", 4096, 32, 0, 32, 8192, 1e4},
    {"flex_olmo", 4096, 32, 0, 32, 4096, 5e5},
    {"gemma", 3072, 16, 256, 28, 8192, 1e4},
    {"gemma2 t5_gemma_module vaultgemma", 2304, 8, 256, 26, 8192, 1e4},
    {"gemma3_text t5gemma2_decoder t5gemma2_text", 2304, 8, 256, 26, 131072, 1e4},
    {"gemma3n_text", 2048, 8, 256, 35, 32768, 1e4},
    {"gemma4_text", 2304, 8, 256, 30, 131072, 1e4},
    {"gemma4_unified_text", 2304, 8, 256, 30, 262144, 1e4},
    {"glm glm4", 4096, 32, 128, 40, 131072, 1e4, Adjacent | Partial, 0.5},
    {"glm4_moe", 4096, 96, 0, 46, 131072, 1e4, Partial, 0.5},
    {"glm4_moe_lite", 2048, 20, 256, 47, 202752, 1e4, Adjacent | Partial | Latent},
    {"glm4v_moe_text", 4096, 96, 0, 46, 65536, 1e4, Partial, 0.5},
    {"glm4v_text", 4096, 32, 0, 40, 32768, 1e4, Adjacent | Partial},
    {"glm_image_text", 4096, 32, 0, 40, 131072, 1e4, Partial},
    {"glm_moe_dsa", 6144, 64, 256, 78, 202752, 1e4, Adjacent | Latent},
    {"glm_ocr_text", 1024, 16, 0, 16, 131072, 1e4, Adjacent | Partial},
    {"gpt_neox", 6144, 64, 0, 44, 2048, 1e4, Partial, 0.25},
    {"gpt_neox_japanese", 2560, 32, 0, 32, 2048, 1e4},
    {"gpt_oss", 2880, 64, 64, 36, 131072, 15e4},
    {"granite_swa", 2560, 20, 0, 24, 8192, 1e4},
    {"helium", 2560, 20, 128, 24, 4096, 1e5, Adjacent},
    {"higgs_audio_v2", 3072, 24, 128, 28, 2048, 1e4},
    {"hrm_text", 1536, 12, 128, 128, 2048, 1e4},
    {"hy_v3", 4096, 64, 128, 80, 131072, 11158840},
    {"hy_v4", 2816, 32, 256, 34, 262144, 1e4, Latent},
    {"jais2", 3328, 26, 0, 32, 8192, 1e4},
    {"jetmoe", 2048, 32, 128, 12, 4096, 1e4},
    {"jina_embeddings_v3", 1024, 16, 0, 24, 8194, 2e4},
    {"kyutai_speech_to_text", 2048, 32, 0, 48, 750, 1e4},
    {"laguna", 2048, 48, 128, 40, 131072, 1e4, Partial},
    {"lfm2", 2560, 32, 0, 32, 128000, 1e6},
    {"lfm2_moe", 2048, 32, 0, 32, 128000, 1e6},
    {"llama4_text", 5120, 40, 128, 48, 131072, 5e5, Adjacent},
    {"longcat_flash", 6144, 64, 192, 56, 131072, 1e7, Adjacent | Latent},
    {"mellum", 2304, 32, 128, 28, 131072, 1e4, Partial},
    {"mimo_v2_flash", 4096, 64, 192, 48, 131072, 1e4, Partial, 0.334},
    {"minicpm3", 2560, 40, 96, 62, 32768, 1e4, Latent},
    {"minimax mixtral phimoe", 4096, 32, 0, 32, 131072, 1e6},
    {"minimax_m2", 3072, 48, 128, 62, 196608, 5e6, Partial},
    {"minimax_m3_vl_text", 6144, 64, 128, 60, 524288, 5e6, Partial},
    {"ministral mistral voxtral_realtime_text", 4096, 32, 0, 32, 131072, 1e4},
    {"ministral3", 4096, 32, 128, 34, 262144, 1e4},
    {"mistral4", 4096, 32, 128, 36, 1048576, 1e4, Adjacent | Latent},
    {"mllama_text_model", 4096, 32, 0, 40, 131072, 5e5},
    {"modernbert modernbert-decoder", 768, 12, 0, 22, 8192, 1e4},
    {"moonshine", 288, 8, 0, 6, 512, 1e4, Adjacent | Partial, 0.9},
    {"moonshine_streaming", 320, 8, 0, 6, 4096, 1e4, Adjacent | Partial},
    {"moshi", 4096, 32, 0, 32, 3000, 1e4},
    {"muse_glimmer_assistant", 6656, 32, 128, 5, 131072, 5e5},
    {"muse_glimmer_text", 6656, 32, 128, 52, 131072, 1e4},
    {"nanochat", 768, 6, 0, 12, 2048, 1e4},
    {"nemotron", 6144, 48, 0, 32, 4096, 1e4, Partial, 0.5},
    {"neomme", 1024, 16, 64, 17, 16384, 1e4, Partial},
    {"nomic_bert", 768, 12, 0, 12, 2048, 1e3},
    {"olmo3", 4096, 32, 0, 32, 2048, 5e5},
    {"olmo_hybrid", 3840, 30, 0, 32, 65536, 1e4},
    {"olmoe", 2048, 16, 0, 16, 4096, 1e4},
    {"openai_privacy_filter", 640, 14, 64, 8, 131072, 15e4, Adjacent},
    {"paddleocr_vl_text", 1024, 16, 128, 18, 131072, 5e5},
    {"persimmon", 4096, 64, 0, 36, 16384, 1e4, Partial, 0.5},
    {"phi", 2048, 32, 0, 24, 2048, 1e4, Partial, 0.5},
    {"phi3", 3072, 32, 0, 32, 4096, 1e4, Partial},
    {"phi4_multimodal", 3072, 32, 0, 32, 131072, 1e4, Partial},
    {"qwen2", 4096, 32, 0, 32, 32768, 1e4},
    {"qwen2_5_omni_talker", 3584, 28, 128, 28, 32768, 1e6},
    {"qwen2_5_omni_text", 3584, 28, 0, 28, 32768, 1e6},
    {"qwen2_5_vl_text qwen2_vl_text", 8192, 64, 0, 80, 32768, 1e6},
    {"qwen2_moe", 2048, 16, 0, 24, 32768, 1e4},
    {"qwen3", 4096, 32, 128, 32, 32768, 1e4},
    {"qwen3_5_moe_text", 2048, 16, 256, 40, 32768, 1e4, Partial, 0.25},
    {"qwen3_5_text", 4096, 16, 256, 32, 32768, 1e4, Partial, 0.25},
    {"qwen3_moe", 2048, 32, 0, 24, 32768, 1e4},
    {"qwen3_next", 2048, 16, 256, 48, 32768, 1e4, Partial, 0.25},
    {"qwen3_omni_moe_talker_code_predictor", 1024, 16, 128, 5, 32768, 1e4},
    {"qwen3_omni_moe_talker_text", 1024, 16, 0, 20, 32768, 1e4},
    {"qwen3_omni_moe_text", 2048, 28, 0, 28, 32768, 1e6},
    {"qwen3_vl_moe_text", 2048, 16, 0, 24, 128000, 5e5},
    {"qwen3_vl_text", 4096, 32, 128, 32, 128000, 5e5},
    {"qwen4_exp_text", 2048, 16, 256, 40, 32768, 1e4, Partial},
    {"recurrent_gemma", 2560, 10, 0, 26, 0, 1e4, Partial, 0.5},
    {"roformer", 768, 12, 0, 12, 1536, 1e4, Adjacent},
    {"seed_oss", 4096, 80, 128, 64, 524288, 1e4},
    {"smollm3", 2048, 16, 0, 36, 32768, 2e6},
    {"solar_open", 4096, 64, 128, 48, 131072, 1e6, Partial},
    {"stablelm", 2560, 32, 0, 32, 4096, 1e4, Partial, 0.25},
    {"starcoder2", 3072, 24, 0, 30, 4096, 1e4},
    {"step3p5", 4096, 64, 128, 45, 128000, 1e4, Partial},
    {"youtu", 2048, 16, 192, 32, 131072, 1e4, Adjacent | Latent},
    {"zamba2", 2560, 32, 0, 54, 4096, 1e4},
    {"zaya", 2048, 8, 128, 40, 131072, 1e4, Partial},
    {"dinov3_vit", 384, 6, 0, 12, 0, 100, Vision},
    {"pixtral", 1024, 16, 0, 24, 0, 1e4, Vision},
    {"qwen2_5_vl_vision", 3584, 16, 0, 32, 0, 1e4, Vision},
    {"qwen2_vl_vision", 1280, 16, 0, 32, 0, 1e4, Vision},
};

// Models around a text model, and the type of one whose config names none. A model x around x_text needs no row.
struct Wrapper {
  const char* names;
  const char* text_type;
};

inline constexpr Wrapper wrappers[] = {
    {"aya_vision cohere2_vision", "cohere2"},
    {"kimi_k25", "deepseek_v3"},
    {"emu3", "emu3_text_model"},
    {"exaone4_5", "exaone4"},
    {"colpali paligemma", "gemma"},
    {"shieldgemma2", "gemma3_text"},
    {"glm46v glmga", "glm4v_text"},
    {"granite_speech granite_speech_plus", "granite"},
    {"lfm2_vl", "lfm2"},
    {"deepseek_vl deepseek_vl_hybrid glmasr granite4_vision idefics3 janus llava llava_next llava_next_video "
     "perception_lm smolvlm video_llava vipllava voxtral",
     "llama"},
    {"idefics2 mistral3", "mistral"},
    {"mllama", "mllama_text_model"},
    {"modernvbert pe_audio", "modernbert"},
    {"fuyu", "persimmon"},
    {"audioflamingo3 fast_vlm got_ocr2 internvl llava_onevision musicflamingo ovis2 pp_chart2table qwen2_audio "
     "vibevoice vibevoice_asr video_llama_3",
     "qwen2"},
    {"qwen2_5_omni_thinker", "qwen2_5_omni_text"},
    {"fun_asr_nano lighton_ocr qianfan_ocr qwen3_asr", "qwen3"},
    {"minicpmv4_6", "qwen3_5_text"},
    {"qwen3_omni_moe_thinker", "qwen3_omni_moe_text"},
    {"cosmos3_omni", "qwen3_vl_text"},
    {"step3p7", "step3p5"},
    {"t5gemma2_encoder", "t5gemma2_text"},
    {"qwen2_5_omni", "qwen2_5_omni_thinker"},
    {"qwen3_omni_moe", "qwen3_omni_moe_thinker"},
};

// Wrappers that replace the sizes and base of their text model's row.
inline constexpr Model wrapper_defaults[] = {
    {"glmasr", 2048, 16, 0, 28, 8192, 1e4},
    {"pe_audio", 1024, 16, 0, 22, 8192, 1e4},
    {"voxtral", 3072, 32, 128, 30, 131072, 1e8},
    {"voxtral_realtime", 3072, 32, 128, 26, 131072, 1e6},
};

// Wrappers whose older files hold the text model's keys at the top level.
inline constexpr const char* flat_wrappers =
    "ernie4_5_vl_moe fuyu glm4v glm4v_moe glm_image glm_ocr hunyuan_vl paddleocr_vl qwen2_5_vl qwen2_vl";

// The type that a wrapper holds by default; empty if `type` wraps nothing.
inline std::string wrapped_type(const std::string& type) {
  if (const Wrapper* wrapper = find_row(wrappers, type)) return wrapper->text_type;
  return find_row(models, type + "_text") != nullptr ? type + "_text" : std::string();
}

// Where the full-attention layers fall when the config has no layer_types.
struct LayerPattern {
  const char* names;
  const char* period_key;
  int period;
  bool full_first = false;
  const char* other_type = sliding_attention;
};

inline constexpr LayerPattern layer_patterns[] = {
    {"afmoe", "global_attn_every_n_layers", 4},
    {"cohere2 cohere2_moe exaone4 exaone_moe", "sliding_window_pattern", 4},
    {"cwm granite_swa granitemoe_swa", "", 4, true},
    {"diffusion_gemma_text gemma4_text gemma4_unified_text mimo_v2_flash neomme", "", 6},
    {"gemma2 gpt_oss t5_gemma_module vaultgemma", "", 2},
    {"gemma3_text t5gemma2_decoder t5gemma2_text", "sliding_window_pattern", 6},
    {"gemma3n_text", "", 5},
    {"minimax", "", 2, true, linear_attention},
    {"modernbert modernbert-decoder", "global_attn_every_n_layers", 3, true},
    {"muse_glimmer_text olmo3", "", 4},
    {"olmo_hybrid", "", 4, false, linear_attention},
    {"qwen3_5_moe_text qwen3_5_text qwen3_next qwen4_exp_text", "full_attention_interval", 4, false, linear_attention},
};

inline constexpr const char* gemma4_family = "diffusion_gemma_text gemma4_text gemma4_unified_text";

// Models with rope parameters for each layer type, and where older files keep them.
struct LayerDefaults {
  const char* names;
  const char* type;
  const char* base_key;
  double base;
  bool takes_scaling = false;  // A rope_scaling that names no layer type reaches this one.
  double fraction = 0;         // When the config has no rope parameters; 0 leaves it to the model.
};

inline constexpr LayerDefaults layer_defaults[] = {
    {"cohere_compass_text", full_attention, "rope_theta", 1e4},
    {"cohere_compass_text laguna", sliding_attention, "", 1e4, false, 1},
    {"deepseek_v4", "main", "rope_theta", 1e4},
    {"deepseek_v4", "compress", "compress_rope_theta", 16e4, true},
    {"gemma3_text gemma3n_text t5gemma2_decoder t5gemma2_text", full_attention, "rope_theta", 1e6, true},
    {"gemma3_text gemma3n_text t5gemma2_decoder t5gemma2_text", sliding_attention, "rope_local_base_freq", 1e4},
    {gemma4_family, full_attention, "rope_theta", 1e6, false, 0.25},
    {gemma4_family, sliding_attention, "", 1e4},
    {"laguna", full_attention, "rope_theta", 5e5, false, 0.5},
    {"mellum", full_attention, "rope_theta", 5e5},
    {"mellum mimo_v2_flash", sliding_attention, "swa_rope_theta", 1e4},
    {"mimo_v2_flash", full_attention, "rope_theta", 5e6},
    {"modernbert modernbert-decoder", full_attention, "global_rope_theta", 16e4, true},
    {"modernbert modernbert-decoder", sliding_attention, "local_rope_theta", 1e4, true},
    {"neomme", full_attention, "rope_theta", 1e6, false, 0.25},
    {"neomme step3p5", sliding_attention, "rope_theta", 1e4},
    {"olmo3", full_attention, "rope_theta", 5e5, true},
    {"olmo3", sliding_attention, "", 5e5},
    {"step3p5", full_attention, "rope_theta", 1e4, true},
    {"zaya", "hybrid", "rope_theta", 5e6, false, 0.5},
    {"zaya", "hybrid_sliding", "", 1e4, false, 0.5},
};

// Models that scale when the config has no rope parameters at all.
struct Preset {
  const char* names;
  double base, factor;
  int trained;
  double low_freq_factor = 0, high_freq_factor = 0;  // Llama 3's scheme; YaRN if 0.
  double mscale = 0;
  bool truncate = true;
};

inline constexpr Preset presets[] = {
    {"apertus", 12e6, 8, 8192, 1, 4},
    {"cwm", 1e6, 16, 8192, 1, 4},
    {"gpt_oss openai_privacy_filter", 15e4, 32, 4096, 0, 0, 0, false},
    {"higgs_audio_v2", 5e5, 32, 1024, 0.125, 0.5},
    {"ministral3", 1e6, 16, 16384, 0, 0, 1},
    {"mistral4", 1e4, 128, 8192, 0, 0, 1},
};

enum class AxisOrder { Sections, Interleaved, Ernie, Compass };

struct AxisDefaults {
  const char* names;
  AxisOrder order;
  int sections[3];
};

inline constexpr AxisDefaults axis_defaults[] = {
    {"paddleocr_vl_text qwen2_5_omni_talker qwen2_5_omni_text qwen2_5_vl_text qwen2_vl_text",
     AxisOrder::Sections,
     {16, 24, 24}},
    {"glm4v_moe_text glm4v_text glm_image_text glm_ocr_text", AxisOrder::Sections, {8, 12, 12}},
    {"cosmos3_edge_text qwen3_omni_moe_talker_text qwen3_omni_moe_text qwen3_vl_moe_text qwen3_vl_text",
     AxisOrder::Interleaved,
     {24, 20, 20}},
    {"qwen3_5_moe_text qwen3_5_text qwen4_exp_text", AxisOrder::Interleaved, {11, 11, 10}},
    {"ernie4_5_vl_moe_text", AxisOrder::Ernie, {22, 22, 20}},
    {"cohere_compass_text", AxisOrder::Compass, {22, 22, 20}},
};

}  // namespace detail::hf
ROPEKIT_NAMESPACE_END
