#include "base/signals.hpp"

#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

bool is_name_of(int number, std::string_view name) {
  if (number >= SIGRTMIN) {
    const int above = number - SIGRTMIN;
    const int below = SIGRTMAX - number;
    return name == (above == 0 ? "RTMIN" : fmt::format("RTMIN+{}", above)) ||
           name == (below == 0 ? "RTMAX" : fmt::format("RTMAX-{}", below));
  }
  const char* usual = ::sigabbrev_np(number);
  return (usual != nullptr && name == usual) || (number == SIGIO && name == "IO") ||
         (number == SIGIOT && name == "IOT") || (number == SIGCLD && name == "CLD");
}

}  // namespace

void check_signal(int number) {
  if (number <= 0 || number > SIGRTMAX) {
    fail(ErrorCode::invalid_argument, "there is no signal {}", number);
  }
}

int parse_signal(std::string_view text) {
  const std::string upper = to_upper(text);
  const std::string name = upper.substr(upper.starts_with("SIG") ? 3 : 0);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    if (is_name_of(number, name) || parse_integer<int>(text) == number) {
      return number;
    }
  }
  fail(ErrorCode::invalid_argument, "unknown signal {}; see 'kill -l'", quote(text));
}

}  // namespace hutch
