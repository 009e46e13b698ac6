#pragma once

#include <string>

#include "base/fd.hpp"

namespace hutch {

/// Deletes `name` and all below it, if it exists. Follows no link, and copes with any depth, and
/// with what a rootless user can delete only as root of their own namespace.
void remove_tree(BorrowedFd parent, const std::string& name);

}  // namespace hutch
