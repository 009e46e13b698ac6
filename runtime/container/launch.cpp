#include "runtime/container/launch.hpp"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/init/protocol.hpp"
#include "runtime/container/rootfs.hpp"
#include "runtime/security/labels.hpp"

namespace hutch::container {
namespace {

using Stage = std::function<void(const Channel& supervisor)>;

constexpr int extra_input_fd = 3;

std::pair<pid_t, Channel> fork_stage(const ForkOptions& options, const Stage& body) {
  auto ends = Channel::open_to("the sandbox's new process");
  if (ends.second.get() == extra_input_fd) {
    ends.second = duplicate(ends.second);
  }
  const Channel supervisor(std::move(ends.second), "the supervisor");
  return {fork_process(options, supervisor, [&] { body(supervisor); }), std::move(ends.first)};
}

Stages start_first_stage(BorrowedFd cgroup, const Stage& body) {
  auto [pid, channel] = fork_stage({.cgroup = cgroup}, body);
  return {Child(pid), Handshake(std::move(channel))};
}

/// The second stage waits until we have sent its pid, and exits if we are killed first. Otherwise
/// it would keep the channel open, and it and the supervisor would wait for each other.
[[noreturn]] void start_second_stage(int flags, const Channel& supervisor,
                                     const std::function<void()>& body) {
  const auto announce = [&](pid_t pid) { supervisor.send(Forked{pid}); };
  continue_in_sibling(flags, supervisor, announce, body);
}

int second_stage_flags(const Launch& launch) {
  const spec::Namespaces& wanted = launch.spec.namespaces;
  // Rootfs has made a mount namespace, which will do unless it belongs to another user namespace.
  // It then ends with the first stage, so the second does not wait for that.
  const int mounts = launch.namespaces.user ? wanted.created & CLONE_NEWNS : 0;
  // Processes in different time namespaces cannot share memory.
  return mounts | (wanted.creates(CLONE_NEWTIME) ? 0 : CLONE_VM);
}

/// One process can do both stages if it can be created in its pid and time namespaces. It must also
/// need no child for an id map, since the host's /proc would know that child by another pid.
bool needs_two_stages(const Launch& launch) {
  const auto has_own_maps = [](const spec::Mount& mount) { return !mount.uids.empty(); };
  return launch.namespaces.user || launch.namespaces.joined.contains(CLONE_NEWPID) ||
         launch.spec.namespaces.creates(CLONE_NEWTIME) ||
         std::ranges::any_of(launch.spec.mounts, has_own_maps);
}

/// A network namespace takes nearly as long to create as the first stage does to run. So if the
/// user namespace that must own it is there, the supervisor creates it meanwhile.
bool supervisor_creates_network(const Launch& launch) {
  return launch.spec.namespaces.creates(CLONE_NEWNET) && launch.namespaces.user;
}

/// Also moves the debug log to a descriptor of its own, which `close_debug_log` can close. The
/// inherited one may be stderr, or may stay open across an exec.
void keep_only(std::vector<BorrowedFd> kept, const Stdio& stdio, int preserved_fds) {
  if (debug_output()) {
    set_debug_output(BorrowedFd(duplicate(debug_output()).release()));
  }
  kept.insert(kept.end(), stdio.begin(), stdio.end());
  for (int index = 1; index <= preserved_fds; ++index) {
    // One that closes on exec is our own, in a gap between the caller's.
    if (const int fd = STDERR_FILENO + index; ::fcntl(fd, F_GETFD) == 0) {
      kept.emplace_back(fd);
    }
  }
  close_all_except(std::move(kept));
}

/// This must come before a process reads the container's files or rearranges its descriptors, so
/// that neither the container nor a stray line can reach the wrong file. The parent logs the rest.
void close_debug_log() {
  const Fd log(debug_output().get());
  set_debug_output({});
}

void set_memory_policy(const spec::MemoryPolicy& policy) {
  // The kernel reads one bit fewer than it is told.
  const std::size_t bits = policy.node_mask.size() * sizeof(unsigned long) * CHAR_BIT + 1;
  check(::syscall(SYS_set_mempolicy, policy.mode, policy.node_mask.data(), bits),
        "apply linux.memoryPolicy");
}

/// Does the steps that need the host's files and privileges.
void prepare_on_host(const cgroup::Paths& cgroups, const spec::Process& process,
                     const spec::Security& restrictions) {
  cgroup::join_legacy(cgroups);
  raise_hard_limits(process.attributes);
  if (process.attributes.memory_policy) {
    set_memory_policy(*process.attributes.memory_policy);
  }
  if (const auto score = process.attributes.oom_score_adjustment) {
    write_setting(current_directory, "/proc/self/oom_score_adj", std::to_string(*score));
  }
  if (restrictions.new_keyring) {
    security::label_new_keys(restrictions.labels);
    leave_session_keyring();
  }
}

void join_namespaces(const EarlyNamespaces& namespaces, int kinds) {
  for (const auto& [kind, joined] : namespaces.joined) {
    if ((kind & kinds) != 0) {
      check(::setns(joined.get(), kind), "join a namespace");
    }
    if ((kind & kinds) == CLONE_NEWNS) {
      isolate_mounts(MS_SLAVE);
    }
  }
  if (namespaces.cgroup && (kinds & CLONE_NEWCGROUP) != 0) {
    check(::setns(namespaces.cgroup.get(), CLONE_NEWCGROUP), "enter the cgroup namespace");
  }
}

/// The root of a new user namespace owns those that it creates, so these come after entering it.
void create_remaining_namespaces(const Launch& launch, BorrowedFd clock_offsets,
                                 const Channel& supervisor) {
  const spec::Spec& spec = launch.spec;
  const int present = CLONE_NEWNS | (launch.namespaces.cgroup ? CLONE_NEWCGROUP : 0);
  const int born_in = needs_two_stages(launch) ? 0 : CLONE_NEWPID;
  check(::unshare(spec.namespaces.created & ~present & ~born_in & ~CLONE_NEWNET),
        "create the sandbox's namespaces");
  if (clock_offsets) {
    in_context("setting the clocks",
               [&] { write_all(clock_offsets, spec.namespaces.clock_offsets); });
  }
  if (!spec.hostname.empty()) {
    check(::sethostname(spec.hostname.data(), spec.hostname.size()), "set the hostname");
  }
  if (!spec.domain_name.empty()) {
    check(::setdomainname(spec.domain_name.data(), spec.domain_name.size()), "set the domain name");
  }
  if (supervisor_creates_network(launch)) {
    Message message = supervisor.receive();
    message.as<NetworkCreated>();
    check(::setns(message.take_fd().get(), CLONE_NEWNET), "enter the network namespace");
  } else if (spec.namespaces.creates(CLONE_NEWNET)) {
    create_network_namespace();
  }
}

/// Does the work of the first stage. Returns the root filesystem, for the second stage to finish.
Rootfs enter_namespaces(const Launch& launch, const Channel& supervisor) {
  const EarlyNamespaces& namespaces = launch.namespaces;
  std::vector<BorrowedFd> kept = {supervisor.fd(),    namespaces.user,     namespaces.cgroup,
                                  namespaces.shm,     launch.init_program, launch.init_socket,
                                  launch.start_socket};
  for (const auto& joined : namespaces.joined) {
    kept.push_back(joined.second);
  }
  keep_only(std::move(kept), launch.stdio, launch.preserved_fds);
  prepare_on_host(launch.cgroups, launch.spec.process, launch.confinement.restrictions);
  // It cannot be opened once we have changed our ids.
  const Fd clock_offsets =
      launch.spec.namespaces.clock_offsets.empty()
          ? Fd()
          : open_file(current_directory, "/proc/self/timens_offsets", O_WRONLY);
  // Root enters the user namespace late, to keep its privileges on the host. Any other user has
  // none until it enters, and so does that first.
  const bool privileged = ::geteuid() == 0;
  const spec::Attributes& attributes = launch.spec.process.attributes;
  if (!privileged) {
    enter_as_root(namespaces.user, CLONE_NEWUSER, attributes);
  }
  // Rootfs creates mqueue and sysfs, which show these two namespaces, so they are joined first.
  constexpr int shown = CLONE_NEWIPC | CLONE_NEWNET;
  join_namespaces(namespaces, shown);
  Rootfs rootfs(launch.spec, namespaces);
  for (const Fd& overlay : rootfs.take_overlays()) {
    supervisor.send(OverlayMounted{}, {overlay});
  }
  join_namespaces(namespaces, ~shown);
  enter_as_root(namespaces.user, privileged && namespaces.user ? CLONE_NEWUSER : 0, attributes);
  create_remaining_namespaces(launch, clock_offsets, supervisor);
  HUTCH_DEBUG("entered the container's namespaces");
  return rootfs;
}

/// The process that connects replaces the supervisor on the channel.
void wait_for_start(BorrowedFd start_socket, const Channel& supervisor) {
  const auto accept = [&] { return ::accept4(start_socket.get(), nullptr, nullptr, SOCK_CLOEXEC); };
  const Fd starter(check(retry_interrupted(accept), "wait to be started"));
  check(::dup3(starter.get(), supervisor.fd().get(), O_CLOEXEC), "wait to be started");
  supervisor.expect<Go>();
}

[[noreturn]] void exec_init(const Launch& launch, const std::string& program,
                            const Command& command, const Channel& supervisor) {
  std::vector<std::string> words = {
      "hutch-init", std::to_string(launch.init_socket.get()),
      launch.spec.init == spec::Init::readable ? readable_init : "hidden"};
  if (!program.empty()) {
    words.push_back(program);
  }
  words.insert(words.end(), launch.spec.process.args.begin(), launch.spec.process.args.end());
  const std::vector<char*> argv = c_strings(words);
  const std::vector<char*> environment = c_strings(command.environment());
  check(::fcntl(launch.init_socket.get(), F_SETFD, 0), "pass the init its socket");
  command.confine(supervisor);
  ::execveat(launch.init_program.get(), "", argv.data(), environment.data(), AT_EMPTY_PATH);
  fail_errno("start the sandbox's init");
}

/// The file is made in the container, so that its memory is charged there.
void provide_extra_input(std::string_view content) {
  const int file = make_memory_file("input", content).release();
  check(::dup2(file, extra_input_fd), "pass the command its extra input");
  check(::fcntl(extra_input_fd, F_SETFD, 0), "pass the command its extra input");
}

[[noreturn]] void exec_command(const spec::Process& process, const std::string& program,
                               const Command& command, const Channel& supervisor,
                               const std::function<void()>& before_exec = {}) {
  const std::vector<char*> argv = c_strings(process.args);
  const std::vector<char*> environment = c_strings(command.environment());
  if (process.terminal) {
    check(::ioctl(STDIN_FILENO, TIOCSCTTY, 0), "take control of the terminal");
  }
  if (!process.extra_input.empty()) {
    provide_extra_input(process.extra_input);
  }
  command.confine(supervisor);
  if (before_exec) {
    before_exec();
  }
  ::execve(program.c_str(), argv.data(), environment.data());
  throw exec_error(errno, process.args.at(0));
}

[[noreturn]] void become_first_process(const Launch& launch, Rootfs& rootfs,
                                       const Channel& supervisor) {
  rootfs.enter([&] {
    if (launch.before_pivot) {
      supervisor.send(Mounted{});
      supervisor.expect<Go>();
      launch.before_pivot();
    }
    security::request_labels(launch.confinement.restrictions.labels);
  });
  close_debug_log();
  const spec::Process& process = launch.spec.process;
  Command command(process, launch.confinement);
  command.create_working_directory();
  if (process.terminal) {
    command.attach_console();
  }
  rootfs.seal();
  const std::string program = command.prepare_for_exec(launch.stdio, supervisor);
  if (launch.start_socket) {
    // The wait may be long, and our descriptors would lead to mounts that the container cannot see.
    // Their owners close them again only on the way to an exit.
    keep_only({supervisor.fd(), launch.start_socket, launch.init_program, launch.init_socket}, {},
              launch.preserved_fds);
    wait_for_start(launch.start_socket, supervisor);
  }
  if (launch.init_program) {
    exec_init(launch, program, command, supervisor);
  }
  exec_command(process, program, command, supervisor, launch.before_exec);
}

}  // namespace

Stages launch_container(const Launch& launch, BorrowedFd cgroup) {
  if (needs_two_stages(launch)) {
    Stages stages = start_first_stage(cgroup, [&](const Channel& supervisor) {
      Rootfs rootfs = enter_namespaces(launch, supervisor);
      start_second_stage(second_stage_flags(launch), supervisor,
                         [&] { become_first_process(launch, rootfs, supervisor); });
    });
    if (supervisor_creates_network(launch)) {
      stages.handshake.send_network(
          create_network_namespace_for(launch.namespaces.user, launch.cgroups, cgroup));
    }
    return stages;
  }
  const std::uint64_t flags = launch.spec.namespaces.created & CLONE_NEWPID;
  auto [pid, channel] = fork_stage({flags, cgroup}, [&](const Channel& supervisor) {
    Rootfs rootfs = enter_namespaces(launch, supervisor);
    become_first_process(launch, rootfs, supervisor);
  });
  return {Child(0), Handshake(std::move(channel), pid)};
}

Stages enter_container(const ExecLaunch& launch, BorrowedFd cgroup) {
  return start_first_stage(cgroup, [&](const Channel& supervisor) {
    keep_only({supervisor.fd(), launch.init, launch.root}, launch.stdio, launch.preserved_fds);
    prepare_on_host(launch.cgroups, launch.process, launch.confinement.restrictions);
    security::request_labels(launch.confinement.restrictions.labels);
    enter_as_root(launch.init, launch.namespaces, launch.process.attributes);
    if (launch.root) {
      change_root(launch.root);
    }
    if (launch.own_cgroup_namespace) {
      check(::unshare(CLONE_NEWCGROUP), "create a cgroup namespace");
    }
    HUTCH_DEBUG("joined the container's namespaces");
    close_debug_log();
    start_second_stage(CLONE_VM, supervisor, [&] {
      Command command(launch.process, launch.confinement);
      const std::string program = command.prepare_for_exec(launch.stdio, supervisor);
      exec_command(launch.process, program, command, supervisor);
    });
  });
}

}  // namespace hutch::container
