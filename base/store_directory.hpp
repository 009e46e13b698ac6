#pragma once

#include <optional>
#include <string>

#include "base/fd.hpp"

namespace hutch {

/// The top of a store: a directory that is closed to other users and marked with the version of
/// its format. Images and sandboxes keep their own subdirectories in it.
class StoreDirectory {
 public:
  /// That of a new store. An older one keeps its version until `upgrade` is called.
  static constexpr int format_version = 2;
  static constexpr int oldest_format_version = 1;
  static constexpr const char* format_file = "format";
  /// A directory with no other names than these counts as empty.
  static constexpr const char* lost_and_found = "lost+found";
  static constexpr const char* temporary_prefix = ".hutch-";

  /// An empty `path` means `$HUTCH_ROOT`, or else the default.
  static std::string choose_path(const std::string& path);

  /// Creates the store if need be.
  static StoreDirectory open(const std::string& path);
  /// Like `open`, but changes nothing. Returns `std::nullopt` where `open` would create a store.
  static std::optional<StoreDirectory> try_open(const std::string& path);
  /// Opens an existing store, which may be on a read-only filesystem.
  static StoreDirectory open_read_only(const std::string& path);

  /// Marks the store with the current version, so that an older Hutch refuses it. Call this before
  /// storing anything that only the current version has.
  void upgrade() const;

  [[nodiscard]] BorrowedFd fd() const { return directory_; }
  /// The path is absolute, and has no links in it.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  explicit StoreDirectory(Fd directory);

  Fd directory_;
  std::string path_;
};

}  // namespace hutch
