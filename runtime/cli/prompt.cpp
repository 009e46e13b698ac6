#include "runtime/cli/prompt.hpp"

#include <unistd.h>

#include "base/error.hpp"

namespace hutch::cli {

std::string ask_secret(const char* prompt) {
  const char* typed = ::getpass(prompt);
  if (typed == nullptr) {
    fail_errno("read from the terminal");
  }
  return typed;
}

}  // namespace hutch::cli
