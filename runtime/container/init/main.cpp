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

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "runtime/container/init/protocol.hpp"

// Process 1 of a container. It starts the command, reaps orphans, passes signals on, and ends with
// the command, which ends the container. Without a command it ends when it is signalled from
// outside. It has no more rights than the command has. It keeps the command's streams open, since
// jobs reach the log through /proc/1/fd/1.
namespace {

using hutch::container::InitEvent;
using hutch::container::InitRequest;

constexpr pid_t no_command = 0;

void report(int supervisor, InitEvent event) {
  ::send(supervisor, &event, sizeof event, MSG_NOSIGNAL);
}

struct Command {
  char** program_and_argv;
  int error_number = 0;
};

int exec_command(void* argument) {
  auto& command = *static_cast<Command*>(argument);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::setsid();
  ::ioctl(STDIN_FILENO, TIOCSCTTY, 0);  // This fails harmlessly if it is no terminal.
  ::execv(command.program_and_argv[0], command.program_and_argv + 1);
  command.error_number = errno;
  return EXIT_FAILURE;
}

/// Returns -1 and sets errno on failure. The child shares our memory until its exec, which saves
/// copying it.
pid_t start(char** program_and_argv) {
  alignas(std::max_align_t) std::array<char, 16 << 10> stack;
  Command command{program_and_argv};
  const pid_t pid = ::clone(exec_command, stack.data() + stack.size(),
                            CLONE_VM | CLONE_VFORK | SIGCHLD, &command);
  if (command.error_number != 0) {
    errno = command.error_number;
    return -1;
  }
  return pid;
}

void reap(int supervisor, pid_t command) {
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (WIFSTOPPED(status)) {
      // With PTRACE_TRACEME, a child has made us its tracer. The stop must not pass for its end.
      const long signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
      ::ptrace(PTRACE_DETACH, pid, nullptr, signal);
    } else if (pid == command) {
      report(supervisor, {InitEvent::Kind::exited, status});
      ::_exit(EXIT_SUCCESS);
    }
  }
}

/// An image may name nearly any signal as its stop signal: Apache's is SIGWINCH.
bool may_mean_stop(int signal) {
  constexpr std::array others = {0, SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG};
  return std::ranges::count(others, signal) == 0;
}

void forward_signal(int supervisor, pid_t command, InitRequest request) {
  if (command != no_command) {
    ::kill(request.to_group != 0 ? -command : command, request.signal);
  } else if (may_mean_stop(request.signal)) {
    report(supervisor, {InitEvent::Kind::exited, W_EXITCODE(0, request.signal)});
    ::_exit(EXIT_SUCCESS);
  }
}

/// Returns only if the supervisor has gone, or waiting has become impossible.
void serve(int supervisor, int signals, pid_t command) {
  std::array<pollfd, 2> sources = {{{supervisor, POLLIN, 0}, {signals, POLLIN, 0}}};
  while (::poll(sources.data(), sources.size(), -1) > 0 || errno == EINTR) {
    InitRequest request;
    signalfd_siginfo caught{};
    if (sources[0].revents != 0) {
      if (::read(supervisor, &request, sizeof request) <= 0) {
        return;
      }
      forward_signal(supervisor, command, request);
    } else if (::read(signals, &caught, sizeof caught) <= 0 || caught.ssi_signo == SIGCHLD) {
      reap(supervisor, command);
    } else if (command != no_command || caught.ssi_pid == 0) {  // A sender outside has no pid here.
      forward_signal(supervisor, command, {static_cast<int>(caught.ssi_signo)});
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3 || ::getpid() != 1) {
    return EXIT_FAILURE;
  }
  const auto supervisor = static_cast<int>(std::strtol(argv[1], nullptr, 10));
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  ::prctl(PR_SET_NAME, "hutch-init");

  // The socket closes when the supervisor dies, but a frozen init would not notice. The
  // parent-death signal kills it even then.
  const int signals = ::signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
  const int dumpable = std::strcmp(argv[2], hutch::container::readable_init) == 0 ? 1 : 0;
  const bool ready = signals >= 0 && ::prctl(PR_SET_DUMPABLE, dumpable) == 0 &&
                     ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
                     ::fcntl(supervisor, F_SETFD, FD_CLOEXEC) == 0;
  const pid_t command = ready && argc > 3 ? start(argv + 3) : no_command;
  if (!ready || command < 0) {
    report(supervisor, {InitEvent::Kind::exec_failed, errno});
    return EXIT_FAILURE;
  }
  report(supervisor, {InitEvent::Kind::started});
  // Erase the arguments, or `pkill -f` for the command would match the init too.
  for (int index = 1; index < argc; ++index) {
    std::memset(argv[index], 0, std::strlen(argv[index]));
  }
  serve(supervisor, signals, command);
  return EXIT_FAILURE;
}
