#pragma once

#include <string>

#include "base/fd.hpp"

// overlayfs cannot write to another overlayfs, which is all that a container's root offers. There a
// store gets a disk: an ext4 filesystem in a sparse file, which is mounted over the directory that
// holds the file.
namespace hutch::store_disk {

bool exists_in(BorrowedFd directory);

/// Creates one in an empty directory whose own filesystem cannot hold a store. Returns false if
/// none is needed, or if we could not mount one.
bool try_create(BorrowedFd directory);

/// Returns the top of the directory's disk, and mounts it if need be. A directory that has no disk
/// is returned as it is.
Fd enter(Fd directory);

bool is_mounted_at(const std::string& path);

/// Whether there is a disk at `path`, and the kernel has made it read-only after a write was lost.
/// It stays so until it is mounted again.
bool has_failed(const std::string& path);

/// Unmounts and deletes the disk at `path`, if there is one. Any other mount stays.
void remove(const std::string& path);

}  // namespace hutch::store_disk
