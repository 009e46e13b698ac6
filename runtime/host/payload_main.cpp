#include <sched.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <string_view>

#include "runtime/host/trial.hpp"

namespace hutch::host::payload {
namespace {

void use_cpu() {
  const std::clock_t end = std::clock() + spin_time.count() * CLOCKS_PER_SEC / 1000;
  while (std::clock() < end) {
  }
}

/// A child that nobody reaps still counts against the limit.
bool is_refused_a_child() {
  for (int count = 0; count < child_count; ++count) {
    const pid_t pid = ::fork();
    if (pid == 0) {
      ::_exit(EXIT_SUCCESS);
    }
    if (pid < 0) {
      return errno == EAGAIN;
    }
  }
  return false;
}

}  // namespace
}  // namespace hutch::host::payload

int main(int argc, char** argv) {
  using namespace hutch::host::payload;
  const std::string_view task = argc == 2 ? argv[1] : "";
  if (task == idle) {
    ::pause();
  } else if (task == spin) {
    use_cpu();
  } else if (task == multiply) {
    return is_refused_a_child() ? EXIT_SUCCESS : EXIT_FAILURE;
  } else if (task == nest) {
    return ::unshare(CLONE_NEWUSER) == 0 && ::unshare(CLONE_NEWNET) == 0 ? EXIT_SUCCESS
                                                                         : EXIT_FAILURE;
  } else if (task != nothing) {
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
