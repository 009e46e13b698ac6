#pragma once

#include "base/fd.hpp"

namespace hutch::container {

/// Copies what is in one directory to another, with owners, modes and times. Follows no link.
void copy_up(BorrowedFd from, BorrowedFd to);

}  // namespace hutch::container
