// How bad input is reported.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <type_traits>

#include "platform.hpp"

ROPEKIT_NAMESPACE_BEGIN

/// What every refused call throws. Without exceptions the call prints the message and aborts.
class Error : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// What the `check` functions return: success, or the argument at fault, its value and what is allowed.
class [[nodiscard]] Status {
 public:
  Status() { text_[0] = '\0'; }

  bool ok() const { return text_[0] == '\0'; }
  explicit operator bool() const { return ok(); }
  /// Empty on success. Lives as long as this object.
  const char* message() const { return text_; }

  /// Records a message in which each `{}` stands for the next number or C string. Returns false, so that a check
  /// reads `return allowed || status.refuse(...)`.
  template <class... Values>
  ROPEKIT_INLINE bool refuse(const char* format, Values... values) {
    record(format, widen(values)...);
    return false;
  }

 private:
  // Four value types keep the instantiations of `record` few.
  template <class Value>
  static auto widen(Value value) {
    using Integer = std::conditional_t<std::is_unsigned_v<Value>, unsigned long long, long long>;
    using Number = std::conditional_t<std::is_floating_point_v<Value>, double, Integer>;
    return static_cast<std::conditional_t<std::is_pointer_v<Value>, const char*, Number>>(value);
  }

  template <class... Values>
  ROPEKIT_COLD void record(const char* format, Values... values) {
    text_[0] = '\0';
    ((copy_to_placeholder(format), append(values)), ...);
    copy_to_placeholder(format);
  }

  ROPEKIT_COLD void copy_to_placeholder(const char*& format) {
    const std::size_t length = std::strcspn(format, "{");
    std::snprintf(end(), room(), "%.*s", static_cast<int>(length), format);
    format += format[length] == '\0' ? length : length + 2;
  }
  ROPEKIT_COLD void append(long long value) { std::snprintf(end(), room(), "%lld", value); }
  ROPEKIT_COLD void append(unsigned long long value) { std::snprintf(end(), room(), "%llu", value); }
  ROPEKIT_COLD void append(double value) { std::snprintf(end(), room(), "%g", value); }
  ROPEKIT_COLD void append(const char* value) { std::snprintf(end(), room(), "%s", value); }
  char* end() { return text_ + std::strlen(text_); }
  std::size_t room() const { return sizeof text_ - std::strlen(text_); }

  char text_[384];
};

namespace detail {

[[noreturn]] ROPEKIT_COLD inline void fail(const char* message) {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  throw Error(message);
#else
  std::fprintf(stderr, "ropekit: %s\n", message);
  std::abort();
#endif
}

template <class... Values>
ROPEKIT_INLINE void require(bool allowed, const char* format, Values... values) {
  if (allowed) return;
  Status status;
  status.refuse(format, values...);
  fail(status.message());
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
