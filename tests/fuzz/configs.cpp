// Any JSON, read as a config.json and as GGUF metadata, must give an embedding or an Error.
#include <nlohmann/json.hpp>
#include <rope.hpp>

namespace {

using nlohmann::json;

ropekit::GgufValue entry_of(const json& document, const char* name) {
  const auto found = document.find(name);
  if (found == document.end()) return {};
  if (found->is_string()) return found->get<std::string>();
  if (found->is_number()) return found->get<double>();
  std::vector<double> values;
  for (const json& item : *found) {
    if (item.is_number()) values.push_back(item.get<double>());
  }
  return values;
}

template <class Read>
void attempt(const Read& read) {
  try {
    ropekit::Config config = read();
    config.sequence_length = config.max_position;
    if (!ropekit::RotaryEmbedding<float>::check_config(config)) return;
    config.max_position = 2;
    const ropekit::RotaryEmbedding<float> rope(config);
  } catch (const ropekit::Error&) {
    return;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const json document = json::parse(data, data + size, nullptr, false);
  const auto lookup = [&](ropekit::GgufEntry /*entry*/, const char* name) { return entry_of(document, name); };
  for (const char* layer_type : {"", "full_attention", "sliding_attention"}) {
    const auto pairing = *layer_type == 'f' ? ropekit::RopeKind::SplitHalf : ropekit::RopeKind::Unset;
    attempt([&] { return ropekit::config_from_hf(document, layer_type, pairing); });
    attempt([&] { return ropekit::config_from_gguf(lookup, layer_type, pairing); });
  }
  attempt([&] { return ropekit::layer_config_from_hf(document, 1); });
  attempt([&] { return ropekit::vision_config_from_hf(document); });
  return 0;
}
