#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>

#include "base/fd.hpp"

namespace hutch::netns {

/// A network namespace, which lives at least as long as this.
class Namespace {
 public:
  explicit Namespace(Fd fd) : fd_(std::move(fd)) {}
  static Namespace of_process(pid_t pid);
  /// Makes a namespace with no process, and runs `set_up` in it.
  static Namespace create(const std::function<void()>& set_up);

  [[nodiscard]] BorrowedFd fd() const { return fd_; }

  /// Runs `work` in the namespace. The sockets that it opens stay in that namespace.
  void visit(const std::function<void()>& work) const;

 private:
  Fd fd_;
};

/// Returns true if anything in the network namespace of a process listens on this TCP port.
bool has_listener(pid_t pid, std::uint16_t port);

}  // namespace hutch::netns
