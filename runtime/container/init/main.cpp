#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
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

[[noreturn]] void become_command(char** program_and_argv, int error_pipe) {
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::setsid();
  ::ioctl(STDIN_FILENO, TIOCSCTTY, 0);  // Refused, rightly, unless it is a terminal.
  ::execv(program_and_argv[0], program_and_argv + 1);
  const int error_number = errno;
  ::_exit(::write(error_pipe, &error_number, sizeof error_number) < 0 ? 2 : 1);
}

/// On failure, -1 and errno.
pid_t start(char** program_and_argv) {
  std::array<int, 2> error_pipe{};
  const pid_t pid = ::pipe2(error_pipe.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (pid == 0) {
    become_command(program_and_argv, error_pipe[1]);
  }
  if (pid < 0) {
    return -1;
  }
  ::close(error_pipe[1]);
  int error_number = 0;
  const bool failed = ::read(error_pipe[0], &error_number, sizeof error_number) > 0;
  ::close(error_pipe[0]);
  errno = error_number;
  return failed ? -1 : pid;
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
