#pragma once

#include <cstdint>

#include "base/fd.hpp"

// Saves a directory's tree to the disk. The tree may be a sandbox's, and may change meanwhile.
namespace hutch {

/// Makes the tree survive a power cut, except for the name of `directory` in its parent. Entries
/// that last changed before `changed_since`, in nanoseconds since 1970, are taken to be saved.
///
/// It syncs entry by entry, so as not to wait for what other programs have written. It syncs the
/// whole filesystem if that is less work, or if some entry cannot be synced alone.
void sync_tree(BorrowedFd directory, std::int64_t changed_since = 0);

/// Sets the disk to work on the tree's large files, so that a later `sync_tree` has less to wait
/// for. It leaves every failure for that to report.
void start_writing_tree(BorrowedFd directory);

}  // namespace hutch
