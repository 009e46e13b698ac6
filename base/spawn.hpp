#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fd.hpp"

namespace hutch {

/// A process that we started. If nobody waited for it, it is killed and reaped with its owner.
class Child {
 public:
  explicit Child(pid_t pid) : pid_(pid) {}
  Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)) {}
  Child& operator=(Child&&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Returns the status from waitpid(2), or `std::nullopt` if the host program reaps children
  /// itself. That is why a helper reports its result in a message.
  std::optional<int> wait();
  /// Leaves the process to whoever reaps it.
  pid_t release() { return std::exchange(pid_, 0); }

 private:
  pid_t pid_;
};

struct SpawnOptions {
  /// `argv[0]` is looked up in PATH, unless there is a `program`.
  std::vector<std::string> argv;
  BorrowedFd program;
  /// These become 0, 1, 2 and so on. An empty or missing one among the first three becomes
  /// /dev/null. The child inherits no other.
  std::vector<BorrowedFd> fds;
  /// With `std::nullopt`, the child inherits our environment.
  std::optional<std::vector<std::string>> environment;
  /// Keeps our terminal's signals from reaching the child.
  bool new_session = false;
  /// For a helper: unless we are root, it runs as root of the user's own namespace.
  bool as_namespace_root = false;
  /// The program's path, if that differs from `argv[0]`.
  std::string path;
  /// For a helper that ends with its job: it writes to our debug log too. One that outlives us must
  /// not, since whoever reads our stderr would wait for it.
  bool logs = false;
  /// With `as_namespace_root`: such a namespace that exists, to join in place of a new one.
  BorrowedFd user_namespace;
  /// With `path`: the program runs as from `open_sealed_program`.
  bool sealed = false;
};

/// Starts a program with default signal handling. Safe in a threaded host: it does not fork.
Child spawn(const SpawnOptions& options);

}  // namespace hutch
