// A lookup for ropekit::config_from_gguf over ggml's GGUF reader. Include or copy this file, and link ggml-base.
#pragma once

#include <gguf.h>

#include <cstring>
#include <fstream>
#include <memory>
#include <rope.hpp>
#include <stdexcept>

/// Reads a model's metadata and, on request, its small tensors. The weights stay on disk. Throws std::runtime_error.
class GgufLookup {
 public:
  explicit GgufLookup(const std::string& path) : GgufLookup(std::vector<std::string>{path}) {}

  /// For a split model: every part, the first one first, since any of them may hold the tensors that scale RoPE.
  explicit GgufLookup(const std::vector<std::string>& paths) {
    if (paths.empty()) throw std::runtime_error("no GGUF file was named");
    for (const std::string& path : paths) {
      gguf_context* header = gguf_init_from_file(path.c_str(), {/*no_alloc=*/true, /*ctx=*/nullptr});
      if (header == nullptr) throw std::runtime_error(path + " cannot be read as GGUF");
      parts_.push_back({path, {header, gguf_free}});
    }
    const ropekit::GgufValue count = key("split.count");
    const double* wanted = std::get_if<double>(&count);
    if (wanted != nullptr && *wanted > static_cast<double>(paths.size())) {
      throw std::runtime_error(paths[0] + " is one part of a split model; name all its parts");
    }
  }

  ropekit::GgufValue operator()(ropekit::GgufEntry entry, const char* name) const {
    return entry == ropekit::GgufEntry::Key ? key(name) : tensor(name);
  }

 private:
  struct Part {
    std::string path;
    std::shared_ptr<gguf_context> header;
  };

  template <class T>
  static std::vector<double> widen(const void* data, std::size_t count) {
    std::vector<T> values(count);
    if (count > 0) std::memcpy(values.data(), data, count * sizeof(T));
    return std::vector<double>(values.begin(), values.end());
  }

  static std::vector<double> numbers(gguf_type type, const void* data, std::size_t count) {
    switch (type) {
      case GGUF_TYPE_BOOL:
      case GGUF_TYPE_UINT8: return widen<std::uint8_t>(data, count);
      case GGUF_TYPE_INT8: return widen<std::int8_t>(data, count);
      case GGUF_TYPE_UINT16: return widen<std::uint16_t>(data, count);
      case GGUF_TYPE_INT16: return widen<std::int16_t>(data, count);
      case GGUF_TYPE_UINT32: return widen<std::uint32_t>(data, count);
      case GGUF_TYPE_INT32: return widen<std::int32_t>(data, count);
      case GGUF_TYPE_UINT64: return widen<std::uint64_t>(data, count);
      case GGUF_TYPE_INT64: return widen<std::int64_t>(data, count);
      case GGUF_TYPE_FLOAT32: return widen<float>(data, count);
      case GGUF_TYPE_FLOAT64: return widen<double>(data, count);
      default: throw std::runtime_error("a GGUF value has an unknown type");
    }
  }

  ropekit::GgufValue key(const char* name) const {
    const gguf_context* header = parts_[0].header.get();
    const auto id = gguf_find_key(header, name);
    if (id < 0) return {};
    const gguf_type type = gguf_get_kv_type(header, id);
    if (type == GGUF_TYPE_STRING) return gguf_get_val_str(header, id);
    if (type != GGUF_TYPE_ARRAY) return numbers(type, gguf_get_val_data(header, id), 1)[0];
    const gguf_type element = gguf_get_arr_type(header, id);
    if (element == GGUF_TYPE_STRING) throw std::runtime_error(std::string(name) + " is a list of strings");
    return numbers(element, gguf_get_arr_data(header, id), gguf_get_arr_n(header, id));
  }

  ropekit::GgufValue tensor(const char* name) const {
    for (const Part& part : parts_) {
      const gguf_context* header = part.header.get();
      const auto id = gguf_find_tensor(header, name);
      if (id < 0) continue;
      const std::size_t bytes = gguf_get_tensor_size(header, id);
      if (gguf_get_tensor_type(header, id) != GGML_TYPE_F32 || bytes > ropekit::max_config_entries * sizeof(float)) {
        throw std::runtime_error(std::string(name) + " is not a small f32 tensor");
      }
      std::vector<char> data(bytes);
      std::ifstream file(part.path, std::ios::binary);
      file.seekg(static_cast<std::streamoff>(gguf_get_data_offset(header) + gguf_get_tensor_offset(header, id)));
      if (!file.read(data.data(), static_cast<std::streamsize>(bytes))) {
        throw std::runtime_error(part.path + " ends before the data of " + name);
      }
      return widen<float>(data.data(), bytes / sizeof(float));
    }
    return {};
  }

  std::vector<Part> parts_;
};
