#pragma once

#include <string_view>

namespace hutch {

/// Takes "TERM", "SIGTERM", "RTMIN+3" or a number, in upper or lower case.
int parse_signal(std::string_view text);
/// Throws unless there is a signal with this number.
void check_signal(int number);

}  // namespace hutch
