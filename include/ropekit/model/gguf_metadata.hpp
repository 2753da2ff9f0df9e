// A GGUF file's keys and small tensors, fetched through the engine's lookup and checked.
#pragma once

#include "common.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// What a lookup is asked for. Llama 3, LongRoPE and Gemma 4 keep their scaling in small f32 tensors, and no key
/// betrays them: a lookup that skips tensors gets a wrong rotation.
enum class GgufEntry { Key, Tensor };

/// What it answers: nothing if the file has no such entry, a number or boolean, a string, or an array's or tensor's
/// values.
using GgufValue = std::variant<std::monostate, double, std::string, std::vector<double>>;

namespace detail::gguf {

// A `key` lacks the architecture's prefix, and a `name` is whole.
template <class Lookup>
class Metadata {
 public:
  explicit Metadata(Lookup& lookup) : lookup_(lookup), architecture_(text_at("general.architecture")) {
    require(!architecture_.empty(), "general.architecture is missing");
  }

  const char* architecture() const { return architecture_.c_str(); }
  std::string text(const char* key) const { return text_at(name_of(key)); }
  std::vector<double> tensor(const char* name) const { return numbers_at(GgufEntry::Tensor, name); }
  std::vector<double> numbers(const char* key) const { return numbers_at(GgufEntry::Key, name_of(key)); }
  // Whether the key holds a string, or any number but 0.
  bool is_set(const char* key) const {
    if (std::holds_alternative<std::string>(ask(GgufEntry::Key, name_of(key)))) return true;
    const std::vector<double> values = numbers(key);
    return std::any_of(values.begin(), values.end(), [](double value) { return value != 0; });
  }
  double number(const char* key, double fallback) const {
    const std::vector<double> values = numbers(key);
    require(values.size() <= 1, "{} is a list; it must be one number", name_of(key).c_str());
    return values.empty() ? fallback : values[0];
  }
  double positive(const char* key, double fallback) const {
    return positive_number(name_of(key).c_str(), number(key, fallback));
  }
  Index count(const char* key, Index fallback, Index most) const {
    return whole_number(name_of(key).c_str(), number(key, static_cast<double>(fallback)), 0, most);
  }
  // At least 1. A fallback of 0 means that there is none.
  Index size(const char* key, Index fallback, Index most = max_max_position) const {
    require(fallback > 0 || !numbers(key).empty(), "{} is missing", name_of(key).c_str());
    return whole_number(name_of(key).c_str(), number(key, static_cast<double>(fallback)), 1, most);
  }

 private:
  GgufValue ask(GgufEntry entry, const std::string& name) const {
    const char* text = name.c_str();  // What a lookup is promised, whatever type it takes.
    return lookup_(entry, text);
  }
  std::string name_of(const char* key) const { return architecture_ + '.' + key; }
  std::string text_at(const std::string& name) const {
    const GgufValue value = ask(GgufEntry::Key, name);
    const auto* text = std::get_if<std::string>(&value);
    require(text || value.index() == 0, "{} is ill-typed; it must be a string", name.c_str());
    return text ? *text : std::string();
  }
  std::vector<double> numbers_at(GgufEntry entry, const std::string& name) const {
    const GgufValue value = ask(entry, name);
    if (value.index() == 0) return {};
    const auto* list = std::get_if<std::vector<double>>(&value);
    const double* first = list ? list->data() : std::get_if<double>(&value);
    const std::size_t count = list ? list->size() : 1;
    require(first && count > 0 && count <= max_config_entries, "{} must be 1 to {} numbers", name.c_str(),
            max_config_entries);
    for (std::size_t i = 0; i < count; ++i) require(is_finite(first[i]), "{} must be finite", name.c_str());
    return {first, first + count};
  }

  Lookup& lookup_;
  std::string architecture_;
};

}  // namespace detail::gguf
ROPEKIT_NAMESPACE_END
