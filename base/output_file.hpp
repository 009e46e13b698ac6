#pragma once

#include <functional>
#include <string>

#include "base/fd.hpp"

namespace hutch {

/// Lets `write` fill the file that a user named. A regular file is replaced only if `write`
/// returns, and a link to it stays a link. A pipe or a device is written directly.
void write_output_file(const std::string& path, const std::function<void(BorrowedFd)>& write);

}  // namespace hutch
