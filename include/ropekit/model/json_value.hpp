// The only code that touches the user's JSON type. It reads what it is asked for, so other keys cost nothing.
#pragma once

#include "common.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// A value that may be absent, and the key to blame if it is not what the reader needs.
template <class Json>
class JsonValue {
 public:
  JsonValue() = default;
  JsonValue(const Json* node, std::string key) : node_(node), key_(std::move(key)) {}

  const char* key() const { return key_.c_str(); }
  bool exists() const { return node_ != nullptr; }
  bool is_null() const { return exists() && node_->is_null(); }
  bool is_object() const { return exists() && node_->is_object(); }
  bool is_list() const { return exists() && node_->is_array(); }
  bool is_text() const { return exists() && node_->is_string(); }
  bool is_flag() const { return exists() && node_->is_boolean(); }
  // Present and not null.
  explicit operator bool() const { return exists() && !is_null(); }
  JsonValue operator|(const JsonValue& other) const { return *this ? *this : other; }

  JsonValue operator[](const std::string& key) const {
    if (!*this) return {nullptr, key};
    expect(is_object(), "an object");
    const auto found = node_->find(key);
    return {found == node_->end() ? nullptr : &*found, key};
  }

  // Absent, null or an object without members.
  bool is_empty() const { return !*this || (is_object() && node_->empty()); }

  std::vector<JsonValue> members() const {
    if (!*this) return {};
    expect(is_object(), "an object");
    check_size();
    std::vector<JsonValue> all;
    for (auto it = node_->begin(); it != node_->end(); ++it) all.emplace_back(&*it, it.key());
    return all;
  }

  Index length() const {
    expect(is_list(), "a list");
    check_size();
    return static_cast<Index>(node_->size());
  }
  // `i` is below length().
  JsonValue item(Index i) const { return {&(*node_)[static_cast<std::size_t>(i)], key_}; }

  double number() const {
    expect(exists() && node_->is_number(), "a number");
    const auto value = node_->template get<double>();
    expect(is_finite(value), "finite");
    return value;
  }
  double positive() const { return positive_number(key(), number()); }
  Index whole(Index least, Index most) const { return whole_number(key(), number(), least, most); }
  bool flag() const {
    expect(is_flag(), "true or false");
    return node_->template get<bool>();
  }
  std::string text() const {
    expect(is_text(), "a string");
    return node_->template get<std::string>();
  }

  double number_or(double fallback) const { return *this ? number() : fallback; }
  // A count or size. A fallback of 0 means that there is none.
  Index size_or(Index fallback, Index most = max_max_position) const {
    return *this || fallback == 0 ? whole(1, most) : fallback;
  }

 private:
  void expect(bool is_so, const char* what) const {
    require(is_so, "{} is {}; it must be {}", key(), !exists() ? "missing" : is_null() ? "null" : "ill-typed", what);
  }

  void check_size() const {
    require(node_->size() <= max_config_entries, "{} has {} entries; the limit is {}", key(), node_->size(),
            max_config_entries);
  }

  const Json* node_ = nullptr;
  std::string key_;
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
