#pragma once

#include <functional>
#include <string_view>

#include "base/fd.hpp"

namespace hutch {

/// As `list_directory`, for a directory that may have more names than should be kept in memory.
void for_each_name(BorrowedFd directory, const std::function<void(std::string_view)>& on_name);

}  // namespace hutch
