#pragma once

#include "runtime/cli/command_line.hpp"

namespace hutch::cli {

int run(CommandLine& line);
int exec(CommandLine& line);
int cp(CommandLine& line);
int stats(CommandLine& line);

// In inspection.cpp.
int ps(CommandLine& line);
int inspect(CommandLine& line);
int logs(CommandLine& line);
int port(CommandLine& line);

// In lifecycle.cpp.
int start(CommandLine& line);
int stop(CommandLine& line);
int kill(CommandLine& line);
int wait(CommandLine& line);
int pause(CommandLine& line);
int unpause(CommandLine& line);
int update(CommandLine& line);
int rm(CommandLine& line);

}  // namespace hutch::cli
