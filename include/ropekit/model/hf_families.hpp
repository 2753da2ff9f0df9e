// What running a model's default config cannot show: the other keys it obeys. A type of transformers that has none
// needs no line here. A model with its own code names the type that it is like.
#pragma once

#include "hf_defaults.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail::hf {

inline constexpr const char *theta = "rope_theta", *fraction_key = "partial_rotary_factor";
inline constexpr const char* context_key = "max_position_embeddings";

// clang-format off
inline constexpr Family families[] = {
    {"axk1 deepseek_v3 glm4_moe_lite kimi_k2 mistral4 youtu", PairingFlag, {}, {}, "deepseek_v3"},
    {"baichuan", 0, Quirk::Baichuan, {{context_key, "max_position_embeddings model_max_length"}}, "llama"},
    {"bailing_hybrid", 0, {}, {{context_key, "max_position_embeddings model_max_length"}}},
    {"bamba", 0, Quirk::Bamba, {{fraction_key, ""}}},
    {"chatglm", 0, Quirk::ChatGlm, {{"head_dim", "kv_channels"}, {context_key, "seq_length"}, {theta, ""}}, "glm"},
    {"codegen gptj", RotaryDim, Quirk::GptJ, {{theta, ""}}},
    {"cohere2 flint", NeedsWindow},
    {"cohere2_moe", NeedsWindow, Quirk::Cohere2Moe},
    {"cohere_compass_text", 0, Quirk::Compass},
    {"dbrx", 0, Quirk::Dbrx},
    {"deepseek internlm2 internlmxcomposer2 llava_llama minicpm", 0, {}, {}, "llama"},
    {"deepseek_v2", 0, Quirk::DeepseekV2},
    {"deepseek_v4", KeepsFraction | RotaryDim | FlatParameters, Quirk::DeepseekV4,
     {{"compress", "compress_rope_theta"}, {"rotary_dim", "qk_rope_head_dim"}}},
    {"diffusion_gemma_text embedding_gemma2_text gemma4_text gemma4_unified_text", GlobalHead},
    {"dory", 0, Quirk::Dory},
    {"dots3_note_text", ScalesFull | ScalesSliding | FlatParameters | SlidingKeys, Quirk::Dots3,
     {{sliding_attention, "swa_rope_theta"}}},
    {"ergo", ScalesSliding | FlatParameters, {}, {{sliding_attention, theta}}},
    {"esm", 0, Quirk::Esm},
    {"exaone4 exaone_moe kolibri1", WindowlessRotates},
    {"falcon RefinedWeb RefinedWebModel", 0, Quirk::Falcon, {}, "falcon"},
    {"gemma3_text gemma3n_text t5gemma2_decoder t5gemma2_text", ScalesFull, {},
     {{sliding_attention, "rope_local_base_freq"}}},
    {"gpt_neox gpt_neox_japanese", 0, {}, {{theta, "rotary_emb_base"}, {fraction_key, "rotary_pct"}}},
    {"granite_swa granitemoe_swa", ListsByLayer, Quirk::GraniteSwa},
    {"granitemoehybrid", 0, Quirk::GraniteHybrid},
    {"hunyuan_v1_dense hunyuan_v1_moe", NtkAlpha},
    {"hunyuan_vl_text", NtkAlpha, Quirk::HunyuanVl, {{"head_dim", "attention_head_dim head_dim"}}, "hunyuan_v1_dense"},
    {"internlm", 0, Quirk::InternLm, {}, "llama"},
    {"jetmoe", 0, {}, {{"head_dim", "head_dim kv_channels"}}},
    {"kimi_k25_vision", 0, {},
     {{"hidden_size", "hidden_size vt_hidden_size"}, {"num_attention_heads", "num_attention_heads vt_num_attention_heads"},
      {"num_hidden_layers", "num_hidden_layers vt_num_hidden_layers"}}},
    {"lfm2", 0, Quirk::Lfm2},
    {"llama4_text", MarkedLayers, Quirk::Llama4},
    {"llava_mistral", 0, {}, {}, "mistral"},
    {"longcat_flash", 0, Quirk::Longcat},
    {"mimo", 0, {}, {}, "qwen2"},
    {"mimo_v2 mimo_v2_flash", ScalesFull | FlatParameters | SlidingKeys, Quirk::Mimo,
     {{sliding_attention, "swa_rope_theta"}}, "mimo_v2_flash"},
    {"minimax minimax_m2", RotaryDim},
    {"mistral_large4_text smollm3", MarkedLayers},
    {"mllama_text_model", 0, Quirk::Mllama},
    {"modernbert modernbert-decoder", ScalesFull | ScalesSliding, {},
     {{full_attention, "global_rope_theta"}, {sliding_attention, "local_rope_theta global_rope_theta"}}},
    {"molmo", 0, Quirk::Molmo, {}, "llama"},
    {"molmo2_text", 0, Quirk::Molmo2},
    {"muse_glimmer_text muse_spark_text", 0, Quirk::Muse},
    {"neomme", KeepsFraction, {}, {{sliding_attention, theta}}},
    {"nomic_bert", PairingFlag, Quirk::Nomic,
     {{theta, "rope_theta rotary_emb_base"}, {fraction_key, "rotary_emb_fraction"},
      {"rope_interleave", "rotary_emb_interleaved"}}},
    {"olmo3", ScalesFull, {}, {{sliding_attention, ""}}},
    {"olmo_hybrid", 0, Quirk::OlmoHybrid},
    {"phi3 phi3_v phi4_multimodal phi4mm", 0, Quirk::Phi3, {}, "phi3"},
    {"phimoe", 0, Quirk::PhiMoe},
    {"qwen", Partial, Quirk::Qwen1,
     {{"head_dim", "kv_channels"}, {theta, "rotary_emb_base"}, {fraction_key, "rotary_pct"}}, "qwen3"},
    {"qwen2_moe", 0, Quirk::Qwen2Moe},
    {"qwen2_vl_vision", 0, {}, {{"hidden_size", "embed_dim"}}},
    {"recurrent_gemma", 0, Quirk::RecurrentGemma},
    {"roformer", 0, {}, {{theta, ""}}},
    {"step3p5", ScalesFull | ListsByLayer, {},
     {{sliding_attention, theta}, {fraction_key, "partial_rotary_factors partial_rotary_factor"}}},
    {"ultrabert", ListsByLayer, {}, {{sliding_attention, theta}}},
    {"zamba2", 0, Quirk::Zamba2},
};
// clang-format on

