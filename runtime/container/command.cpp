#include "runtime/container/command.hpp"

#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "runtime/container/dev.hpp"
#include "runtime/container/handshake.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::container {
namespace {

/// Servers that loop over every possible descriptor stall when the limit is huge.
constexpr rlim_t soft_descriptor_limit = 4096;

std::optional<std::string_view> find_variable(const std::vector<std::string>& environment,
                                              std::string_view name) {
  for (const std::string& entry : environment) {
    if (const Cut parts = cut(entry, '='); parts.before == name) {
      return parts.after;
    }
  }
  return std::nullopt;
}

void reset_inherited_state() {
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  // The C library ignores two signals of its own across a spawn, and will not let us reset them.
  const std::array<long, 4> default_action{};
  for (int number = 1; number < NSIG; ++number) {
    ::syscall(SYS_rt_sigaction, number, default_action.data(), nullptr, NSIG / 8);
  }
  ::umask(022);

  rlimit descriptors{};
  check(::getrlimit(RLIMIT_NOFILE, &descriptors), "read the limit on descriptors");
  descriptors.rlim_cur = std::min(descriptors.rlim_max, soft_descriptor_limit);
  check(::setrlimit(RLIMIT_NOFILE, &descriptors), "set the limit on descriptors");
}

void switch_to(const User& user) {
  if (set_groups(user.groups) < 0 || ::setresgid(user.gid, user.gid, user.gid) < 0 ||
      ::setresuid(user.uid, user.uid, user.uid) < 0) {
    const int error_number = errno;
    const Error error =
        system_error(error_number, fmt::format("become user {}:{}", user.uid, user.gid));
    throw error_number == EINVAL
        ? with_advice(error,
                      "a sandbox has the ids up to 65535, and only root if a user without "
                      "subordinate ids runs it; pass -u 0, or see 'hutch doctor'")
        : error;
  }
  check(::prctl(PR_SET_DUMPABLE, 0), "stay non-dumpable");
}

/// 0 if the calling process may run it, or else an errno.
int check_executable(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) < 0) {
    return errno;
  }
  return S_ISREG(status.st_mode) && ::access(path.c_str(), X_OK) == 0 ? 0 : EACCES;
}

}  // namespace

Confinement::Confinement(const spec::Security& security)
    : capabilities(security.capabilities),
      no_new_privileges(security.no_new_privileges),
      new_keyring(security.new_keyring) {
  if (security.seccomp) {
    filter = security::compile_filter(*security.seccomp);
  }
}

Command::Command(const spec::Process& process, const Confinement& confinement)
    : process_(process),
      confinement_(confinement),
      root_(Root::at("/")),
      user_(resolve_user(process.user, root_)),
      environment_(process.env) {
  if (!find_variable(environment_, "HOME")) {
    environment_.push_back("HOME=" + user_.home);
  }
}

void Command::create_working_directory() const {
  in_context("the working directory", [&] {
    root_.ensure_directory(process_.cwd, [&](BorrowedFd made) {
      // An id that the container lacks is reported when the command takes it on.
      if (::fchownat(made.get(), "", user_.uid, user_.gid, AT_EMPTY_PATH) < 0 && errno != EINVAL) {
        fail_errno("give {} to the user", quote(process_.cwd));
      }
    });
  });
}

std::string Command::become(const Stdio& stdio, const Channel& supervisor) const {
  check(::setsid(), "start a session");
  const Fd master = connect_streams(stdio);
  in_context("the working directory", [&] {
    check(::fchdir(root_.open(process_.cwd, O_PATH | O_DIRECTORY).get()), "enter {}",
          quote(process_.cwd));
  });
  reset_inherited_state();
  drop_privileges();
  std::string program = find_program();

  if (master) {
    supervisor.send(Ready{}, {master});
  } else {
    supervisor.send(Ready{});
  }
  supervisor.expect<Go>();
  return program;
}

Fd Command::connect_streams(Stdio stdio) const {
  Terminal terminal;
  Fd no_input;
  if (process_.terminal) {
    terminal = open_terminal(root_, *process_.terminal);
    if (::fchown(terminal.slave.get(), user_.uid, -1) < 0 && errno != EINVAL) {
      fail_errno("give the terminal to the user");
    }
    stdio.fill(terminal.slave);
  } else if (!stdio[0]) {
    no_input = try_open_null_device(root_, O_RDONLY);
    if (!no_input) {
      no_input = make_pipe().read;
    }
    stdio[0] = no_input;
  }
  for (int fd = 0; fd < 3; ++fd) {
    check(::dup2(stdio[fd].get(), fd), "connect the standard streams");
  }
  return std::move(terminal.master);
}

void Command::drop_privileges() const {
  const auto load_filter = [&] {
    if (confinement_.filter) {
      security::load_filter(*confinement_.filter);
    }
  };
  // Without no_new_privs, loading a filter takes a capability that we are about to lose.
  if (confinement_.no_new_privileges) {
    check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
  } else {
    load_filter();
  }
  security::limit_bounding_set(confinement_.capabilities);
  check(::prctl(PR_SET_SECUREBITS, 0), "reset the secure bits");
  switch_to(user_);
  security::set_capabilities(user_.uid == 0 ? confinement_.capabilities : 0);
  if (confinement_.no_new_privileges) {
    load_filter();
  }
}

std::string Command::find_program() const {
  const std::string& name = process_.args.at(0);
  if (name.find('/') != std::string::npos) {
    if (const int problem = check_executable(name); problem != 0) {
      throw exec_error(problem, name);
    }
    return name;
  }
  const std::string_view path = find_variable(environment_, "PATH").value_or("");
  bool denied = false;
  for (const std::string_view directory : split(path, ':')) {
    std::string candidate = fmt::format("{}/{}", directory.empty() ? "." : directory, name);
    const int problem = name.empty() ? ENOENT : check_executable(candidate);
    if (problem == 0) {
      return candidate;
    }
    // A directory that the user cannot search says nothing about the program.
    denied = denied || (problem == EACCES && ::access(candidate.c_str(), F_OK) == 0);
  }
  if (denied) {
    throw exec_error(EACCES, name);
  }
  throw Error(ErrorCode::command_not_found,
              fmt::format("cannot run {}: not found in the sandbox's PATH, which is {}",
                          quote(name), quote(path)),
              ENOENT);
}

Error exec_error(int error_number, const std::string& program) {
  const bool missing = error_number == ENOENT || error_number == ENOTDIR;
  return {missing ? ErrorCode::command_not_found : ErrorCode::command_not_executable,
          system_error(error_number, fmt::format("run {}", quote(program))).message(),
          error_number};
}

}  // namespace hutch::container
