#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "hutch/process.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/command.hpp"
#include "runtime/container/handshake.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/container/process_tree.hpp"
#include "runtime/container/setuid/guard.hpp"
#include "runtime/container/watchdog.hpp"
#include "runtime/copy/side.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::container {

/// A running container, owned by its supervisor. The supervisor has one thread, and is the parent
/// of its first process. The destructor kills the container's processes and removes its cgroups.
class Container {
 public:
  /// Sets everything up, and stops short of running anything from the image. `init_program` is
  /// used if the spec has an init. A caller that has nothing to do before `start` passes
  /// `may_start_early`, which saves the container a wait.
  Container(spec::Spec spec, const cgroup::Paths& cgroups, BorrowedFd init_program,
            const Stdio& stdio, bool may_start_early);

  /// Returns when the command is running.
  void start(EventLoop& loop, Reaper& reaper);

  /// The pid of the first process, on the host.
  [[nodiscard]] pid_t pid() const { return handshake_->pid(); }
  [[nodiscard]] BorrowedFd pidfd() const { return pidfd_; }
  [[nodiscard]] const spec::Spec& spec() const { return spec_; }
  [[nodiscard]] cgroup::Cgroup& cgroup() { return cgroup_; }
  /// See `Rootfs::take_overlays`.
  std::vector<Fd> take_overlays() { return handshake_->take_overlays(); }
  /// The master of the command's terminal, if it has one.
  Fd take_terminal() { return handshake_->take_terminal(); }

  /// Signals the command. SIGKILL ends every process at once, frozen or not.
  void signal(int number, bool to_group = false);
  [[nodiscard]] bool was_killed() const { return killed_; }

  /// How the command ended, given what waitpid(2) said of the first process.
  [[nodiscard]] ExitStatus exit_status(int init_status) const;

  /// Starts another command in the container, as the first process of `process_tree`.
  Handshake enter(const spec::Process& process, const Stdio& stdio,
                  const ProcessTree& process_tree);
  /// Passes a command's seccomp listener to the setuid guard. Call it once the handshake has
  /// finished.
  void adopt_seccomp_listener(Handshake& finished);

  /// Makes the caller, a child of the supervisor, root in the container's view of the files.
  void enter_files() const;

 private:
  [[nodiscard]] bool has_init() const { return spec_.init != spec::Init::none; }
  [[nodiscard]] EarlyNamespaces prepare_namespaces();
  void await_init();
  /// Returns those of `kinds` that the container does not share with us.
  [[nodiscard]] int foreign_namespaces(int kinds) const;
  /// Returns the flags of the namespaces that affect what files contain, including those in
  /// /proc/sys.
  [[nodiscard]] int shared_view_flags() const;

  spec::Spec spec_;
  Confinement confinement_;
  cgroup::Cgroup cgroup_;
  std::shared_ptr<cgroup::Leaf> leaf_;
  std::optional<Handshake> handshake_;
  Fd init_socket_;
  Fd pidfd_;
  bool killed_ = false;
  std::optional<SetuidGuard> setuid_guard_;
  std::optional<Watchdog> watchdog_;
};

/// `status` is from waitpid(2).
ExitStatus decode_wait_status(int status, bool oom_killer_ran);

/// Drops every capability that a copy does not need, and returns the side on which new files belong
/// to `user`. The caller must be root in the container's mount namespace.
copy::Side confine_for_copy(const std::string& user);

}  // namespace hutch::container
