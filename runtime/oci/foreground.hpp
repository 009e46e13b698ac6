#pragma once

#include <sys/types.h>

#include "base/fd.hpp"

// What `run` and `exec` pass on between their caller and the process, unless they detach.
namespace hutch::oci {

/// Blocks the signals that are meant for the process, and returns a signalfd for them.
Fd take_over_signals();

/// Returns when our child has ended, without reaping it. `terminal` is its master, or empty.
void relay_until_end(pid_t child, BorrowedFd signals, BorrowedFd terminal);

}  // namespace hutch::oci
