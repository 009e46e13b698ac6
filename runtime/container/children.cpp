#include "runtime/container/children.hpp"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/io.hpp"
#include "base/raw_syscall.hpp"

namespace hutch::container {
namespace {

[[noreturn]] void run_and_exit(const Channel& report, const std::function<void()>& body) {
  try {
    body();
    ::_exit(EXIT_SUCCESS);
  } catch (const std::exception&) {
    report.send_error(current_error());
    ::_exit(EXIT_FAILURE);
  }
}

struct Sibling {
  const Channel& report;
  const std::function<void()>& body;
  /// The ends of a pipe, which gets a byte when the sibling may run.
  int turn;
  int turn_writer;
};

int run_sibling(void* argument) {
  const Sibling& sibling = *static_cast<const Sibling*>(argument);
  // Until it is our turn, the heap and `errno` are the other process's.
  raw_syscall(SYS_close, sibling.turn_writer);
  char byte = 0;
  if (raw_syscall(SYS_read, sibling.turn, address(&byte), 1) != 1) {
    return EXIT_FAILURE;
  }
  ::close(sibling.turn);
  run_and_exit(sibling.report, sibling.body);
}

}  // namespace

pid_t fork_process(const ForkOptions& options, const Channel& report,
                   const std::function<void()>& body) {
  const pid_t pid = fork_with(options);
  if (pid == 0) {
    run_and_exit(report, body);
  }
  return pid;
}

void continue_in_sibling(int flags, const Channel& report,
                         const std::function<void(pid_t)>& announce,
                         const std::function<void()>& body) {
  const Pipe turn = make_pipe();
  Sibling sibling{report, body, turn.read.get(), turn.write.get()};
  // The sibling continues on our stack, since the sanitizers cannot follow it to another. The room
  // that it leaves for `announce` therefore counts against RLIMIT_STACK.
  constexpr std::size_t room = 32 << 10;
  char* stack = static_cast<char*>(__builtin_frame_address(0)) - room;
  const pid_t pid = ::clone(run_sibling, stack, flags | CLONE_PARENT | SIGCHLD, &sibling);
  if (pid < 0) {
    fail_to_fork(errno);
  }
  // We never unwind from here, since the sibling uses what the frames above us own.
  run_and_exit(report, [&] {
    announce(pid);
    raw_syscall(SYS_write, sibling.turn_writer, address("!"), 1);
    raw_syscall(SYS_exit_group, EXIT_SUCCESS);
  });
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
