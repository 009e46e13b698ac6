#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "runtime/container/init/protocol.hpp"

// Process 1 of a container. It starts the command, reaps orphans, passes signals on, and ends with
// the command, which ends the container. It has no more rights than the command has.
namespace {

using hutch::container::InitEvent;

void report(int supervisor, InitEvent event) {
  ::send(supervisor, &event, sizeof event, MSG_NOSIGNAL);
}

struct Command {
  char** program_and_argv;
  int error_number = 0;
};

int become(void* argument) {
  auto& command = *static_cast<Command*>(argument);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::setsid();
  ::ioctl(STDIN_FILENO, TIOCSCTTY, 0);  // Refused, rightly, unless it is a terminal.
  ::execv(command.program_and_argv[0], command.program_and_argv + 1);
  command.error_number = errno;
  return EXIT_FAILURE;
}

/// On failure, -1 and errno. The child borrows our memory until its exec, which saves copying it.
pid_t start(char** program_and_argv) {
  alignas(std::max_align_t) std::array<char, 16 << 10> stack;
  Command command{program_and_argv};
  const pid_t pid =
      ::clone(become, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &command);
  if (command.error_number != 0) {
    errno = command.error_number;
    return -1;
  }
  return pid;
}

void reap(int supervisor, pid_t command) {
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (pid == command) {
      report(supervisor, {InitEvent::Kind::exited, status});
      ::_exit(EXIT_SUCCESS);
    }
  }
}

/// Returns only if the supervisor has gone, or waiting has become impossible.
void serve(int supervisor, int signals, pid_t command) {
  std::array<pollfd, 2> sources = {{{supervisor, POLLIN, 0}, {signals, POLLIN, 0}}};
  while (::poll(sources.data(), sources.size(), -1) > 0 || errno == EINTR) {
    hutch::container::InitOrder order;
    signalfd_siginfo caught{};
    if (sources[0].revents != 0) {
      if (::read(supervisor, &order, sizeof order) <= 0) {
        return;
      }
      ::kill(order.to_group != 0 ? -command : command, order.signal);
    } else if (::read(signals, &caught, sizeof caught) > 0 && caught.ssi_signo != SIGCHLD) {
      ::kill(command, static_cast<int>(caught.ssi_signo));
    } else {
      reap(supervisor, command);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4 || ::getpid() != 1) {
    return EXIT_FAILURE;
  }
  const auto supervisor = static_cast<int>(std::strtol(argv[1], nullptr, 10));
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  ::prctl(PR_SET_NAME, "hutch-init");

  // The socket says when the supervisor has gone, but only the signal reaches a frozen process.
  const int signals = ::signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
  const bool ready = signals >= 0 && ::prctl(PR_SET_DUMPABLE, 0) == 0 &&
                     ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
                     ::fcntl(supervisor, F_SETFD, FD_CLOEXEC) == 0;
  const pid_t command = ready ? start(argv + 2) : -1;
  if (command < 0) {
    report(supervisor, {InitEvent::Kind::exec_failed, errno});
    return EXIT_FAILURE;
  }
  report(supervisor, {InitEvent::Kind::started});
  for (int fd = 0; fd < 3; ++fd) {
    ::close(fd);
  }
  // Or else `pkill -f` for the command would find us too.
  for (int index = 1; index < argc; ++index) {
    std::memset(argv[index], 0, std::strlen(argv[index]));
  }
  serve(supervisor, signals, command);
  return EXIT_FAILURE;
}
