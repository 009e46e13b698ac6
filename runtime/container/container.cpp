#include "runtime/container/container.hpp"

#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/pidfd.hpp"
#include "runtime/cgroup/devices.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/container/init/protocol.hpp"
#include "runtime/container/launch.hpp"
#include "runtime/container/oom_order.hpp"
#include "runtime/container/overlay.hpp"
#include "runtime/container/rootfs.hpp"
#include "runtime/container/user.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::container {
namespace {

constexpr int signal_code_base = 128;

std::optional<InitEvent> receive_event(BorrowedFd socket, int flags) {
  InitEvent event;
  const auto receive = [&] { return ::recv(socket.get(), &event, sizeof event, flags); };
  ssize_t size = retry_interrupted(receive);
  if (size < 0 && errno == ECONNRESET) {  // The init left a signal unread.
    size = retry_interrupted(receive);
  }
  return size == sizeof event ? std::optional(event) : std::nullopt;
}

}  // namespace

Container::Container(spec::Spec spec, const cgroup::Paths& cgroups, BorrowedFd init_program,
                     const Stdio& stdio, bool may_start_early)
    : spec_(std::move(spec)), confinement_(spec_.security), cgroup_(cgroups, spec_.limits) {
  const bool guarded = needs_setuid_guard(spec_);
  if (guarded) {
    spec_.mounts = protect_setuid_files(spec_);
    HUTCH_DEBUG("searched the writable binds for setuid files");
  }
  spec_.mounts = expand_cgroup_mounts(spec_.mounts, cgroups);
  const EarlyNamespaces namespaces = prepare_namespaces();
  if (guarded) {
    confinement_.setuid_filter = compile_setuid_filter(*spec_.security.seccomp);
  }
  leaf_ = cgroup_.take_leaf();
  Launch launch{spec_, confinement_, cgroup_.paths(), namespaces, stdio};
  Fd inits_end;
  if (has_init()) {
    std::tie(init_socket_, inits_end) = make_socket_pair(SOCK_SEQPACKET);
    launch.init_program = init_program;
    launch.init_socket = inits_end;
  } else {
    // This ends most commands even if the watchdog is killed together with the supervisor.
    launch.before_exec = [] { ::prctl(PR_SET_PDEATHSIG, SIGKILL); };
  }
  Stages stages = launch_container(launch, leaf_ ? leaf_->fd() : BorrowedFd());
  handshake_.emplace(std::move(stages.handshake));

  // This takes a while, and only has to be in force before `start`.
  if (spec_.allowed_devices) {
    cgroup::restrict_devices(cgroup_.fd(), *spec_.allowed_devices);
  }
  // By its first message, the first stage has mounted the overlay.
  do {
    handshake_->advance();
  } while (pid() == 0);
  // Until it is reaped, it counts against the limit on pids.
  stages.first.wait();
  // The guard and the watchdog must be there before the command is.
  if (may_start_early && has_init() && !guarded) {
    handshake_->go_in_advance();
  }
  if (spec_.root.overlay) {
    remove_volatile_mark(*spec_.root.overlay);
  }
  while (!handshake_->awaits_go()) {
    handshake_->advance();
  }
  pidfd_ = open_pidfd(handshake_->pid());
}

EarlyNamespaces Container::prepare_namespaces() {
  std::map<int, Fd> joined;
  for (const auto& [kind, path] : spec_.namespaces.joined) {
    joined[kind] = open_file(current_directory, path, O_RDONLY);
  }
  auto user = joined.extract(CLONE_NEWUSER);
  EarlyNamespaces namespaces = create_early_namespaces(cgroup_, spec_.user_namespace,
                                                       user ? std::move(user.mapped()) : Fd());
  namespaces.joined = std::move(joined);
  if (!spec_.namespaces.creates(CLONE_NEWCGROUP)) {
    namespaces.cgroup.reset();
  }
  if (!spec_.namespaces.joined_shm.empty()) {
    namespaces.shm = open_file(current_directory, spec_.namespaces.joined_shm, O_PATH);
  }
  return namespaces;
}

