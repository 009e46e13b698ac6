#include "runtime/sandbox/signals.hpp"

#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::sandbox {
namespace {

std::string name_of_signal(int number) {
  if (const char* name = ::sigabbrev_np(number)) {
    return name;
  }
  return number == SIGRTMIN ? "RTMIN" : fmt::format("RTMIN+{}", number - SIGRTMIN);
}

}  // namespace

int parse_signal(std::string_view text) {
  const std::string upper = to_upper(text);
  const std::string name = upper.substr(upper.starts_with("SIG") ? 3 : 0);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    if (name == name_of_signal(number) || parse_integer<int>(text) == number) {
      return number;
    }
  }
  fail(ErrorCode::invalid_argument, "unknown signal {}; see 'kill -l'", quote(text));
}

}  // namespace hutch::sandbox
