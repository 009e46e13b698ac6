#pragma once

#include <cstdlib>
#include <string_view>

#include "tests/support/skip.hpp"

namespace hutch::test {

/// What scripts/as-user made us: "subordinate" or "single". Empty for root.
inline std::string_view test_user() {
  const char* kind = std::getenv("HUTCH_TEST_USER");
  return kind != nullptr ? kind : "";
}

}  // namespace hutch::test

// For tests that only some of the suite's three users can run.
#define REQUIRE_HOST_ROOT(purpose) \
  REQUIRE_HOST(::hutch::test::test_user().empty(), "only root can " purpose)
#define REQUIRE_MANY_IDS() \
  REQUIRE_HOST(::hutch::test::test_user() != "single", "needs subordinate ids")
#define REQUIRE_CGROUPS() \
  REQUIRE_HOST(::hutch::test::test_user() != "single", "needs delegated cgroups")
