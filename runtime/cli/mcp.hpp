#pragma once

#include "runtime/cli/command_line.hpp"

namespace hutch::cli {

int serve_mcp(CommandLine& line);

}  // namespace hutch::cli
