#include "runtime/cgroup/scope.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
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

}  // namespace

std::optional<Paths> start_scope(const std::string& name, pid_t supervisor) {
  const std::string socket = manager_socket();
  if (::access(socket.c_str(), W_OK) < 0) {
    return std::nullopt;
  }
  // The last start's scope may not have gone yet.
  const std::string unit = fmt::format("{}-{}.scope", name, random_hex(8));
  auto [channel, theirs] = Channel::open_to("hutch-scope");
  Child helper =
      spawn({.argv = {helper_path("hutch-scope"), socket, unit, std::to_string(supervisor)},
             .fds = {{}, {}, {}, theirs}});
  theirs.reset();
  channel.expect<ScopeStarted>();
  helper.wait();

  const std::string scope = unified_directory_of(supervisor);
  if (split_path(scope).name != unit) {
    fail(ErrorCode::failed, "systemd did not move the supervisor to {}", unit);
  }
  // A cgroup that holds a process cannot hand controllers down.
  write_setting(ensure_directory(current_directory, scope + "/supervisor", 0755), "cgroup.procs",
                std::to_string(supervisor));
  return Paths{scope + "/sandbox"};
}

}  // namespace hutch::cgroup
