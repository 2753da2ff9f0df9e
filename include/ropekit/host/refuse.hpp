// Writing the message for bad input, and throwing it.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#include "../status.hpp"
#include "bits.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// A value in a message. One type for them all keeps the code at each check small.
struct Printable {
  enum { Signed, Unsigned, Fraction, Text } kind;
  union {
    unsigned long long whole;
    double fraction;
    const char* text;
  };

  Printable(const char* value) : kind(Text), text(value) {}
  template <class T, std::enable_if_t<std::is_floating_point_v<T>, int> = 0>
  Printable(T value) : kind(Fraction), fraction(static_cast<double>(value)) {}
  template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
  Printable(T value) : kind(std::is_unsigned_v<T> ? Unsigned : Signed), whole(static_cast<unsigned long long>(value)) {}

  // The result may point into `digits`.
  const char* print(char (&digits)[40]) const {
    if (kind == Text) return text;
    if (kind == Unsigned) std::snprintf(digits, sizeof digits, "%llu", whole);
    if (kind == Signed) std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(whole));
    if (kind == Fraction) {
      std::snprintf(digits, sizeof digits, "%g", fraction);
      // Whatever the locale put between the digits, in one byte or several, becomes a point.
      char* point = digits + std::strspn(digits, "-+0123456789aefin");
      if (const char* rest = std::strpbrk(point, "0123456789")) {
        std::memmove(point + 1, rest, std::strlen(rest) + 1);
        *point = '.';
      }
    }
    return digits;
  }
};

struct MessageWriter {
  ROPEKIT_COLD static void record(Status& status, const char* format, std::initializer_list<Printable> values) {
    char *out = status.text_, *const last = out + sizeof status.text_ - 1, digits[40];
    for (const Printable* value = values.begin(); *format != '\0' && out < last;) {
      if (*format == '{' && value != values.end()) {
        for (const char* text = value++->print(digits); *text != '\0' && out < last;) *out++ = *text++;
        format += 2;
      } else {
        *out++ = *format++;
      }
    }
    *out = '\0';
  }
};

// Records a message in which each `{}` stands for the next number or C string. Returns false, so that a check reads
// `return allowed || refuse(status, ...)`.
template <class... Values>
ROPEKIT_INLINE bool refuse(Status& status, const char* format, Values... values) {
  MessageWriter::record(status, format, {Printable(values)...});
  return false;
}

// Given to a check in place of a Status, it asks for a quick first look: no message is written, and whatever would
// take long to decide gets false. The caller then asks again with a Status.
struct Glance {};

template <class... Values>
ROPEKIT_INLINE bool refuse(Glance& /*unused*/, const char* /*format*/, Values... /*values*/) {
  return false;
}

// The linker keeps one copy of an inline function, which may come from a unit built without exceptions. So that copy
// throws through this pointer, which any unit that has exceptions sets before its own code runs.
inline void (*throw_in_another_unit)(const char*) = nullptr;

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
[[noreturn]] ROPEKIT_COLD inline void throw_error(const char* message) { throw Error(message); }
inline const bool offers_to_throw = (throw_in_another_unit = throw_error, true);
#endif

[[noreturn]] ROPEKIT_COLD inline void fail(const char* message) {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  throw_error(message);
#else
  if (throw_in_another_unit != nullptr) throw_in_another_unit(message);
  std::fprintf(stderr, "ropekit: %s\n", message);
  std::abort();
#endif
}

[[noreturn]] ROPEKIT_COLD inline void fail(const char* format, std::initializer_list<Printable> values) {
  Status status;
  MessageWriter::record(status, format, values);
  fail(status.message());
}

template <class... Values>
ROPEKIT_INLINE void require(bool allowed, const char* format, Values... values) {
  if (!allowed) fail(format, {Printable(values)...});
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