void Container::start(EventLoop& loop, Reaper& reaper) {
  if (confinement_.setuid_filter) {
    setuid_guard_.emplace(loop, reaper, pid(), cgroup_.paths(), leaf_ ? leaf_->fd() : BorrowedFd());
  }
  if (!has_init()) {
    watchdog_.emplace(reaper, pidfd_, cgroup_.fd());
  }
  handshake_->go();
  while (!handshake_->finished()) {
    handshake_->advance();
  }
  adopt_seccomp_listener(*handshake_);
  if (has_init()) {
    await_init();
  }
}

void Container::await_init() {
  const auto event = receive_event(init_socket_, 0);
  if (!event) {
    fail(ErrorCode::failed,
         "the sandbox's init died at once; its memory limit may be too low, or its seccomp "
         "profile too strict");
  }
  if (event->kind != InitEvent::Kind::started) {
    const std::vector<std::string>& args = spec_.process.args;
    throw exec_error(event->value, args.empty() ? "hutch-init" : args.front());
  }
  HUTCH_DEBUG("the init reported a successful start");
  try {
    set_oom_rank(pid(), OomRank::init, spec_.process.attributes.oom_score_adjustment.value_or(0));
  } catch (const Error&) {
    // The command was so short that the init has already ended.
  }
}

void Container::signal(int number, bool to_group) {
  // No call here can fail while there is a process to act on it. Its pid stays its own until we
  // have reaped it, and then this object goes.
  if (number == SIGKILL) {
    killed_ = true;
    watchdog_ ? watchdog_->kill_container() : (void)send_signal(pidfd_, SIGKILL);
  } else if (!has_init()) {
    ::kill(to_group ? -pid() : pid(), number);
  } else {
    const InitRequest request{number, to_group ? 1 : 0};
    ::send(init_socket_.get(), &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT);
  }
}

ExitStatus Container::exit_status(int init_status) const {
  const auto event = has_init() ? receive_event(init_socket_, MSG_DONTWAIT) : std::nullopt;
  const bool reported = event && event->kind == InitEvent::Kind::exited;
  const int status = reported ? event->value : init_status;
  return decode_wait_status(status, WIFSIGNALED(status) && !killed_ &&
                                        cgroup::count_oom_kills(cgroup_.paths_of(leaf_.get())) > 0);
}

Handshake Container::enter(const spec::Process& process, const Stdio& stdio,
                           const ProcessTree& process_tree) {
  const int namespaces = shared_view_flags() | foreign_namespaces(CLONE_NEWPID | CLONE_NEWCGROUP);
  const ExecLaunch launch{
      process, confinement_, cgroup_.paths(), pidfd_, namespaces, !process_tree.cgroup(), stdio};
  Stages stages = enter_container(launch, process_tree.cgroup());
  stages.first.release();  // The supervisor's Reaper collects it.
  return std::move(stages.handshake);
}

void Container::adopt_seccomp_listener(Handshake& finished) {
  // A process that died just before its exec may have sent none.
  if (Fd listener = finished.take_listener()) {
    setuid_guard_.value().listen(std::move(listener));
  }
}

void Container::enter_files() const {
  enter_as_root(pidfd_, shared_view_flags());
}

int Container::foreign_namespaces(int kinds) const {
  int foreign = spec_.namespaces.created | (spec_.user_namespace ? CLONE_NEWUSER : 0);
  for (const auto& joined : spec_.namespaces.joined) {
    foreign |= joined.first;
  }
  return foreign & kinds;
}

int Container::shared_view_flags() const {
  return foreign_namespaces(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWUSER |
                            CLONE_NEWNET);
}

ExitStatus decode_wait_status(int status, bool oom_killer_ran) {
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  const int code = signal != 0 ? signal_code_base + signal : WEXITSTATUS(status);
  return {.code = code, .signal = signal, .out_of_memory = oom_killer_ran && signal == SIGKILL};
}

copy::Side confine_for_copy(const std::string& user) {
  using security::capability;
  const spec::Capabilities needed = capability(CAP_CHOWN) | capability(CAP_DAC_OVERRIDE) |
                                    capability(CAP_FOWNER) | capability(CAP_FSETID);
  security::set_capabilities({.effective = needed, .permitted = needed});
  ::umask(0);
  Root root = Root::at("/");
  const User owner = user.empty() ? User{} : resolve_user(user, root);
  return copy::Side::container(std::move(root), {owner.uid, owner.gid});
}

}  // namespace hutch::container
