#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hutch::sandbox {

/// Splits at blanks, and honours quotes and backslashes as a POSIX shell does. Expands nothing.
std::vector<std::string> split_shell_words(std::string_view text);

}  // namespace hutch::sandbox
