#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"

// Carries trees of the store to another host exactly: with owners, xattrs, hard links and special
// files, which include whiteouts. Unlike the halves of `cp`, both ends are Hutch's own.
namespace hutch::copy {

/// The caller keeps the directories from changing.
void pack_trees(const std::vector<std::string>& directories, BorrowedFd socket);
/// Fills as many empty directories. Nothing may follow the trees on the socket.
void unpack_trees(BorrowedFd socket, const std::vector<std::string>& directories);

}  // namespace hutch::copy
