// The version, the namespace and the integer type.
#pragma once

#include <cstdint>

#define ROPEKIT_VERSION_MAJOR 0
#define ROPEKIT_VERSION_MINOR 2
#define ROPEKIT_VERSION_PATCH 0

// The version is part of every symbol, so two vendored copies can share a program.
#define ROPEKIT_JOIN(major, minor, patch) v##major##_##minor##_##patch
#define ROPEKIT_ABI(major, minor, patch) ROPEKIT_JOIN(major, minor, patch)
#define ROPEKIT_NAMESPACE_BEGIN \
  namespace ropekit {           \
  inline namespace ROPEKIT_ABI(ROPEKIT_VERSION_MAJOR, ROPEKIT_VERSION_MINOR, ROPEKIT_VERSION_PATCH) {
#define ROPEKIT_NAMESPACE_END \
  }                           \
  }

ROPEKIT_NAMESPACE_BEGIN

/// Every size, stride and position.
using Index = std::int64_t;

ROPEKIT_NAMESPACE_END
