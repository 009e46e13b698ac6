#include "runtime/container/launch.hpp"

#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/container/fork.hpp"
#include "runtime/container/handshake.hpp"
#include "runtime/container/oom_order.hpp"
#include "runtime/container/rootfs.hpp"

namespace hutch::container {
namespace {

/// What must be done while the host's files and privileges are still in reach.
void leave_the_host(const cgroup::Cgroup& cgroup, const Confinement& confinement, OomRank rank) {
  cgroup.join_legacy();
  set_oom_rank(::getpid(), rank);
  if (confinement.new_keyring) {
    leave_session_keyring();
  }
}

void start_second_stage(const Channel& supervisor, const std::function<void()>& body) {
  supervisor.send(Forked{fork_process({.flags = CLONE_PARENT}, supervisor, body)});
}

/// The root of a new user namespace owns those that it creates, so these come after entering it.
void create_remaining_namespaces(const spec::Spec& spec) {
  const int network = spec.network_namespace ? CLONE_NEWNET : 0;
  check(::unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | network),
        "create the sandbox's namespaces");
  check(::sethostname(spec.hostname.data(), spec.hostname.size()), "set the hostname");
  if (spec.network_namespace) {
    bring_loopback_up();
  }
}

[[noreturn]] void exec_init(const Launch& launch, const std::string& program,
                            const Command& command) {
  std::vector<std::string> argv = {"hutch-init", std::to_string(launch.init_socket.get()), program};
  argv.insert(argv.end(), launch.spec.process.args.begin(), launch.spec.process.args.end());
  check(::fcntl(launch.init_socket.get(), F_SETFD, 0), "pass the init its socket");
  ::execveat(launch.init_program.get(), "", c_strings(argv).data(),
             c_strings(command.environment()).data(), AT_EMPTY_PATH);
  fail_errno("start the sandbox's init");
}

}  // namespace

void run_launch(const Launch& launch, const Channel& supervisor) {
  const EarlyNamespaces& namespaces = launch.namespaces;
  close_all_except({supervisor.fd(), namespaces.user, namespaces.cgroup, launch.stdio[0],
                    launch.stdio[1], launch.stdio[2], launch.init_program, launch.init_socket});
  leave_the_host(launch.cgroup, launch.confinement, OomRank::command);
  Rootfs rootfs(launch.spec, namespaces);

  check(::setns(namespaces.cgroup.get(), CLONE_NEWCGROUP), "enter the cgroup namespace");
  enter_as_root(namespaces.user, namespaces.user ? CLONE_NEWUSER : 0);
  create_remaining_namespaces(launch.spec);

  start_second_stage(supervisor, [&] {
    rootfs.enter();
    const Command command(launch.spec.process, launch.confinement);
    command.create_working_directory();
    rootfs.seal();
    const std::string program = command.become(launch.stdio, supervisor);
    supervisor.send(Executing{});
    exec_init(launch, program, command);
  });
}

void run_entry(const Entry& entry, const Channel& supervisor) {
  close_all_except({supervisor.fd(), entry.init, entry.stdio[0], entry.stdio[1], entry.stdio[2]});
  leave_the_host(entry.cgroup, entry.confinement, OomRank::exec);
  enter_as_root(entry.init, entry.namespaces);
  if (entry.own_cgroup_namespace) {
    check(::unshare(CLONE_NEWCGROUP), "create a cgroup namespace");
  }

  start_second_stage(supervisor, [&] {
    const Command command(entry.process, entry.confinement);
    const std::string program = command.become(entry.stdio, supervisor);
    if (entry.process.terminal) {
      check(::ioctl(STDIN_FILENO, TIOCSCTTY, 0), "take control of the terminal");
    }
    supervisor.send(Executing{});
    ::execve(program.c_str(), c_strings(entry.process.args).data(),
             c_strings(command.environment()).data());
    throw exec_error(errno, entry.process.args.front());
  });
}

}  // namespace hutch::container