// These come before transformers' own. Any other unknown type is a wrapper if a part under `text_keys` names its type.
inline constexpr Wrapper own_wrappers[] = {
    {"deepseek_vl_v2", "language_config", "deepseek_v2", "", 0},
    {"kimi_vl", "text_config", "deepseek_v3", "", 0},
};
// Wrappers whose older files hold the text model's keys at the top level. So do LLaVA's, if `architectures` says Llama.
inline constexpr const char* flat_wrappers =
    "ernie4_5_vl_moe fuyu glm4v glm4v_moe glm_image glm_ocr hunyuan_vl paddleocr_vl qwen2_5_vl qwen2_vl";
inline constexpr const char* text_keys =
    "text_config thinker_config llm_config language_config decoder_config vlm_config";

inline constexpr Refusal refusals[] = {
    {"blt", "its four parts rotate differently; pass the config of one"},
    {"clvp clvp_encoder", "it rotates values too, by a width of its own"},
    {"edgetam_video efficientloftr sam2_video sam3 sam3_tracker_video sam3_vit_model",
     "it rotates over a feature map, in a way that has not been measured; fill in a Config"},
    {"gemma4_vision", "each half of a head is a rotation of its own; describe a head as two"},
    {"lightglue", "its frequencies are learned"},
    {"qwen2_5_omni_dit", "it rotates only the first head"},
    {"seamless_m4t wav2vec2-bert wav2vec2-conformer", "it rotates, if at all, before the projections to Q and K"},
    {"vjepa2", "the two elements of a pair turn by different angles"},
};

// Other names for the sizes, which any family may use.
inline constexpr Spelling common_spellings[] = {
    {"hidden_size", "hidden_size n_embd n_embed d_model embed_dim"},
    {"num_attention_heads", "num_attention_heads n_head n_heads num_heads decoder_num_attention_heads"},
    {"num_hidden_layers", "num_hidden_layers n_layer n_layers num_layers decoder_num_hidden_layers depth"},
    {context_key, "max_position_embeddings n_positions max_seq_len"},
    {"layer_types", "layer_types layers_block_type"},
};

// How a type that is not known here is read, once its pairing has been stated.
inline constexpr Defaults unknown_defaults = {"", 0, 0, 0, 1, 0, 1e4};
inline constexpr Family unknown_family = {
    "",
    Partial | RotaryDim | NtkAlpha,
    {},
    {{theta, "rope_theta rotary_emb_base"}, {fraction_key, "partial_rotary_factor rotary_pct"}}};

// Null if the type is not one that rotates.
inline const Defaults* find_defaults(std::string_view type) {
  const Defaults* own = find_row(model_defaults, type);
  const Family* family = find_row(families, type);
  return own != nullptr || family == nullptr ? own : find_row(model_defaults, family->like);
}

inline const Wrapper* find_wrapper(std::string_view type) {
  const Wrapper* own = find_row(own_wrappers, type);
  return own != nullptr ? own : find_row(wrappers, type);
}

// Refuses a type that is known, but that no Config describes.
inline void refuse_if_unreadable(const std::string& type) {
  if (const Refusal* refusal = find_row(refusals, type)) {
    require(false, "{} cannot be read: {}", type.c_str(), refusal->reason);
  }
}

}  // namespace detail::hf
ROPEKIT_NAMESPACE_END
