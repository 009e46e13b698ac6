#pragma once

#include <string>

#include "base/fd.hpp"

// The root filesystems of the built-in images, made from what the host has.
namespace hutch::images {

struct Workshop {
  /// An empty directory. The recipe leaves its result there, as `rootfs_tar`.
  BorrowedFd directory;
  /// Empty means the host's.
  std::string package_mirror;
};

inline constexpr const char* rootfs_tar = "rootfs.tar";

void make_busybox_rootfs(const Workshop& workshop);
void make_debian_rootfs(const Workshop& workshop);

}  // namespace hutch::images
