#pragma once

#include <string>
#include <string_view>

namespace hutch::cli {

/// Writes `prompt` to stderr, and reads a line from stdin.
std::string ask(std::string_view prompt);

/// Reads a line from the terminal without showing it.
std::string ask_secret(const char* prompt);

}  // namespace hutch::cli
