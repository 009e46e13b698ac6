#pragma once

#include "base/fd.hpp"

namespace hutch::workspace {

/// The ways in which a session's files are copied within the store, or into it.
enum class CloneMode {
  /// Keeps owners, modes, xattrs, times, hard links and special files, which include whiteouts. The
  /// caller keeps the source from changing.
  exact,
  /// As `exact`, but files are linked and not copied. It is for trees whose files never change.
  linked,
  /// Copies one version of each regular file, with the directories and symlinks. They belong to the
  /// caller, and anyone may read them.
  readable,
  /// As `readable`, and anyone may write them too.
  writable,
};

/// Fills the empty directory or file `to` from `from`, with `copy::copy_tree`.
void clone_tree(BorrowedFd from, BorrowedFd to, CloneMode mode);

}  // namespace hutch::workspace
