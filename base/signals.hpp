#pragma once

#include <string_view>

namespace hutch {

/// "TERM", "SIGTERM", "RTMIN+3" or a number, in either case.
int parse_signal(std::string_view text);

}  // namespace hutch
