#pragma once

#include "base/file_lock.hpp"

namespace hutch {

/// An exclusive lock that another may hold for minutes. The wait asks the thread's interrupt check.
FileLock acquire_interruptibly(BorrowedFd directory);

}  // namespace hutch
