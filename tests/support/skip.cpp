#include "tests/support/skip.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "base/text.hpp"

namespace hutch::test {

bool in_ci() {
  const char* value = std::getenv("CI");
  return value != nullptr && std::string_view(value) == "true";
}

bool is_sanitized() {
  return std::string_view(SANITIZERS).find("address") != std::string_view::npos;
}

bool installed(const std::string& program) {
  const char* path = std::getenv("PATH");
  return path != nullptr && std::ranges::any_of(split(path, ':'), [&](std::string_view directory) {
           return ::access(fmt::format("{}/{}", directory, program).c_str(), X_OK) == 0;
         });
}

}  // namespace hutch::test
