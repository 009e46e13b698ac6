#include "runtime/cgroup/scope.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/privilege.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"

namespace hutch::cgroup {
namespace {

/// The manager's own socket needs no session bus.
std::string manager_socket() {
  const char* chosen = ::secure_getenv("XDG_RUNTIME_DIR");
  return (chosen != nullptr ? chosen : fmt::format("/run/user/{}", ::geteuid())) +
         "/systemd/private";
}

/// Returns the scope's v2 directory.
std::string move_to_new_scope(const std::string& socket, const std::string& unit,
                              const std::string& slice, pid_t pid) {
  auto [channel, theirs] = Channel::open_to("hutch-scope");
  Child helper =
      spawn({.argv = {helper_path("hutch-scope"), socket, unit, std::to_string(pid), slice},
             .fds = {{}, {}, {}, theirs},
             .logs = true});
  theirs.reset();
  channel.expect<ScopeStarted>();
  helper.wait();

  std::string scope = unified_directory_of(pid);
  // systemd puts an underscore before a name that could be one of the kernel's files.
  if (!split_path(scope).name.ends_with(unit)) {
    fail(ErrorCode::failed, "systemd did not move process {} to {}", pid, unit);
  }
  // A cgroup that holds a process cannot enable controllers for its children.
  write_setting(ensure_directory(current_directory, scope + "/supervisor", 0755), "cgroup.procs",
                std::to_string(pid));
  return scope;
}

}  // namespace

std::optional<Paths> start_scope(const std::string& name, pid_t supervisor) {
  const std::string socket = manager_socket();
  if (::access(socket.c_str(), W_OK) < 0) {
    return std::nullopt;
  }
  // The last start's scope may not have gone yet.
  const std::string unit = fmt::format("{}-{}.scope", name, random_hex(8));
  return Paths{move_to_new_scope(socket, unit, "app.slice", supervisor) + "/sandbox"};
}

Paths enter_scope(const std::string& unit, const std::string& slice) {
  const std::string socket = is_host_root() ? "/run/systemd/private" : manager_socket();
  if (::access(socket.c_str(), W_OK) < 0) {
    fail(ErrorCode::unsupported, "no systemd answers at {}; use the engine's cgroupfs driver",
         quote(socket));
  }
  const std::string scope = move_to_new_scope(socket, unit, slice, ::getpid());
  return choose_all_paths(scope.substr(unified_mount_point().size()) + "/container");
}

}  // namespace hutch::cgroup
