// The only code that touches the user's JSON type. nlohmann's and JsonCpp's values work as they are, and neither
// library is included here. For another, specialise JsonAdapter with the same eight functions.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "../config.hpp"

ROPEKIT_NAMESPACE_BEGIN

enum class JsonKind { Null, Flag, Number, Text, List, Object };

/// Each function but `kind` is called only on a value of the kind that it reads. As written, it fits nlohmann's types.
template <class Json, class = void>
struct JsonAdapter {
  static JsonKind kind(const Json& value) {
    if (value.is_boolean()) return JsonKind::Flag;
    if (value.is_number()) return JsonKind::Number;
    if (value.is_string()) return JsonKind::Text;
    return value.is_array() ? JsonKind::List : value.is_object() ? JsonKind::Object : JsonKind::Null;
  }
  static bool flag(const Json& value) { return value.template get<bool>(); }
  static double number(const Json& value) { return value.template get<double>(); }
  static std::string text(const Json& value) { return value.template get<std::string>(); }
  static std::size_t size(const Json& list_or_object) { return list_or_object.size(); }
  static const Json& item(const Json& list, std::size_t i) { return list[i]; }
  /// Null if the object has no such member.
  static const Json* find(const Json& object, const std::string& key) {
    const auto found = object.find(key);
    return found == object.end() ? nullptr : &*found;
  }
  static std::vector<std::string> keys(const Json& object) {
    std::vector<std::string> all;
    for (auto it = object.begin(); it != object.end(); ++it) all.push_back(it.key());
    return all;
  }
};

/// JsonCpp's `Json::Value`, which is recognised by one of its methods.
template <class Value>
struct JsonAdapter<Value, std::void_t<decltype(&Value::getMemberNames)>> {
  static JsonKind kind(const Value& value) {
    if (value.isBool()) return JsonKind::Flag;
    if (value.isNumeric()) return JsonKind::Number;
    if (value.isString()) return JsonKind::Text;
    return value.isArray() ? JsonKind::List : value.isObject() ? JsonKind::Object : JsonKind::Null;
  }
  static bool flag(const Value& value) { return value.asBool(); }
  static double number(const Value& value) { return value.asDouble(); }
  static std::string text(const Value& value) { return value.asString(); }
  static std::size_t size(const Value& list_or_object) { return list_or_object.size(); }
  static const Value& item(const Value& list, std::size_t i) { return list[static_cast<unsigned>(i)]; }
  static const Value* find(const Value& object, const std::string& key) {
    return object.find(key.data(), key.data() + key.size());
  }
  static std::vector<std::string> keys(const Value& object) { return object.getMemberNames(); }
};

ROPEKIT_NAMESPACE_END
