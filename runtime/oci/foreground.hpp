#pragma once

#include <sys/types.h>

#include "base/fd.hpp"

// `run` and `exec` without --detach, where we stand in for the process.
namespace hutch::oci {

/// Blocks the signals that are meant for the process, and returns a signalfd for them.
Fd take_over_signals();

/// Returns when our child has ended, without reaping it. `terminal` is its master, or empty.
void relay_until_end(pid_t child, BorrowedFd signals, BorrowedFd terminal);

}  // namespace hutch::oci
