// How bad input is reported.
#pragma once

#include <stdexcept>

#include "version.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {
struct MessageWriter;
}

/// What every refused call throws. In a program with no exceptions anywhere, the call prints the message and aborts.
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

 private:
  friend detail::MessageWriter;
  char text_[384];
};

ROPEKIT_NAMESPACE_END
