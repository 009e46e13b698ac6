#include <sys/stat.h>

#include <csignal>
#include <cstdio>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/namespaces.hpp"

int main(int argc, char** argv) {
  // First of all: a process with threads cannot change its mount namespace.
  hutch::test::enter_private_namespaces();
  ::umask(022);
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);

  testing::InitGoogleMock(&argc, argv);
  const int status = RUN_ALL_TESTS();
  if (GTEST_FLAG_GET(list_tests)) {
    return status;
  }
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  fmt::print("{} passed, {} failed, {} skipped\n", tests.successful_test_count(),
             tests.failed_test_count(), tests.skipped_test_count());
  // A filter that matches nothing must not pass for success.
  return tests.test_to_run_count() == 0 ? 1 : status;
}
