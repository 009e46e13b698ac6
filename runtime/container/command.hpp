#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/channel.hpp"
#include "base/root.hpp"
#include "runtime/container/user.hpp"
#include "runtime/security/seccomp_filter.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::container {

/// spec::Security, with its filter compiled once for all of a container's commands.
struct Confinement {
  explicit Confinement(const spec::Security& security);

  spec::Capabilities capabilities;
  bool no_new_privileges;
  bool new_keyring;
  std::optional<security::SeccompFilter> filter;
};

/// A command's stdin, stdout and stderr, unless it has a terminal. An empty stdin is /dev/null.
using Stdio = std::array<BorrowedFd, 3>;

/// Turns the calling process, which is root inside a container, into one of its commands. The first
/// command and those from `exec` take the same steps, so neither can get more than the other.
class Command {
 public:
  Command(const spec::Process& process, const Confinement& confinement);

  /// As `mkdir -p`, for the command's user.
  void create_working_directory() const;

  /// Takes on the command's streams, user, directory and restrictions, then tells the supervisor
  /// and waits for its leave. Returns the path of the program.
  std::string become(const Stdio& stdio, const Channel& supervisor) const;

  [[nodiscard]] const std::vector<std::string>& environment() const { return environment_; }

 private:
  /// Returns the master, if the streams are a terminal.
  [[nodiscard]] Fd connect_streams(Stdio stdio) const;
  void drop_privileges() const;
  [[nodiscard]] std::string find_program() const;

  const spec::Process& process_;
  const Confinement& confinement_;
  Root root_;
  User user_;
  std::vector<std::string> environment_;
};

/// The error for a program that exec refused.
Error exec_error(int error_number, const std::string& program);

}  // namespace hutch::container
