#pragma once

#include <functional>
#include <optional>

#include "runtime/container/launch.hpp"
#include "runtime/oci/container.hpp"
#include "runtime/oci/verbs.hpp"

namespace hutch::oci {

inline constexpr container::Stdio own_stdio = {standard_input, standard_output, standard_error};

/// How many descriptors after stderr a new process inherits: systemd's sockets, for which this sets
/// the variables, and then those of --preserve-fds.
int count_preserved_fds(const Arguments& arguments, std::vector<std::string>& variables);

/// Throws unless the flags say where the process's terminal goes, if and only if it has one.
/// In the foreground, it gets the size of ours.
void plan_terminal(const Arguments& arguments, bool detached, spec::Process& process);

/// A child of ours that is entering a container. The destructor kills it unless it was detached.
class Process {
 public:
  explicit Process(container::Stages stages);

  /// Waits until only its exec is left. `once_mounted` is for a launch with `before_pivot`.
  void await_ready(const std::function<void()>& once_mounted = {});
  [[nodiscard]] pid_t pid() const { return handshake_.pid(); }

  /// Sets its scheduler and I/O priority from outside, since that needs our privileges, and some of
  /// it would not survive a fork.
  void schedule(const spec::Attributes& attributes) const;
  /// Acts on --console-socket and --pid-file.
  void report_to_engine(const Arguments& arguments);

  [[nodiscard]] container::Handshake& handshake() { return handshake_; }
  /// Lets it outlive us. Whoever reaps our orphans becomes its parent.
  void detach() { child_->release(); }
  /// Relays signals and the terminal until it ends. Returns its status, as a shell would.
  int wait_in_foreground(BorrowedFd signals);

 private:
  /// Takes ownership of the process as soon as its pid is known.
  void adopt();

  Child first_stage_;
  container::Handshake handshake_;
  std::optional<Child> child_;
  Fd terminal_;
};

/// Tells a ready process to go, and returns once it runs its program.
void await_exec(container::Handshake& handshake, const Config& config, const Container& container);

/// 0 means the calling process. An empty mask changes nothing.
void set_affinity(pid_t pid, const BitMask& cpus);
/// Lets a process use all of its cpuset. Since Linux 6.2 it would keep the affinity of our caller.
void reset_affinity(pid_t pid);

}  // namespace hutch::oci
