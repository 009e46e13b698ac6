#pragma once

#include <string>

namespace hutch::cli {

/// Reads a line from the terminal without showing it.
std::string ask_secret(const char* prompt);

}  // namespace hutch::cli
