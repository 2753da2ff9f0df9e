// Checked access to the user's JSON. It reads what it is asked for, so other keys cost nothing.
#pragma once

#include "common.hpp"
#include "json_adapter.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// A value that may be absent, and the key to blame if it is not what the reader needs.
template <class Json>
class JsonValue {
  using Adapter = JsonAdapter<Json>;

 public:
  JsonValue() = default;
  JsonValue(const Json* node, std::string key) : node_(node), key_(std::move(key)) {}

  const char* key() const { return key_.c_str(); }
  bool exists() const { return node_ != nullptr; }
  bool is_null() const { return is(JsonKind::Null); }
  bool is_object() const { return is(JsonKind::Object); }
  bool is_list() const { return is(JsonKind::List); }
  bool is_text() const { return is(JsonKind::Text); }
  bool is_flag() const { return is(JsonKind::Flag); }
  // Present and not null.
  explicit operator bool() const { return exists() && !is_null(); }
  JsonValue operator|(const JsonValue& other) const { return *this ? *this : other; }

  JsonValue operator[](const std::string& key) const {
    if (!*this) return {nullptr, key};
    expect(is_object(), "an object");
    return {Adapter::find(*node_, key), key};
  }

  // Absent, null or an object without members.
  bool is_empty() const { return !*this || (is_object() && size() == 0); }

  std::vector<JsonValue> members() const {
    if (!*this) return {};
    expect(is_object(), "an object");
    check_size();
    std::vector<JsonValue> all;
    for (const std::string& key : Adapter::keys(*node_)) all.push_back((*this)[key]);
    return all;
  }

  Index length() const {
    expect(is_list(), "a list");
    check_size();
    return static_cast<Index>(size());
  }
  // `i` is below length().
  JsonValue item(Index i) const { return {&Adapter::item(*node_, static_cast<std::size_t>(i)), key_}; }

  // Whether two values are the same, an absent one being null. Anything nested deeper than rope parameters is not.
  bool equals(const JsonValue& other, int depth = 3) const {
    if (!*this || !other) return !*this && !other;
    if (depth == 0 || !other.is(Adapter::kind(*node_))) return false;
    if (!is_list() && !is_object()) {
      return is_text() ? text() == other.text() : is_flag() ? flag() == other.flag() : number() == other.number();
    }
    bool same = size() == other.size();
    for (Index i = 0; same && is_list() && i < length(); ++i) same = item(i).equals(other.item(i), depth - 1);
    for (const JsonValue& member : is_object() ? members() : std::vector<JsonValue>()) {
      same = same && member.equals(other[member.key_], depth - 1);
    }
    return same;
  }

  double number() const {
    expect(is(JsonKind::Number), "a number");
    const double value = Adapter::number(*node_);
    expect(is_finite(value), "finite");
    return value;
  }
  double positive() const { return positive_number(key(), number()); }
  Index whole(Index least, Index most) const { return whole_number(key(), number(), least, most); }
  bool flag() const {
    expect(is_flag(), "true or false");
    return Adapter::flag(*node_);
  }
  std::string text() const {
    expect(is_text(), "a string");
    return Adapter::text(*node_);
  }

  double number_or(double fallback) const { return *this ? number() : fallback; }
  // A count or size. A fallback of 0 means that there is none.
  Index size_or(Index fallback, Index most = max_max_position) const {
    return *this || fallback == 0 ? whole(1, most) : fallback;
  }

 private:
  bool is(JsonKind kind) const { return exists() && Adapter::kind(*node_) == kind; }
  std::size_t size() const { return Adapter::size(*node_); }

  void expect(bool is_so, const char* what) const {
    require(is_so, "{} is {}; it must be {}", key(), !exists() ? "missing" : is_null() ? "null" : "ill-typed", what);
  }

  void check_size() const {
    require(size() <= max_config_entries, "{} has {} entries; the limit is {}", key(), size(), max_config_entries);
  }

  const Json* node_ = nullptr;
  std::string key_;
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
