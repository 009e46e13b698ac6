#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "base/fd.hpp"

namespace hutch {

/// A process, told apart from any that later has its pid.
struct ProcessIdentity {
  pid_t pid = 0;
  std::uint64_t start_time = 0;
  std::uint64_t pid_namespace = 0;
  std::string boot_id;

  static ProcessIdentity current();
  /// For a child that has not been reaped, whose pid can mean no other process.
  static ProcessIdentity of(pid_t pid);

  /// A pidfd, or none if the process has ended or is in another pid namespace than ours.
  [[nodiscard]] Fd open() const;
  /// False where we cannot tell.
  [[nodiscard]] bool has_ended() const;
};

}  // namespace hutch
