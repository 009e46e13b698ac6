#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/channel.hpp"
#include "base/root.hpp"
#include "runtime/container/dev.hpp"
#include "runtime/container/user.hpp"
#include "runtime/security/seccomp_filter.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::container {

/// A container's restrictions, with the seccomp filter compiled once for all of its commands.
struct Confinement {
  /// `wanted` must outlive this.
  explicit Confinement(const spec::Security& wanted);

  const spec::Security& restrictions;
  std::optional<security::SeccompFilter> filter;
  /// A second filter, for a SetuidGuard.
  std::optional<security::SeccompFilter> setuid_filter;
};

/// A command's stdin, stdout and stderr, unless it has a terminal. An empty stdin is /dev/null.
using Stdio = std::array<BorrowedFd, 3>;

/// Turns the calling process, which is root inside a container, into one of its commands. The first
/// command and those from `exec` take the same steps, so neither can get more than the other.
class Command {
 public:
  Command(const spec::Process& process, const Confinement& confinement);

  /// Creates it and its parents, as `mkdir -p` does.
  void create_working_directory() const;

  /// Makes the command's terminal /dev/console.
  void attach_console() const;

  /// Switches to the command's streams, directory, user and capabilities. Then it sends Ready and
  /// waits for Go. Returns the path of the program.
  std::string prepare_for_exec(const Stdio& stdio, const Channel& supervisor);
  /// Sets the limits and loads the seccomp filters. This is the last step before the exec, so that
  /// a profile need not allow the calls that we make.
  void confine(const Channel& supervisor) const;

  [[nodiscard]] const std::vector<std::string>& environment() const { return environment_; }

 private:
  void connect_streams(Stdio stdio) const;
  void drop_privileges() const;
  [[nodiscard]] std::string find_program() const;

  const spec::Process& process_;
  const Confinement& confinement_;
  Root root_;
  User user_;
  std::vector<std::string> environment_;
  Terminal terminal_;
};

/// Raising a hard limit takes the host's privileges, so this must run before they are dropped.
void raise_hard_limits(const spec::Attributes& attributes);

/// The error for a program that exec refused.
Error exec_error(int error_number, const std::string& program);

}  // namespace hutch::container
