#include "runtime/docker/client_command.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/variable.hpp"

namespace hutch::docker {
namespace {

/// A directory that only our user can enter, with a path that is short enough for a socket.
class PrivateDirectory {
 public:
  PrivateDirectory() {
    constexpr std::size_t longest_parent = 72;
    for (const std::string& parent :
         {variable("XDG_RUNTIME_DIR"), variable("TMPDIR"), std::string("/tmp")}) {
      path_ = parent + "/hutch-XXXXXX";
      if (parent.starts_with('/') && parent.size() <= longest_parent &&
          ::mkdtemp(path_.data()) != nullptr) {
        return;
      }
    }
    fail_errno("create a directory in /tmp");
  }
  PrivateDirectory(const PrivateDirectory&) = delete;
  PrivateDirectory& operator=(const PrivateDirectory&) = delete;
  ~PrivateDirectory() { remove(); }

  [[nodiscard]] std::string socket_path() const { return path_ + "/docker.sock"; }
  /// Both processes call it, since either may be killed.
  void remove() const {
    ::unlink(socket_path().c_str());
    ::rmdir(path_.c_str());
  }

 private:
  std::string path_;
};

void set_client_variables(const std::string& socket_path) {
  // Each would send a client elsewhere, or ask for what this server lacks.
  for (const char* name : {"DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH",
                           "DOCKER_API_VERSION", "BUILDX_BUILDER", "COMPOSE_BAKE", "TC_HOST"}) {
    ::unsetenv(name);
  }
  const std::string url = "unix://" + socket_path;
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, const char*>>{
           {"DOCKER_HOST", url.c_str()},
           {"DOCKER_BUILDKIT", "0"},
           {"TESTCONTAINERS_RYUK_DISABLED", "true"},
           {"TESTCONTAINERS_DOCKER_SOCKET_OVERRIDE", socket_path.c_str()},
           // Ports are published there, even if Testcontainers finds itself inside a container.
           {"TESTCONTAINERS_HOST_OVERRIDE", "127.0.0.1"},
           {"TESTCONTAINERS_CONNECTION_MODE", "docker_host"}}) {
    check(::setenv(name, value, 1), "set {}", name);
  }
}

/// The server must not hold the command's streams open, nor any other descriptor of our caller's.
/// It keeps stderr, so whoever reads that waits for the clean-up.
void leave_caller() {
  check(::setsid(), "start a session");
  const Fd null = open_file(current_directory, "/dev/null", O_RDWR);
  check(::dup2(null.get(), STDIN_FILENO), "close stdin");
  check(::dup2(null.get(), STDOUT_FILENO), "close stdout");
  for (const std::string& name :
       list_directory(open_directory(current_directory, "/proc/self/fd"))) {
    // All of ours close on exec, and none that we have inherited does.
    if (const int fd = parse_integer<int>(name).value_or(0);
        fd > STDERR_FILENO && ::fcntl(fd, F_GETFD) == 0) {
      ::close(fd);
    }
  }
}

/// Unlike `spawn`, this leaves the command all our descriptors and the signals that we ignore.
pid_t fork_command(const std::vector<std::string>& command, const sigset_t& mask) {
  const pid_t parent = ::getpid();
  Pipe errors = make_pipe();
  const pid_t pid = check(::fork(), "start {}", quote(command.front()));
  if (pid == 0) {
    // SIGKILL cannot be passed on, so the kernel does that.
    if (::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::getppid() == parent) {
      ::sigprocmask(SIG_SETMASK, &mask, nullptr);
      ::execvp(command.front().c_str(), c_strings(command).data());
    }
    write_all(errors.write, std::to_string(errno));
    ::_exit(EXIT_FAILURE);
  }
  errors.write.reset();
  if (const auto number = parse_integer<int>(read_all(errors.read, 16))) {
    throw Error(
        *number == ENOENT ? ErrorCode::command_not_found : ErrorCode::command_not_executable,
        system_error(*number, "run " + quote(command.front())).message());
  }
  return pid;
}

/// Whether the signal is from a terminal, and has reached the command too. A terminal signals its
/// foreground group, but sends a hang-up only to the session's leader.
bool has_reached(pid_t command, const siginfo_t& info) {
  const int number = info.si_signo;
  const bool is_for_group = number == SIGINT || number == SIGQUIT || number == SIGWINCH ||
                            (number == SIGHUP && ::getsid(0) != ::getpid());
  return info.si_code == SI_KERNEL && is_for_group && ::getpgid(command) == ::getpgrp();
}

/// Passes signals on until the command ends, and returns its status as a shell reports it.
int forward_signals_to(pid_t command, const sigset_t& signals) {
  // These may have come before there was a command.
  sigset_t early;
  ::sigpending(&early);
  int status = 0;
  while (check(::waitpid(command, &status, WNOHANG), "wait for the command") == 0) {
    siginfo_t info{};
    const int number = ::sigwaitinfo(&signals, &info);
    if (number > 0 && number != SIGCHLD &&
        (::sigismember(&early, number) == 1 || !has_reached(command, info))) {
      ::sigdelset(&early, number);
      ::kill(command, number);
    }
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

int run_with_private_socket(const std::vector<std::string>& command, const ServeFunction& serve) {
  // The server inherits this mask, and so no signal that is meant for the command can end it.
  sigset_t signals;
  sigset_t original;
  ::sigemptyset(&signals);
  for (const int number :
       {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH}) {
    ::sigaddset(&signals, number);
  }
  ::sigprocmask(SIG_BLOCK, &signals, &original);
  (void)std::signal(SIGCHLD, SIG_DFL);

  const PrivateDirectory directory;
  SocketFile socket(directory.socket_path());
  Pipe lifeline = make_pipe();
  const pid_t server_pid = check(::fork(), "start the server");
  if (server_pid == 0) {
    lifeline.write.reset();
    leave_caller();
    const int status = serve(socket, lifeline.read);
    directory.remove();
    std::_Exit(status);
  }
  Child server(server_pid);
  socket.release();
  set_client_variables(directory.socket_path());
  const int status = forward_signals_to(fork_command(command, original), signals);
  lifeline.write.reset();
  server.wait();
  return status;
}

}  // namespace hutch::docker
