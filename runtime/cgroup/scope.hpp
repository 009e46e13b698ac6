#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/cgroup/paths.hpp"
#include "runtime/spec/resources.hpp"

namespace hutch::cgroup {

/// Asks the user's systemd for a scope, which lasts as long as a process is in it. Puts the process
/// `supervisor` there, and returns the paths for a container beside it. Returns `std::nullopt` if
/// the user has no systemd.
std::optional<Paths> start_scope(const std::string& name, pid_t supervisor,
                                 const spec::Limits& limits);

/// If `paths` are from `start_scope`, gives that scope its part of the limits. It reads them until
/// they stay the same, so that of two updates at once the later one counts.
void update_scope(const Paths& paths, const std::function<spec::Limits()>& current_limits);

/// Puts the calling process in the scope `unit` of the host's systemd or, rootless, of the user's.
/// Returns the place for a container beside it, in every hierarchy. systemd leaves the limits there
/// alone, which it would not do with the scope's own.
Paths enter_scope(const std::string& unit, const std::string& slice);

/// If `paths` are from `enter_scope`, gives that scope the container's weights and protections.
void copy_to_scope(const Paths& paths);

/// What these answer on their channel. A PROPERTY is NAME=NUMBER.
///
///     hutch-scope SOCKET UNIT start PID SLICE [PROPERTY...]
///     hutch-scope SOCKET UNIT set [PROPERTY...]
struct ScopeReady {
  static constexpr std::string_view name = "scope-ready";
};

}  // namespace hutch::cgroup
