// A model's GGUF file must give the frequencies that transformers gave for its config.json.
#include <ggml.h>
#include <gguf.h>

#include <cmath>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>
#include <rope.hpp>

#include "support/catch.hpp"

using namespace ropekit;

namespace {

template <class T>
std::vector<double> widen(const void* data, std::size_t count) {
  return std::vector<double>(static_cast<const T*>(data), static_cast<const T*>(data) + count);
}

std::vector<double> numbers(gguf_type type, const void* data, std::size_t count) {
  switch (type) {
    case GGUF_TYPE_BOOL: return widen<std::int8_t>(data, count);
    case GGUF_TYPE_INT32: return widen<std::int32_t>(data, count);
    case GGUF_TYPE_UINT32: return widen<std::uint32_t>(data, count);
    case GGUF_TYPE_FLOAT32: return widen<float>(data, count);
    default: return {};  // Refused as ill-typed.
  }
}

GgufValue look_up(const gguf_context* keys, ggml_context* tensors, GgufEntry entry, const char* name) {
  if (entry == GgufEntry::Tensor) {
    const ggml_tensor* tensor = ggml_get_tensor(tensors, name);
    if (tensor == nullptr) return {};
    return widen<float>(tensor->data, static_cast<std::size_t>(ggml_nelements(tensor)));
  }
  const auto id = gguf_find_key(keys, name);
  if (id < 0) return {};
  const gguf_type type = gguf_get_kv_type(keys, id);
  if (type == GGUF_TYPE_STRING) return gguf_get_val_str(keys, id);
  if (type != GGUF_TYPE_ARRAY) return numbers(type, gguf_get_val_data(keys, id), 1);
  return numbers(gguf_get_arr_type(keys, id), gguf_get_arr_data(keys, id), gguf_get_arr_n(keys, id));
}

}  // namespace

TEST_CASE("a GGUF file gives the rotation of its config.json") {
  const std::string name = GENERATE("llama31_8b", "phi2", "qwen25_7b_yarn", "deepseek_v2_lite", "ministral3_8b",
                                    "olmo3_32b_full", "qwen3_vl_8b", "phi4_mini_long", "gemma3_4b_full",
                                    "gemma3_27b_sliding", "gemma4_31b_full", "gemma4_31b_sliding");
  INFO(name);
  const auto sample = nlohmann::json::parse(std::ifstream(ROPEKIT_CONFORMANCE_DIR "/hf/" + name + ".json"));
  const auto& expect = sample["expect"];

  ggml_context* tensors = nullptr;
  const std::string path = ROPEKIT_GGUF_DIR "/" + name + ".gguf";
  const std::unique_ptr<gguf_context, decltype(&gguf_free)> keys(gguf_init_from_file(path.c_str(), {false, &tensors}),
                                                                 gguf_free);
  REQUIRE(keys);
  const std::unique_ptr<ggml_context, decltype(&ggml_free)> owner(tensors, ggml_free);
  Config config =
      config_from_gguf([&](GgufEntry entry, const char* key) { return look_up(keys.get(), tensors, entry, key); },
                       sample["layer_type"].is_null() ? "" : sample["layer_type"].get<std::string>());
  if (!sample["seq_len"].is_null()) config.sequence_length = sample["seq_len"].get<Index>();

  const bool rows_reordered = name == "llama31_8b" || name == "ministral3_8b";
  CHECK((config.kind == RopeKind::Interleaved) == (rows_reordered || expect["kind"] == "interleaved"));
  CHECK(config.head_dim == expect["head_dim"].get<Index>());
  CHECK(config.rotary_offset == expect["rotary_offset"].get<Index>());
  CHECK(config.axes.of_pair == expect.value("axis_of_pair", std::vector<std::uint8_t>()));
  const Frequencies got = frequencies(config);
  CHECK(std::abs(got.gain - expect["attention_factor"].get<double>()) <= 1e-6);
  CHECK(std::abs(got.softmax_factor - sample.value("softmax_scale_factor", 1.0)) <= 1e-6);
  REQUIRE(got.per_pair.size() == expect["inv_freq"].size());
  for (std::size_t j = 0; j < got.per_pair.size(); ++j) {
    const double wanted = expect["inv_freq"][j];
    CHECK(std::abs(got.per_pair[j] - wanted) <= 2e-6 * wanted + 1e-30);  // GGUF stills a pair by dividing it by 1e30.
  }
}
