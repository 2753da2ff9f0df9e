// Prints a hash of the frequencies, tables and results of each scaling, which `run` compares between builds.
#include <cinttypes>
#include <cstdio>
#include <rope.hpp>

#include "scalings.hpp"

namespace {

using namespace ropekit;

constexpr Index tokens = 64;

// 64-bit FNV-1a.
template <class T>
void print_hash(const char* scaling, const char* what, const std::vector<T>& values) {
  std::uint64_t hash = 0xcbf29ce484222325;
  const auto* bytes = reinterpret_cast<const unsigned char*>(values.data());
  for (std::size_t i = 0; i < values.size() * sizeof(T); ++i) hash = (hash ^ bytes[i]) * 0x100000001b3;
  std::printf("%016" PRIx64 " %s, %s, %d-byte\n", hash, scaling, what, static_cast<int>(sizeof(T)));
}

// Each value is exact, so that no flag changes it.
template <class T>
std::vector<T> inputs(Index count) {
  std::vector<T> values;
  for (Index i = 0; i < count; ++i) values.push_back(static_cast<T>(i * 7919 % 65521 - 32768) / 32768);
  return values;
}

template <class T, class Rope>
void print_results(const char* scaling, const char* name, const Rope& rope, Index width) {
  std::vector<Index> positions;
  for (Index t = 0; t < tokens; ++t) positions.push_back(t * t * 31);
  std::vector<T> x = inputs<T>(tokens * width);
  rope.write_rows(cos_then_sin(x.data(), tokens, width / 2), positions);
  print_hash(scaling, (std::string(name) + " rows").c_str(), x);
  x = inputs<T>(tokens * width);
  const auto view = heads_first(x, 1, tokens, width);
  rope.apply(view, positions);
  rope.shift(view, -77);
  print_hash(scaling, (std::string(name) + " results").c_str(), x);
  const std::vector<float> weights = inputs<float>(width);
  rope.apply(view, positions, GemmaRmsNorm{weights}, Scale{0.3}, Direction::Inverse);
  print_hash(scaling, (std::string(name) + " results with a norm").c_str(), x);
}

template <class T>
void print_ropes(const char* scaling, const Config& config) {
  print_results<T>(scaling, "table", RotaryEmbedding<T, RopeKind::SplitHalf>(config), config.head_dim);
  print_results<T>(scaling, "computed", ComputedRope<T, RopeKind::SplitHalf>(config), config.head_dim);
}

}  // namespace

int main() {
  for (const Index width : {128, 90}) {
    for (const auto& [name, scaling] : every_scaling(width / 2)) {
      Config config;
      config.head_dim = width;
      config.base = width == 128 ? 500000 : 10000;
      config.scaling = scaling;
      config.max_position = 131072;
      config.sequence_length = 131072;
      Frequencies found = frequencies(config);
      found.per_pair.insert(found.per_pair.end(), {found.gain, found.softmax_factor});
      print_hash(name, "frequencies", found.per_pair);
      print_ropes<float>(name, config);
      print_ropes<double>(name, config);
    }
  }

  const GgmlRope yarn{128, GgmlRope::neox, 4096, 10000, 0.3F, 0.7F, 1.1F};
  const std::int32_t position = 100000;
  std::vector<double> x = inputs<double>(128);
  apply_ggml(yarn, heads_first(x, 1, 1, 128), into(heads_first(x, 1, 1, 128)), position_list(&position, 1));
  print_hash("ggml's YaRN", "results", x);
}
