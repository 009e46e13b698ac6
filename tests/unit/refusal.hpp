#pragma once

#include <functional>
#include <string>

#include <gmock/gmock.h>

#include "base/error.hpp"

namespace hutch::test {

/// The message of what `work` throws.
inline std::string refusal_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.message();
  }
  return "(it was accepted)";
}

}  // namespace hutch::test

#define EXPECT_REFUSED(statement, cause) \
  EXPECT_THAT(::hutch::test::refusal_of([&] { (void)(statement); }), testing::HasSubstr(cause))
