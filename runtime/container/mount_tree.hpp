#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/fd.hpp"

namespace hutch::container {

/// A mount, held by descriptor. It starts out in no namespace, so it can be made with the host's
/// privileges and attached with the container's.
class MountTree {
 public:
  /// A copy of `path` and the mounts below it, which shares no mount events with the original.
  static MountTree clone(BorrowedFd directory, const std::string& path = "");
  /// Likewise, without the mounts below it.
  static MountTree clone_alone(const std::string& path);
  /// A new instance of a filesystem. `attributes` are MOUNT_ATTR_ flags.
  static MountTree create(const std::string& type, std::span<const std::string> parameters,
                          std::uint64_t attributes);

  [[nodiscard]] BorrowedFd fd() const { return fd_; }
  [[nodiscard]] bool is_directory() const;

  /// Sets MOUNT_ATTR_ flags on the mount and all below it.
  void restrict(std::uint64_t attributes) const;
  /// On this mount only.
  void make_read_only() const;
  /// Files appear to the namespace with the owners that they have on disk.
  void map_ids(BorrowedFd user_namespace) const;

  void attach(BorrowedFd target) const;

 private:
  explicit MountTree(Fd fd) : fd_(std::move(fd)) {}

  Fd fd_;
};

/// An O_PATH descriptor for a path that had no links in it when it was recorded. One that has
/// appeared since is an error: a sandbox may have put it there.
Fd open_recorded_path(const std::string& path);

/// Gives the calling process a mount namespace whose changes reach no other.
void enter_private_mount_namespace();

/// Makes an attached tree the root of this mount namespace, and drops all that is not below it.
void pivot_to(const MountTree& root);

}  // namespace hutch::container
