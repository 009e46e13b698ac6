#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/fd.hpp"
#include "runtime/container/mount_options.hpp"

namespace hutch::container {

/// A mount, held by descriptor. It starts out in no namespace, so it can be made with the host's
/// privileges and attached with the container's.
class MountTree {
 public:
  /// Wraps a mount that is already attached.
  explicit MountTree(Fd fd) : fd_(std::move(fd)) {}
  /// A copy of `path`, which shares mount events as the original does.
  static MountTree clone(BorrowedFd directory, const std::string& path = "",
                         MountScope scope = MountScope::tree);
  /// A new instance of a filesystem. `attributes` are MOUNT_ATTR_ flags.
  static MountTree create(const std::string& type, std::span<const std::string> parameters,
                          std::uint64_t attributes);

  [[nodiscard]] BorrowedFd fd() const { return fd_; }
  [[nodiscard]] bool is_directory() const;

  void change(AttributeChange attributes, MountScope scope) const;
  /// Leaves the mounts below it as they are.
  void make_read_only() const;
  /// Also keeps a mount on top of this one from appearing on its source.
  void make_read_only_and_private() const;
  /// `propagation` is MS_SHARED or the like. With MS_REC it applies to the mounts below too.
  void set_propagation(unsigned long propagation) const;
  /// Files appear to the namespace with the owners that they have on disk.
  void map_ids(BorrowedFd user_namespace, MountScope scope) const;
  /// Opens the filesystem itself, which then exists for as long as the result is open.
  [[nodiscard]] Fd open_filesystem() const;
  /// Changes the filesystem itself.
  void reconfigure(std::span<const std::string> parameters) const;

  void attach(BorrowedFd target) const;

 private:
  Fd fd_;
};

/// Calls `map_ids` with the container's user namespace, and adds advice to its error.
void map_into_container(const MountTree& tree, BorrowedFd user_namespace, MountScope scope);

/// Returns the type of a file's filesystem, such as PROC_SUPER_MAGIC.
long filesystem_of(BorrowedFd file);

/// Opens with O_PATH a path that had no links in it when it was recorded. A link that has appeared
/// since is an error, because a sandbox may have put it there.
Fd open_recorded_path(const std::string& path);

/// Gives the calling process a mount namespace whose changes reach no other.
void enter_private_mount_namespace();
/// Keeps changes in the caller's mount namespace from reaching others. With MS_SLAVE, their changes
/// still arrive.
void isolate_mounts(unsigned long propagation);

/// Makes `directory` the caller's root and working directory, and leaves the mounts as they are.
void change_root(BorrowedFd directory);

/// Makes an attached tree the root of this mount namespace, and drops all that is not below it.
void pivot_to(const MountTree& root);

}  // namespace hutch::container
