// Builds llama.cpp's graph for one model without weights, and prints its RoPE nodes and softmax scales as JSON.
// Input: {"keys": GGUF metadata, "tensors": the RoPE tensors that the file has, "target": a draft's target model}.
// With the argument "list", prints llama.cpp's architectures instead.
#include <gguf.h>
#include <llama-ext.h>
#include <llama-model-loader.h>
#include <llama-model.h>

#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>

// Takes the place of the shared library's function. Without a file, that one aborts on a tensor that is to be skipped.
ggml_tensor* llama_model_base::create_tensor(const LLM_TN_IMPL& name, const std::initializer_list<int64_t>& sizes,
                                             int flags) {
  const bool is_unused = (flags & TENSOR_SKIP) != 0 || llm_tensor_info_for(name.tensor).op == GGML_OP_NONE;
  return is_unused ? nullptr : create_tensor(*ml, name, sizes, flags);
}

namespace {

using Json = nlohmann::json;

constexpr std::uint32_t context_length = 2048;

template <class T>
void set_list(gguf_context* file, const std::string& key, gguf_type type, const Json& values) {
  const auto list = values.get<std::vector<T>>();
  gguf_set_arr_data(file, key.c_str(), type, list.data(), list.size());
}

void set_key(gguf_context* file, const std::string& key, const Json& value) {
  if (value.is_string()) return gguf_set_val_str(file, key.c_str(), value.get<std::string>().c_str());
  if (value.is_boolean()) return gguf_set_val_bool(file, key.c_str(), value);
  if (value.is_number_float()) return gguf_set_val_f32(file, key.c_str(), value);
  if (value.is_number_unsigned()) return gguf_set_val_u32(file, key.c_str(), value);
  if (value.is_number()) return gguf_set_val_i32(file, key.c_str(), value);
  if (value.at(0).is_number_float()) return set_list<float>(file, key, GGUF_TYPE_FLOAT32, value);
  if (value.at(0).is_number()) return set_list<std::int32_t>(file, key, GGUF_TYPE_INT32, value);
  std::vector<const char*> texts;
  for (const Json& text : value) texts.push_back(text.get_ref<const std::string&>().c_str());
  gguf_set_arr_str(file, key.c_str(), texts.data(), texts.size());
}

// A model without a file gets every optional tensor, so those of RoPE that the case lacks are taken away again.
void keep_rope_tensors(llama_model& model, const std::set<std::string>& wanted) {
  std::set<std::string> kept;
  for (llama_layer& layer : model.layers) {
    for (ggml_tensor** tensor : {&layer.rope_freqs, &layer.rope_long, &layer.rope_short}) {
      if (*tensor != nullptr && wanted.count((*tensor)->name) == 0) *tensor = nullptr;
      if (*tensor != nullptr) kept.insert((*tensor)->name);
    }
  }
  if (kept != wanted) throw std::runtime_error("the architecture has no such RoPE tensor");
}

llama_context* load(const Json& given) {
  gguf_context* file = gguf_init_empty();
  for (const auto& [key, value] : given["keys"].items()) set_key(file, key, value);
  llama_model_params model_params = llama_model_default_params();
  model_params.no_alloc = true;
  llama_model* model = llama_model_init_from_user(file, [](ggml_tensor*, void*) {}, nullptr, model_params);
  if (model == nullptr) std::exit(1);
  keep_rope_tensors(*model, given["tensors"]);

  llama_context_params params = llama_context_default_params();
  params.n_ctx = context_length;
  params.n_batch = params.n_ubatch = 8;
  params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  params.ctx_other = given.contains("target") ? load(given["target"]) : nullptr;
  llama_context* context = llama_init_from_model(model, params);
  if (context == nullptr) std::exit(1);
  return context;
}

// The names along a node's first inputs, which end at the weight that it was projected by.
Json ancestry(const ggml_tensor* node) {
  Json names = Json::array();
  for (; node != nullptr && names.size() < 16; node = node->src[0]) names.push_back(node->name);
  return names;
}

float float_param(const ggml_tensor* node, int index) {
  float value = 0;
  std::memcpy(&value, node->op_params + index, sizeof value);
  return value;
}

Json describe_rope(const ggml_tensor* node) {
  const std::int32_t* params = node->op_params;
  const ggml_tensor* input = node->src[0];
  const std::size_t head_bytes = input->nb[1];
  return {{"names", ancestry(node)},
          {"width", node->ne[0]},
          {"head_stride", head_bytes / input->nb[0]},
          {"start_in_head", input->view_offs % head_bytes / input->nb[0]},
          {"args",
           {{"n_dims", params[1]},
            {"mode", params[2]},
            {"truncate", params[3] == 0},
            {"n_ctx_orig", params[4]},
            {"freq_base", float_param(node, 5)},
            {"freq_scale", float_param(node, 6)},
            {"ext_factor", float_param(node, 7)},
            {"attn_factor", float_param(node, 8)},
            {"beta_fast", float_param(node, 9)},
            {"beta_slow", float_param(node, 10)},
            {"sections", std::vector<int>(params + 11, params + 15)},
            {"n_offs", params[15]},
            {"freq_factors", node->src[2] != nullptr ? node->src[2]->name : ""}}}};
}

Json describe(llama_context* context) {
  ggml_cgraph* graph = llama_graph_reserve(context, 8, 1, 8);
  Json ropes = Json::array(), softmaxes = Json::array();
  for (int i = 0; i < ggml_graph_n_nodes(graph); ++i) {
    const ggml_tensor* node = ggml_graph_node(graph, i);
    if (node->op == GGML_OP_ROPE) ropes.push_back(describe_rope(node));
    if (node->op == GGML_OP_SOFT_MAX) softmaxes.push_back({{"names", ancestry(node)}, {"scale", float_param(node, 0)}});
  }
  const llama_hparams& hparams = llama_get_model(context)->hparams;
  std::string sliding;
  for (std::uint32_t i = 0; i < hparams.n_layer_all; ++i) sliding += hparams.is_swa(i) ? 's' : '.';
  return {{"ropes", ropes}, {"softmaxes", softmaxes}, {"layers", hparams.n_layer()}, {"sliding", sliding}};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 1 && std::string(argv[1]) == "list") {
    for (const llm_arch arch : llama_arch_all()) {
      if (arch != LLM_ARCH_UNKNOWN) std::cout << llama_arch_name(arch) << '\n';
    }
    return 0;
  }
  llama_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_ERROR) std::cerr << text;
      },
      nullptr);
  std::cout << describe(load(Json::parse(std::cin)));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
