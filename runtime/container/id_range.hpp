#pragma once

#include <sys/types.h>

#include "base/fd.hpp"

namespace hutch::container {

/// Host user and group ids that no other running container has, in any store. They are free again
/// when their owner goes, however it ends.
class IdRange {
 public:
  /// Where /run is read-only the ranges are kept apart only among those who share `store`.
  static IdRange reserve(BorrowedFd store);

  /// What the container's root is on the host.
  [[nodiscard]] uid_t base() const { return base_; }

 private:
  IdRange(Fd lock, uid_t base) : lock_(std::move(lock)), base_(base) {}

  Fd lock_;
  uid_t base_;
};

}  // namespace hutch::container
