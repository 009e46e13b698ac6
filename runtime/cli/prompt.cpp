#include "runtime/cli/prompt.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"

namespace hutch::cli {

std::string ask(std::string_view prompt) {
  write_all(standard_error, prompt);
  // It takes a byte at a time, since the next line may be meant for another reader.
  constexpr std::size_t longest_answer = 4096;
  std::string answer;
  char letter = 0;
  while (answer.size() < longest_answer && read_some(standard_input, {&letter, 1}) == 1 &&
         letter != '\n') {
    answer += letter;
  }
  return answer;
}

bool user_agrees(std::string_view question) {
  const std::string answer = to_lower(trim(ask(fmt::format("{} [y/N] ", question))));
  return answer == "y" || answer == "yes";
}

std::string ask_secret(const char* prompt) {
  const char* typed = ::getpass(prompt);
  if (typed == nullptr) {
    fail_errno("read from the terminal");
  }
  return typed;
}

}  // namespace hutch::cli
