#include "safetensors.hpp"

#include <nlohmann/json.hpp>
#include <rope.hpp>
#include <stdexcept>

namespace tiny_llama {
namespace {

template <class Half>
std::vector<float> widen(const std::vector<Half>& halves) {
  return std::vector<float>(halves.begin(), halves.end());
}

}  // namespace

// The file is the length of a JSON header, that header, then the data that its offsets refer to.
Safetensors::Safetensors(const std::string& path) : path_(path), file_(path, std::ios::binary | std::ios::ate) {
  if (!file_) fail("cannot be opened");
  file_bytes_ = static_cast<std::uint64_t>(file_.tellg());
  const std::uint64_t header_bytes = read<std::uint64_t>(0, 8).front();
  const auto header = nlohmann::json::parse(read<char>(8, header_bytes));
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const auto [begin, end] = entry.at("data_offsets").get<std::pair<std::uint64_t, std::uint64_t>>();
    if (begin > end || end > file_bytes_ - 8 - header_bytes) fail(name + " lies outside the file");
    entries_[name] = {entry.at("dtype"), entry.at("shape"), 8 + header_bytes + begin, end - begin};
  }
}

Matrix Safetensors::matrix(const std::string& name, std::size_t rows, std::size_t columns) {
  const Entry& entry = find(name);
  Matrix result;
  if (entry.dtype == "F32") {
    result.values = read<float>(entry.offset, entry.bytes);
  } else if (entry.dtype == "F16") {
    result.values = widen(read<ropekit::float16>(entry.offset, entry.bytes));
  } else if (entry.dtype == "BF16") {
    result.values = widen(read<ropekit::bfloat16>(entry.offset, entry.bytes));
  } else {
    fail(name + " is " + entry.dtype + "; it must be F32, F16 or BF16");
  }
  const bool has_shape =
      entry.shape == std::vector{rows, columns} || (rows == 1 && entry.shape == std::vector{columns});
  const std::size_t count = result.values.size();
  if (!has_shape || columns == 0 || count % columns != 0 || count / columns != rows) {
    fail(name + " has shape " + nlohmann::json(entry.shape).dump() + " and " + std::to_string(count) +
         " values; the config needs " + std::to_string(rows) + " x " + std::to_string(columns));
  }
  result.rows = rows;
  result.columns = columns;
  return result;
}

std::vector<std::int32_t> Safetensors::integers(const std::string& name) {
  const Entry& entry = find(name);
  if (entry.dtype != "I32") fail(name + " is " + entry.dtype + "; it must be I32");
  return read<std::int32_t>(entry.offset, entry.bytes);
}

const Safetensors::Entry& Safetensors::find(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail("has no tensor " + name);
  return found->second;
}

template <class T>
std::vector<T> Safetensors::read(std::uint64_t offset, std::uint64_t bytes) {
  if (bytes > file_bytes_ - offset || bytes % sizeof(T) != 0) fail("is cut short or is not a safetensors file");
  std::vector<T> values(bytes / sizeof(T));
  file_.seekg(static_cast<std::streamoff>(offset));
  if (!file_.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(bytes))) fail("cannot be read");
  return values;
}

void Safetensors::fail(const std::string& reason) const { throw std::runtime_error(path_ + ": " + reason); }

}  // namespace tiny_llama
