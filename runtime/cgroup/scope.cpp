#include "runtime/cgroup/scope.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/path.hpp"
#include "base/privilege.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/helpers.hpp"
#include "runtime/cgroup/scope_properties.hpp"

namespace hutch::cgroup {
namespace {

constexpr const char* supervisor_leaf = "/supervisor";

/// The manager's own socket needs no session bus.
std::string manager_socket() {
  if (is_host_root()) {
    return "/run/systemd/private";
  }
  const char* chosen = ::secure_getenv("XDG_RUNTIME_DIR");
  return (chosen != nullptr ? chosen : fmt::format("/run/user/{}", ::geteuid())) +
         "/systemd/private";
}

/// `words` are hutch-scope's, from the unit on.
void ask_systemd(std::vector<std::string> words, const ScopeProperties& properties) {
  words.insert(words.begin(), {helper_path("hutch-scope"), manager_socket()});
  for (const auto& [name, value] : properties) {
    words.push_back(fmt::format("{}={}", name, value));
  }
  auto [channel, theirs] = Channel::open_to("hutch-scope");
  Child helper = spawn({.argv = std::move(words), .fds = {{}, {}, {}, theirs}, .logs = true});
  theirs.reset();
  channel.expect<ScopeReady>();
  helper.wait();
}

/// Returns the scope's v2 directory.
std::string move_to_new_scope(const std::string& unit, const std::string& slice, pid_t pid,
                              const ScopeProperties& properties) {
  ask_systemd({unit, "start", std::to_string(pid), slice}, properties);
  std::string scope = unified_directory_of(pid);
  // systemd puts an underscore before a name that could be one of the kernel's files.
  if (!split_path(scope).name.ends_with(unit)) {
    fail(ErrorCode::failed, "systemd did not move process {} to {}", pid, unit);
  }
  // A cgroup that holds a process cannot enable controllers for its children.
  write_setting(ensure_directory(current_directory, scope + supervisor_leaf, 0755), "cgroup.procs",
                std::to_string(pid));
  return scope;
}

std::string scope_directory_of(const Paths& paths) {
  return split_path(including_helpers(paths).unified).parent;
}

bool is_in_scope(const Paths& paths) {
  const std::string scope = scope_directory_of(paths);
  return scope.ends_with(".scope") && try_status_of(current_directory, scope + supervisor_leaf);
}

void set_properties(const Paths& paths, const ScopeProperties& properties) {
  const std::string name = split_path(scope_directory_of(paths)).name;
  try {
    ask_systemd({name.substr(name.starts_with('_') ? 1 : 0), "set"}, properties);
  } catch (const Error&) {
    // The container may have ended meanwhile, and its scope with it.
    if (is_in_scope(paths)) {
      throw;
    }
  }
}

}  // namespace

std::optional<Paths> start_scope(const std::string& name, pid_t supervisor,
                                 const spec::Limits& limits) {
  if (::access(manager_socket().c_str(), W_OK) < 0) {
    return std::nullopt;
  }
  // The last start's scope may not have gone yet.
  const std::string unit = fmt::format("{}-{}.scope", name, random_hex(8));
  const bool competes = limits.cpu_shares || limits.memory_reservation;
  const ScopeProperties properties = competes ? properties_for(limits) : ScopeProperties{};
  return Paths{move_to_new_scope(unit, "app.slice", supervisor, properties) + "/sandbox"};
}

void update_scope(const Paths& paths, const std::function<spec::Limits()>& current_limits) {
  for (ScopeProperties given; is_in_scope(paths);) {
    ScopeProperties wanted = properties_for(current_limits());
    if (wanted == given) {
      return;
    }
    set_properties(paths, wanted);
    given = std::move(wanted);
  }
}

Paths enter_scope(const std::string& unit, const std::string& slice) {
  const std::string socket = manager_socket();
  if (::access(socket.c_str(), W_OK) < 0) {
    fail(ErrorCode::unsupported, "no systemd answers at {}; use the engine's cgroupfs driver",
         quote(socket));
  }
  const std::string scope = move_to_new_scope(unit, slice, ::getpid(), {});
  return choose_all_paths(scope.substr(unified_mount_point().size()) + "/container");
}

void copy_to_scope(const Paths& paths) {
  if (!is_in_scope(paths)) {
    return;
  }
  if (const ScopeProperties missing = properties_missing_above(paths); !missing.empty()) {
    set_properties(paths, missing);
  }
}

}  // namespace hutch::cgroup
