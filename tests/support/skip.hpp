#pragma once

#include <string>

#include <gtest/gtest.h>

#include "tests/support/namespaces.hpp"

namespace hutch::test {

bool in_ci();
/// Whether the build has AddressSanitizer and UBSan.
bool is_sanitized();
/// Whether PATH has the program.
bool installed(const std::string& program);

}  // namespace hutch::test

/// For what a machine can be given, such as a package. CI must have it, so there the test fails.
#define REQUIRE_SETUP(condition, reason)                       \
  if (!(condition)) {                                          \
    ASSERT_FALSE(::hutch::test::in_ci()) << "CI " << (reason); \
    GTEST_SKIP() << (reason);                                  \
  }                                                            \
  static_assert(true)

/// For what a machine cannot be given, such as a kernel feature.
#define REQUIRE_HOST(condition, reason) \
  if (!(condition)) {                   \
    GTEST_SKIP() << (reason);           \
  }                                     \
  static_assert(true)

#define REQUIRE_NO_SANITIZER(reason) \
  REQUIRE_HOST(!::hutch::test::is_sanitized(), "a sanitized program " reason)

#define REQUIRE_PROGRAM(name) \
  REQUIRE_SETUP(::hutch::test::installed(name), std::string("needs the program ") + (name))

#define REQUIRE_ROOT() REQUIRE_SETUP(::hutch::test::in_private_namespaces(), "needs to run as root")
