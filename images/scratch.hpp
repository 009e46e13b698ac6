#pragma once

#include <optional>
#include <string>

#include "base/fd.hpp"
#include "base/file_lock.hpp"
#include "images/catalog.hpp"

namespace hutch::images {

/// A temporary directory on the store's filesystem. The destructor deletes it. If its process is
/// killed, the next one that creates a scratch directory does.
class Scratch {
 public:
  explicit Scratch(const Catalog& catalog);
  /// Makes it on another filesystem, in a directory that holds only others of its kind.
  explicit Scratch(Fd parent);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] BorrowedFd fd() const { return in_use_->fd(); }
  /// Its name in `area::scratch`.
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  Fd parent_;
  std::string name_;
  std::optional<FileLock> in_use_;
};

/// Deletes the scratch directories whose owners have died.
void remove_abandoned_scratch(const Catalog& catalog);

}  // namespace hutch::images
