#include "runtime/container/command.hpp"

#include <grp.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "runtime/container/elf_class.hpp"
#include "runtime/container/handshake.hpp"
#include "runtime/container/mount_tree.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::container {
namespace {

std::optional<std::string_view> find_variable(const std::vector<std::string>& environment,
                                              std::string_view name) {
  for (const std::string& entry : environment) {
    if (const Cut parts = cut(entry, '='); parts.before == name) {
      return parts.after;
    }
  }
  return std::nullopt;
}

void reset_signals() {
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  // The C library ignores two signals of its own across a spawn, and will not let us reset them.
  const std::array<long, 4> default_action{};
  for (int number = 1; number < NSIG; ++number) {
    ::syscall(SYS_rt_sigaction, number, default_action.data(), nullptr, NSIG / 8);
  }
}

void apply(const spec::Attributes& attributes) {
  ::umask(attributes.umask);
  if (attributes.personality) {
    check(::personality(*attributes.personality), "set the personality");
  }
  if (attributes.adopts_orphans) {
    check(::prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt orphans");
  }
  for (const spec::ResourceLimit& limit : attributes.limits) {
    const rlimit wanted{limit.soft, limit.hard};
    check(::setrlimit(limit.resource, &wanted), "set {}", limit.name);
  }
}

constexpr std::string_view missing_id_advice =
    "a sandbox has the ids up to 65535, and as root those that its image, -u and --group-add name. "
    "If a user without subordinate ids runs it, it has only root; see 'hutch doctor'";

/// `set_groups` ignores EPERM, but additional groups that were asked for must not be lost silently.
void require_groups(const User& user) {
  check(::setgroups(user.groups.size(), user.groups.data()), "join the additional groups");
}

User user_of(const spec::Process& process, const Root& root) {
  if (!process.user.empty()) {
    User user = resolve_user(process.user, root);
    if (!process.extra_groups.empty() && add_groups(user, process.extra_groups, root)) {
      try {
        require_groups(user);
      } catch (const Error& error) {
        throw with_advice(with_context("--group-add", error), missing_id_advice);
      }
    }
    return user;
  }
  const spec::Attributes& wanted = process.attributes;
  User user{wanted.uid, wanted.gid, wanted.groups};
  if (!find_variable(process.env, "HOME")) {
    user.home = find_home(wanted.uid, root);
  }
  const auto is_further = [&](gid_t group) { return group != user.gid; };
  if (!wanted.keeps_groups && std::ranges::any_of(user.groups, is_further)) {
    require_groups(user);
  }
  return user;
}

/// Opening /dev/stdout opens the pipe again, so the user needs permission for that. A pipe whose
/// owner has no id in the container cannot be given away, and is left as it is.
void give_pipes_to(uid_t uid) {
  constexpr mode_t open_to_all = S_IROTH | S_IWOTH;
  for (int fd = 0; fd < 3; ++fd) {
    const struct stat status = status_of(BorrowedFd(fd));
    const bool may_open = status.st_uid == uid || (status.st_mode & open_to_all) == open_to_all;
    if (S_ISFIFO(status.st_mode) && !may_open && ::fchown(fd, uid, -1) < 0 && errno != EPERM &&
        errno != EINVAL && errno != EROFS) {
      fail_errno("give the standard streams to the user");
    }
  }
}

void switch_to(const User& user, bool keeps_groups) {
  check(::prctl(PR_SET_KEEPCAPS, 1), "keep capabilities");
  if ((!keeps_groups && set_groups(user.groups) < 0) ||
      ::setresgid(user.gid, user.gid, user.gid) < 0 ||
      ::setresuid(user.uid, user.uid, user.uid) < 0) {
    const int error_number = errno;
    const Error error =
        system_error(error_number, fmt::format("become user {}:{}", user.uid, user.gid));
    throw error_number == EINVAL ? with_advice(error, missing_id_advice) : error;
  }
  check(::prctl(PR_SET_DUMPABLE, 0), "stay non-dumpable");
}

/// Returns 0 if the calling process may run it, or else an errno.
int check_executable(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) < 0) {
    return errno;
  }
  return S_ISREG(status.st_mode) && ::access(path.c_str(), X_OK) == 0 ? 0 : EACCES;
}

}  // namespace

Confinement::Confinement(const spec::Security& wanted) : restrictions(wanted) {
  if (wanted.seccomp) {
    filter = security::compile_filter(*wanted.seccomp);
    HUTCH_DEBUG("compiled a seccomp filter of {} instructions", filter->size());
  }
}

Command::Command(const spec::Process& process, const Confinement& confinement)
    : process_(process),
      confinement_(confinement),
      root_(Root::at("/")),
      user_(user_of(process, root_)),
      environment_(process.env) {
  if (!find_variable(environment_, "HOME")) {
    environment_.push_back("HOME=" + user_.home);
  }
  if (process_.terminal) {
    terminal_ = open_terminal(root_, *process_.terminal);
  }
}

