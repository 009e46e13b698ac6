#pragma once

#include <optional>
#include <string>

#include "base/fd.hpp"

namespace hutch {

/// Access to the kernel's loop devices. A container's /dev lacks those that are newer than it, so
/// their nodes are made on a tmpfs that is mounted nowhere.
class LoopDevices {
 public:
  /// Returns `std::nullopt` if the kernel has none, or we may not use or mount them.
  static std::optional<LoopDevices> try_open();

  /// Returns a device with the content of `file`, which lasts while it is open or mounted. A file
  /// never gets two, since a filesystem that was mounted from both would be corrupted.
  [[nodiscard]] Fd attach(BorrowedFd file) const;

 private:
  LoopDevices(Fd nodes, Fd control) : nodes_(std::move(nodes)), control_(std::move(control)) {}

  [[nodiscard]] Fd try_open_device(const std::string& name, int flags) const;
  [[nodiscard]] Fd try_attach_new(BorrowedFd file) const;
  [[nodiscard]] Fd try_find(BorrowedFd file) const;

  Fd nodes_;
  Fd control_;
};

/// Returns the file behind the filesystem that `directory` is on, or "" if that is on no loop
/// device.
std::string backing_file_of(BorrowedFd directory);

}  // namespace hutch
