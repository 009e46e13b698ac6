#pragma once

#include <string>

#include "base/fd.hpp"

namespace hutch {

/// Deletes `name` and all below it, if it exists, without following links. It handles any depth,
/// and files that a rootless user can delete only as root of their own namespace.
void remove_tree(BorrowedFd parent, const std::string& name);

}  // namespace hutch
