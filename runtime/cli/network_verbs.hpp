#pragma once

#include "runtime/cli/verb.hpp"

namespace hutch::cli {

int net_log(CommandLine& line);
std::span<const Verb> vault_verbs();

}  // namespace hutch::cli
