#pragma once

#include "runtime/sandbox/remote_command.hpp"

namespace hutch::cli {

/// Of our own terminal, or the usual one if we have none.
TerminalSize terminal_size();

/// Joins a command to our streams and signals until it ends, and returns our exit status.
/// `terminal` says whether the command has one.
int attach(sandbox::RemoteCommand command, bool terminal);

}  // namespace hutch::cli
