#pragma once

#include <sys/types.h>

#include "base/fd.hpp"

// A pidfd stands for one process even after its pid is reused, and is readable once it has ended.
namespace hutch {

Fd open_pidfd(pid_t pid);
/// Returns an empty `Fd` if there is no such process.
Fd try_open_pidfd(pid_t pid);

/// Returns false and sets errno on failure. `pidfd` may also be the process's directory in /proc.
bool send_signal(BorrowedFd pidfd, int number);

}  // namespace hutch
