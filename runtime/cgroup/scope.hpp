#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "runtime/cgroup/paths.hpp"

namespace hutch::cgroup {

/// Asks the user's systemd for a scope, which lasts as long as a process is in it. Puts the process
/// `supervisor` there, and returns the paths for a container beside it. Returns `std::nullopt` if
/// the user has no systemd.
std::optional<Paths> start_scope(const std::string& name, pid_t supervisor);

/// Puts the calling process in the scope `unit` of the host's systemd or, rootless, of the user's.
/// Returns the place for a container beside it, in every hierarchy. systemd leaves the limits there
/// alone, which it would not do with the scope's own.
Paths enter_scope(const std::string& unit, const std::string& slice);

/// What `hutch-scope SOCKET UNIT PID SLICE` answers on its channel.
struct ScopeStarted {
  static constexpr std::string_view name = "scope-started";
};

}  // namespace hutch::cgroup
