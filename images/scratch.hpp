#pragma once

#include <optional>
#include <string>

#include "base/fd.hpp"
#include "base/file_lock.hpp"
#include "images/catalog.hpp"

namespace hutch::images {

/// A directory on the store's filesystem, for what is not whole yet or not any more. It is deleted
/// with its owner, or if that was killed, by whoever makes the next one.
class Scratch {
 public:
  explicit Scratch(const Catalog& catalog);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] BorrowedFd fd() const { return in_use_->fd(); }

 private:
  Fd parent_;
  std::string name_;
  std::optional<FileLock> in_use_;
};

/// Deletes the scratch directories whose owners have died.
void remove_abandoned_scratch(const Catalog& catalog);

}  // namespace hutch::images
