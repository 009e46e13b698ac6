#pragma once

#include "runtime/cli/command_line.hpp"

namespace hutch::cli {

int doctor(CommandLine& line);
int reset(CommandLine& line);

}  // namespace hutch::cli
