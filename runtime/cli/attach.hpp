#pragma once

#include "base/terminal.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch::cli {

/// Joins a command to our streams and signals until it ends, and returns our exit status.
/// `terminal` says whether the command has one. If ours closes, the command gets SIGHUP, and the
/// status is 129 however it ends.
int attach(sandbox::RemoteCommand command, bool terminal);

}  // namespace hutch::cli
