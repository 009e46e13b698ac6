#include "runtime/container/children.hpp"

#include <linux/sched.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/debug.hpp"
#include "base/error.hpp"

namespace hutch::container {

pid_t fork_process(const ForkOptions& options, const Channel& report,
                   const std::function<void()>& body) {
  // An inherited log is recognised by the parent's pid on first use, which a child could not do.
  (void)debug_output();
  clone_args arguments{.flags = options.flags};
  // With CLONE_PARENT the child inherits our exit signal, and the kernel refuses any other.
  arguments.exit_signal = (options.flags & CLONE_PARENT) != 0 ? 0 : SIGCHLD;
  if (options.cgroup) {
    arguments.flags |= CLONE_INTO_CGROUP;
    arguments.cgroup = options.cgroup.get();
  }
  const auto pid = static_cast<pid_t>(::syscall(SYS_clone3, &arguments, sizeof arguments));
  if (pid < 0) {
    const Error error = system_error(errno, "create a process");
    throw error.error_number() == EAGAIN
        ? with_advice(error, "the pids limit is reached, so end some processes or raise it")
        : error;
  }
  if (pid > 0) {
    return pid;
  }
  try {
    body();
    ::_exit(EXIT_SUCCESS);
  } catch (const std::exception&) {
    report.send_error(current_error());
    ::_exit(EXIT_FAILURE);
  }
}

void close_all_except(std::vector<BorrowedFd> kept) {
  kept.push_back(debug_output());
  std::ranges::sort(kept, {}, [](BorrowedFd fd) { return fd.get(); });
  int next = STDERR_FILENO + 1;
  for (const BorrowedFd fd : kept) {
    if (fd.get() > next) {
      check(::close_range(next, fd.get() - 1, 0), "close stray descriptors");
    }
    next = std::max(next, fd.get() + 1);
  }
  check(::close_range(next, ~0U, 0), "close stray descriptors");
}

Reaper::Reaper(EventLoop& loop) {
  sigset_t child;
  ::sigemptyset(&child);
  ::sigaddset(&child, SIGCHLD);
  ::sigprocmask(SIG_BLOCK, &child, nullptr);
  signals_ = Fd(check(::signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK), "watch for children"));
  watch_ = loop.when_readable(signals_, [this] { reap(); });
}

void Reaper::reap() {
  signalfd_siginfo pending{};
  if (::read(signals_.get(), &pending, sizeof pending) < 0) {
    return;
  }
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (WIFSTOPPED(status)) {
      // With PTRACE_TRACEME, a command has made us its tracer. The stop must not pass for its end.
      const long signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
      ::ptrace(PTRACE_DETACH, pid, nullptr, signal);
    } else if (const auto entry = callbacks_.extract(pid)) {
      entry.mapped()(status);
    }
  }
}

}  // namespace hutch::container
