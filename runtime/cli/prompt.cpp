#include "runtime/cli/prompt.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/exchange.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "runtime/cli/output.hpp"

namespace hutch::cli {

std::string ask(std::string_view prompt) {
  write_all(standard_error, prompt);
  return read_chunk(standard_input);
}

bool user_agrees(std::string_view question) {
  const std::string answer = to_lower(trim(ask(fmt::format("{} [y/N] ", question))));
  return answer == "y" || answer == "yes";
}

bool may_prune(bool force, std::string_view what) {
  if (force || user_agrees(fmt::format("This will remove {}. Go on?", what))) {
    return true;
  }
  note("nothing was removed; --force does not ask");
  return false;
}

std::string ask_secret(const char* prompt) {
  const char* typed = ::getpass(prompt);
  if (typed == nullptr) {
    fail_errno("read from the terminal");
  }
  return typed;
}

}  // namespace hutch::cli
