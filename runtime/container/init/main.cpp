#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>

#include "base/raw_syscall.hpp"
#include "runtime/container/init/protocol.hpp"

// Process 1 of a container. It starts the command, reaps orphans, passes signals on, and ends with
// the command, which ends the container. Without a command it ends when it is signalled from
// outside. It has no more rights than the command has. It keeps the command's streams open, since
// jobs reach the log through /proc/1/fd/1.
//
// It has no C library, which takes longer to start than all of this does to run. So nothing
// relocates it either, and it must have no pointers in static data.
namespace {

using hutch::address;
using hutch::raw_syscall;
using hutch::container::InitEvent;
using hutch::container::InitRequest;

constexpr long no_command = 0;

/// The kernel's set, with a bit for each signal.
using Signals = std::uint64_t;

void block_only(Signals signals) {
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, address(&signals), 0, sizeof signals);
}

[[noreturn]] void exit_with(int status) {
  for (;;) {
    raw_syscall(SYS_exit_group, status);
  }
}

void report(int supervisor, InitEvent::Kind kind, long value = 0) {
  const InitEvent event{kind, static_cast<std::int32_t>(value)};
  raw_syscall(SYS_sendto, supervisor, address(&event), sizeof event, MSG_NOSIGNAL);
}

/// Returns the result of a system call, unless that is an error.
long require(int supervisor, long result) {
  if (result < 0) {
    report(supervisor, InitEvent::Kind::exec_failed, -result);
    exit_with(EXIT_FAILURE);
  }
  return result;
}

/// The child leaves it here if its exec fails.
volatile long exec_error = 0;

[[noreturn, gnu::noinline]] void exec_command(char** program_and_argv, char** environment) {
  block_only(0);
  raw_syscall(SYS_setsid);
  raw_syscall(SYS_ioctl, STDIN_FILENO, TIOCSCTTY);  // This fails harmlessly if it is no terminal.
  exec_error = raw_syscall(SYS_execve, address(program_and_argv[0]), address(program_and_argv + 1),
                           address(environment));
  exit_with(EXIT_FAILURE);
}

/// Returns the command's pid, or a negated errno. The child shares our memory until its exec, which
/// saves copying it.
long start(char** program_and_argv, char** environment) {
  const long pid = raw_syscall(SYS_clone, CLONE_VM | CLONE_VFORK | SIGCHLD);
  if (pid == 0) {
    exec_command(program_and_argv, environment);
  }
  return exec_error != 0 ? exec_error : pid;
}

void reap(int supervisor, long command) {
  int status = 0;
  for (long pid = 0; (pid = raw_syscall(SYS_wait4, -1, address(&status), WNOHANG)) > 0;) {
    if (WIFSTOPPED(status)) {
      // With PTRACE_TRACEME, a child has made us its tracer. The stop must not pass for its end.
      const int signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
      raw_syscall(SYS_ptrace, PTRACE_DETACH, pid, 0, signal);
    } else if (pid == command) {
      report(supervisor, InitEvent::Kind::exited, status);
      exit_with(EXIT_SUCCESS);
    }
  }
}

/// An image may name nearly any signal as its stop signal: Apache's is SIGWINCH.
bool may_mean_stop(int signal) {
  return signal != 0 && signal != SIGCHLD && signal != SIGCONT && signal != SIGSTOP &&
         signal != SIGTSTP && signal != SIGTTIN && signal != SIGTTOU && signal != SIGURG;
}

void forward_signal(int supervisor, long command, InitRequest request) {
  if (command != no_command) {
    raw_syscall(SYS_kill, request.to_group != 0 ? -command : command, request.signal);
  } else if (may_mean_stop(request.signal)) {
    report(supervisor, InitEvent::Kind::exited, W_EXITCODE(0, request.signal));
    exit_with(EXIT_SUCCESS);
  }
}

/// Returns false if waiting has become impossible.
bool wait_for_any(std::array<pollfd, 2>& sources) {
  // A seccomp profile may allow only the call that the C library would make.
#ifdef SYS_poll
  const long result = raw_syscall(SYS_poll, address(sources.data()), 2, -1);
#else
  const long result = raw_syscall(SYS_ppoll, address(sources.data()), 2);
#endif
  return result > 0 || result == -EINTR;
}

/// Returns only if the supervisor has gone, or waiting has become impossible.
void serve(int supervisor, int signals, long command) {
  std::array<pollfd, 2> sources = {{{supervisor, POLLIN, 0}, {signals, POLLIN, 0}}};
  static signalfd_siginfo caught;
  while (wait_for_any(sources)) {
    if (std::get<0>(sources).revents != 0) {
      InitRequest request;
      if (raw_syscall(SYS_read, supervisor, address(&request), sizeof request) <= 0) {
        return;
      }
      forward_signal(supervisor, command, request);
    } else if (raw_syscall(SYS_read, signals, address(&caught), sizeof caught) <= 0 ||
               caught.ssi_signo == SIGCHLD) {
      reap(supervisor, command);
    } else if (command != no_command || caught.ssi_pid == 0) {  // A sender outside has no pid here.
      forward_signal(supervisor, command, {static_cast<int>(caught.ssi_signo)});
    }
  }
}

int parse_descriptor(const char* digits) {
  int number = 0;
  for (; *digits != '\0'; ++digits) {
    number = number * 10 + (*digits - '0');
  }
  return number;
}

bool equal(const char* one, const char* other) {
  for (; *one != '\0' && *one == *other; ++one) {
    ++other;
  }
  return *one == *other;
}

/// Otherwise `pkill -f` for the command would match the init too.
void erase(char** arguments) {
  for (; *arguments != nullptr; ++arguments) {
    for (char* letter = *arguments; *letter != '\0'; ++letter) {
      *letter = '\0';
    }
  }
}

}  // namespace

/// The kernel leaves `argc` on the stack, followed by `argv` and the environment.
extern "C" [[noreturn, gnu::used]] void run_init(long* stack) {
  const long argc = stack[0];
  char** argv = reinterpret_cast<char**>(stack + 1);
  if (argc < 3 || raw_syscall(SYS_getpid) != 1) {
    exit_with(EXIT_FAILURE);
  }
  const int supervisor = parse_descriptor(argv[1]);
  const Signals all = ~Signals{0};
  block_only(all);
  raw_syscall(SYS_prctl, PR_SET_NAME, address("hutch-init"));

  const long signals = require(supervisor, raw_syscall(SYS_signalfd4, -1, address(&all), sizeof all,
                                                       SFD_CLOEXEC | SFD_NONBLOCK));
  const int dumpable = equal(argv[2], hutch::container::readable_init) ? 1 : 0;
  require(supervisor, raw_syscall(SYS_prctl, PR_SET_DUMPABLE, dumpable));
  // The socket closes when the supervisor dies, but a frozen init would not notice. The
  // parent-death signal kills it even then.
  require(supervisor, raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL));
  require(supervisor, raw_syscall(SYS_fcntl, supervisor, F_SETFD, FD_CLOEXEC));
  const long command =
      argc > 3 ? require(supervisor, start(argv + 3, argv + argc + 1)) : no_command;
  report(supervisor, InitEvent::Kind::started);
  erase(argv + 1);
  serve(supervisor, static_cast<int>(signals), command);
  exit_with(EXIT_FAILURE);
}

#ifdef __x86_64__
asm(".text; .globl _start; _start: mov %rsp, %rdi; call run_init");
#else
asm(".text; .globl _start; _start: mov x0, sp; bl run_init");
#endif
