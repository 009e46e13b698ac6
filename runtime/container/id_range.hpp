#pragma once

#include <sys/types.h>

#include <utility>

#include "base/fd.hpp"

namespace hutch::container {

/// A range of host user and group ids that no other user namespace has, in any store. It is a file
/// lock, so it is released even if its owner is killed.
class IdRange {
 public:
  /// If /run is read-only, ranges are unique only among the containers of `store`.
  static IdRange reserve(BorrowedFd store);
  /// Keeps the range that has the host id `id` reserved, for a container that joins its namespace.
  static IdRange share(BorrowedFd store, uid_t id);

  /// The host id of the container's root user.
  [[nodiscard]] uid_t base() const { return base_; }

 private:
  IdRange(Fd lock, uid_t base) : lock_(std::move(lock)), base_(base) {}

  Fd lock_;
  uid_t base_;
};

}  // namespace hutch::container