void Command::create_working_directory() const {
  in_context("the working directory", [&] {
    root_.ensure_directory(process_.cwd, [&](BorrowedFd made) {
      // An id that the container lacks is reported when the command takes it on.
      if (process_.attributes.owns_created_cwd &&
          ::fchownat(made.get(), "", user_.uid, user_.gid, AT_EMPTY_PATH) < 0 && errno != EINVAL) {
        fail_errno("give {} to the user", quote(process_.cwd));
      }
    });
  });
}

void Command::attach_console() const {
  in_context("/dev/console",
             [&] { MountTree::clone(terminal_.slave).attach(root_.ensure_file("/dev/console")); });
}

std::string Command::prepare_for_exec(const Stdio& stdio, const Channel& supervisor) {
  check(::setsid(), "start a session");
  connect_streams(stdio);
  in_context("the working directory", [&] {
    check(::fchdir(root_.open(process_.cwd, O_PATH | O_DIRECTORY).get()), "enter {}",
          quote(process_.cwd));
  });
  reset_signals();
  drop_privileges();
  std::string program = process_.args.empty() ? "" : find_program();
  if (confinement_.restrictions.refuses_32_bit_programs && !program.empty()) {
    refuse_32_bit_program(program);
  }

  if (const Terminal terminal = std::move(terminal_); terminal.master) {
    supervisor.send(Ready{}, {terminal.master});
  } else {
    supervisor.send(Ready{});
  }
  supervisor.expect<Go>();
  return program;
}

void Command::confine(const Channel& supervisor) const {
  supervisor.send(Executing{});
  apply(process_.attributes);
  const auto load = [&](const std::optional<security::SeccompFilter>& filter, unsigned flags) {
    if (Fd listener = filter ? security::load_filter(*filter, flags) : Fd()) {
      // The exec closes the listener. If we called close(2), the filter might make us wait for the
      // agent.
      supervisor.send(Listening{}, {BorrowedFd(listener.release())});
    }
  };
  load(confinement_.setuid_filter, SECCOMP_FILTER_FLAG_NEW_LISTENER);
  const auto& profile = confinement_.restrictions.seccomp;
  load(confinement_.filter, profile ? profile->flags : 0);
}

void Command::connect_streams(Stdio stdio) const {
  Fd no_input;
  if (terminal_.slave) {
    if (::fchown(terminal_.slave.get(), user_.uid, -1) < 0 && errno != EINVAL) {
      fail_errno("give the terminal to the user");
    }
    stdio.fill(terminal_.slave);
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
  give_pipes_to(user_.uid);
}

void Command::drop_privileges() const {
  const spec::Security& wanted = confinement_.restrictions;
  const bool gets_sets = user_.uid == 0 || !wanted.sets_for_root_only;
  spec::CapabilitySets sets = gets_sets ? wanted.sets : spec::CapabilitySets{};
  if (wanted.no_new_privileges) {
    check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
  } else if (confinement_.filter) {
    // Without no_new_privs, loading a filter takes CAP_SYS_ADMIN. The command does not keep it,
    // because the exec computes both sets anew.
    sets.effective |= security::capability(CAP_SYS_ADMIN);
    sets.permitted |= security::capability(CAP_SYS_ADMIN);
  }
  security::limit_bounding_set(wanted.capabilities);
  check(::prctl(PR_SET_SECUREBITS, 0), "reset the secure bits");
  switch_to(user_, process_.attributes.keeps_groups);
  security::set_capabilities(sets);
}

std::string Command::find_program() const {
  const std::string& name = process_.args.at(0);
  if (name.find('/') != std::string::npos) {
    if (const int problem = check_executable(name); problem != 0) {
      throw exec_error(problem, name);
    }
    return name;
  }
  const std::string_view path = find_variable(environment_, "PATH").value_or("/bin:/usr/bin");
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

void raise_hard_limits(const spec::Attributes& attributes) {
  for (const spec::ResourceLimit& limit : attributes.limits) {
    rlimit current{};
    check(::getrlimit(limit.resource, &current), "read {}", limit.name);
    const rlimit raised{current.rlim_cur, limit.hard};
    if (limit.hard > current.rlim_max && ::setrlimit(limit.resource, &raised) < 0) {
      const Error error = system_error(errno, "raise " + limit.name);
      throw with_advice(error, fmt::format("this host allows up to {}", current.rlim_max));
    }
  }
}

Error exec_error(int error_number, const std::string& program) {
  const bool missing = error_number == ENOENT || error_number == ENOTDIR;
  return {missing ? ErrorCode::command_not_found : ErrorCode::command_not_executable,
          system_error(error_number, fmt::format("run {}", quote(program))).message(),
          error_number};
}

}  // namespace hutch::container
