#pragma once

#include <string>
#include <string_view>

namespace hutch::cli {

/// Writes `prompt` to stderr, and returns one line of stdin without its newline.
std::string ask(std::string_view prompt);

bool user_agrees(std::string_view question);

/// Reads a line from the terminal without showing it.
std::string ask_secret(const char* prompt);

}  // namespace hutch::cli
