#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>

#include "base/fd.hpp"

namespace hutch::netns {

/// A sandbox's network namespace, which lives at least as long as this.
class Namespace {
 public:
  static Namespace of_process(pid_t pid);

  [[nodiscard]] BorrowedFd fd() const { return theirs_; }

  /// Sockets that `work` opens belong to the namespace for good. For Hutch's own helpers only.
  void visit(const std::function<void()>& work) const;

 private:
  Namespace(Fd ours, Fd theirs) : ours_(std::move(ours)), theirs_(std::move(theirs)) {}

  Fd ours_;
  Fd theirs_;
};

/// Whether anything in the network namespace of a process listens on a TCP port.
bool has_listener(pid_t pid, std::uint16_t port);

}  // namespace hutch::netns
