#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "base/fd.hpp"

namespace hutch {

/// Identifies a process even after its pid has been reused.
struct ProcessIdentity {
  pid_t pid = 0;
  std::uint64_t start_time = 0;
  std::uint64_t pid_namespace = 0;
  std::string boot_id;

  static ProcessIdentity current();
  /// `pid` must be a child that has not been reaped, so that it cannot have been reused.
  static ProcessIdentity of(pid_t pid);

  /// Returns a pidfd, or an empty `Fd` if the process has ended or is in another pid namespace.
  [[nodiscard]] Fd open() const;
  /// Returns false if the process is in another pid namespace, where we cannot tell.
  [[nodiscard]] bool has_ended() const;
};

/// The kernel picks a new one at each boot.
std::string current_boot_id();

}  // namespace hutch
