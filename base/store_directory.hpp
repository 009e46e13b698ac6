#pragma once

#include <string>

#include "base/fd.hpp"

namespace hutch {

/// The top of a store: a directory that is closed to other users and marked with the version of
/// its format. Images and sandboxes keep their own subdirectories in it.
class StoreDirectory {
 public:
  static constexpr int format_version = 1;

  /// Creates the store if need be. An empty `path` means `$HUTCH_ROOT`, or else the default.
  static StoreDirectory open(const std::string& path);
  /// An existing store, which may be on a read-only filesystem.
  static StoreDirectory open_read_only(const std::string& path);

  [[nodiscard]] BorrowedFd fd() const { return directory_; }
  /// Absolute, with no links in it.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  explicit StoreDirectory(Fd directory);

  Fd directory_;
  std::string path_;
};

}  // namespace hutch
