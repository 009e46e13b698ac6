#pragma once

#include <sys/types.h>

#include "base/fd.hpp"

// A pidfd stands for one process even after its pid is reused, and is readable once it has ended.
namespace hutch {

Fd open_pidfd(pid_t pid);
/// No descriptor if there is no such process.
Fd try_open_pidfd(pid_t pid);

/// False, with errno, if it could not be sent. The process's directory in /proc will do as well.
bool send_signal(BorrowedFd pidfd, int number);

}  // namespace hutch
