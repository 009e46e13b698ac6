#pragma once

#include <string>

#include <gmock/gmock.h>

#include "tests/support/subprocess.hpp"

namespace hutch::test {

using TextMatcher = testing::Matcher<const std::string&>;
using OutcomeMatcher = testing::Matcher<const Outcome&>;

OutcomeMatcher Exits(int status);
OutcomeMatcher Succeeds();
/// Status 0, and this stdout.
OutcomeMatcher Prints(const TextMatcher& out);
/// This status, and `cause` somewhere in stderr.
OutcomeMatcher Fails(int status, const std::string& cause);

}  // namespace hutch::test
