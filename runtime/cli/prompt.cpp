#include "runtime/cli/prompt.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/exchange.hpp"
#include "base/io.hpp"

namespace hutch::cli {

std::string ask(std::string_view prompt) {
  write_all(standard_error, prompt);
  return read_chunk(standard_input);
}

std::string ask_secret(const char* prompt) {
  const char* typed = ::getpass(prompt);
  if (typed == nullptr) {
    fail_errno("read from the terminal");
  }
  return typed;
}

}  // namespace hutch::cli
