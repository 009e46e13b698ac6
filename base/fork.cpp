#include "base/fork.hpp"

#include <linux/sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <exception>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/raw_syscall.hpp"
#include "base/spawn.hpp"

namespace hutch {
namespace {

clone_args prepare_clone(const ForkOptions& options) {
  // An inherited log is recognised by the parent's pid on first use, which a child could not do.
  (void)debug_output();
  clone_args arguments{.flags = options.flags, .exit_signal = SIGCHLD};
  if (options.cgroup) {
    arguments.flags |= CLONE_INTO_CGROUP;
    arguments.cgroup = options.cgroup.get();
  }
  return arguments;
}

struct VforkOutcome {
  bool returned = false;
  std::exception_ptr error;
};

/// The child is on its parent's stack, so it works in a frame of its own and never returns.
[[noreturn, gnu::noinline]] void run_vforked(const std::function<void()>& body,
                                             VforkOutcome& outcome) {
  try {
    body();
    outcome.returned = true;
  } catch (const std::exception&) {
    outcome.error = std::current_exception();
  }
  ::_exit(EXIT_SUCCESS);
}

}  // namespace

void fail_to_fork(int error_number) {
  const Error error = system_error(error_number, "create a process");
  throw error_number == EAGAIN
      ? with_advice(error, "the pids limit is reached, so end some processes or raise it")
      : error;
}

pid_t fork_with(const ForkOptions& options) {
  const clone_args arguments = prepare_clone(options);
  const long pid = raw_syscall(SYS_clone3, address(&arguments), sizeof arguments);
  if (pid < 0) {
    fail_to_fork(static_cast<int>(-pid));
  }
  return static_cast<pid_t>(pid);
}

void run_in_vfork(const ForkOptions& options, const std::function<void()>& body) {
  clone_args arguments = prepare_clone(options);
  arguments.flags |= CLONE_VM | CLONE_VFORK | CLONE_FILES;
  const DumpableGuard dumpable;
  VforkOutcome outcome;
  // Without this, the compiler could assume that the call changes nothing that these two lead to.
  const std::pair shared(&body, &outcome);
  asm volatile("" : : "r"(&shared) : "memory");
  const long pid = raw_syscall(SYS_clone3, address(&arguments), sizeof arguments);
  if (pid == 0) {
    run_vforked(*shared.first, *shared.second);
  }
  if (pid < 0) {
    fail_to_fork(static_cast<int>(-pid));
  }
  Child(static_cast<pid_t>(pid)).wait();
  if (outcome.error) {
    std::rethrow_exception(outcome.error);
  }
  if (!outcome.returned) {
    fail(ErrorCode::failed, "a process was killed while it prepared the sandbox");
  }
}

DumpableGuard::DumpableGuard() : was_dumpable_(::prctl(PR_GET_DUMPABLE) == 1) {}

DumpableGuard::~DumpableGuard() {
  ::prctl(PR_SET_DUMPABLE, was_dumpable_ ? 1 : 0);
}

}  // namespace hutch
