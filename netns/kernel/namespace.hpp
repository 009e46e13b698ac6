#pragma once

#include <sys/types.h>

#include <functional>

#include "base/fd.hpp"
#include "netns/kernel/netlink.hpp"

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

/// Returns a connection that configures `network`, whichever namespace the caller is in.
Netlink open_netlink_in(const Namespace& network);

}  // namespace hutch::netns
