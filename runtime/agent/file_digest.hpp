#pragma once

#include <functional>
#include <string_view>

#include "base/fd.hpp"
#include "images/digest.hpp"

namespace hutch::agent {

/// Reads a file to its end, and passes on each piece. It can be interrupted.
images::Digest digest_of(BorrowedFd file, const std::function<void(std::string_view)>& each = {});

}  // namespace hutch::agent
