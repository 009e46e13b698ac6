#pragma once

#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "base/fd.hpp"

namespace hutch {

/// A directory whose contents are not trusted. Paths resolve as if it were "/": neither "..", nor
/// an absolute link, nor one of /proc's magic links leads out. A lookup returns a descriptor, and
/// callers use only that, so a link swapped in afterwards changes nothing.
class Root {
 public:
  /// Called with each directory that a lookup had to create.
  using OnCreate = std::function<void(BorrowedFd)>;

  explicit Root(Fd directory) : directory_(std::move(directory)) {}
  /// `path` itself is trusted.
  static Root at(const std::string& path);

  [[nodiscard]] BorrowedFd fd() const { return directory_; }

  [[nodiscard]] Fd open(const std::string& path, int flags, mode_t mode = 0) const;
  /// Returns an empty `Fd` if the path does not exist.
  [[nodiscard]] Fd try_open(const std::string& path, int flags) const;

  /// Like `mkdir -p`. A dangling link is followed, and its target created. Returns an O_PATH
  /// descriptor.
  Fd ensure_directory(const std::string& path, const OnCreate& on_create = {}) const;
  /// Like `ensure_directory`, but creates an empty file if nothing is there.
  Fd ensure_file(const std::string& path) const;

  /// Returns `std::nullopt` if it is missing. Anything but a regular file of at most `limit` bytes
  /// is an error, so that a FIFO or a device cannot stall the reader.
  [[nodiscard]] std::optional<std::string> try_read_file(const std::string& path,
                                                         std::size_t limit) const;

 private:
  [[nodiscard]] Fd resolve(const std::string& path, int flags, mode_t mode) const;
  Fd ensure(const std::string& path, mode_t type, const OnCreate& on_create, int& links_left) const;

  Fd directory_;
};

/// Calls openat2(2) with the RESOLVE_ flags `resolve`. A failure gives an empty `Fd` and errno.
Fd open_resolving(BorrowedFd directory, const std::string& path, int flags, mode_t mode,
                  unsigned resolve);

}  // namespace hutch
