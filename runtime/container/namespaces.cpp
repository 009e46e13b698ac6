#include "runtime/container/namespaces.hpp"

#include <grp.h>
#include <linux/keyctl.h>
#include <linux/magic.h>
#include <linux/securebits.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <functional>

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/id_tools.hpp"
#include "base/io.hpp"
#include "base/privilege.hpp"
#include "base/raw_syscall.hpp"
#include "base/root.hpp"
#include "base/spawn.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/mount_tree.hpp"

namespace hutch::container {
namespace {

/// A child that only waits in a new user namespace, which can be set up and opened through its
/// directory in /proc. It shares our memory and descriptors, so nothing is copied for it.
class NamespaceHolder {
 public:
  /// The namespace belongs to the user `owner`.
  explicit NamespaceHolder(uid_t owner)
      : process_(start(owner)),
        directory_(open_directory(current_directory, fmt::format("/proc/{}", pid()))) {}

  [[nodiscard]] pid_t pid() const { return process_.pid(); }
  [[nodiscard]] BorrowedFd directory() const { return directory_; }
  /// Returns the namespace. The child then dies while we go on.
  [[nodiscard]] Fd finish() const {
    Fd user = open_file(directory_, "ns/user", O_RDONLY);
    ::kill(pid(), SIGKILL);
    return user;
  }

 private:
  static int wait_for_death(void* parent) {
    raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    while (raw_syscall(SYS_getppid) == *static_cast<const pid_t*>(parent)) {
      raw_syscall(SYS_ppoll);
    }
    return EXIT_SUCCESS;
  }

  pid_t clone_holder() {
    constexpr int flags = CLONE_NEWUSER | CLONE_VM | CLONE_FILES | SIGCHLD;
    const pid_t pid = ::clone(wait_for_death, stack_.data() + stack_.size(), flags, &parent_);
    return pid < 0 ? -errno : pid;
  }

  pid_t clone_holder_as(uid_t owner) {
    const DumpableGuard dumpable;
    const uid_t own = ::geteuid();
    const int secure_bits = ::prctl(PR_GET_SECUREBITS);
    keep_capabilities_across_id_changes();
    const int switched = ::seteuid(owner) == 0 ? 0 : errno;
    const pid_t pid = switched == 0 ? clone_holder() : 0;
    check(::seteuid(own), "become user {} again", own);
    check(::prctl(PR_SET_SECUREBITS, secure_bits), "reset the secure bits");
    if (switched != 0) {
      throw system_error(switched, fmt::format("become user {}", owner));
    }
    return pid;
  }

  pid_t start(uid_t owner) {
    const pid_t pid = owner == ::geteuid() ? clone_holder() : clone_holder_as(owner);
    if (pid == -EAGAIN) {
      fail_to_fork(EAGAIN);
    }
    if (pid < 0) {
      throw with_advice(system_error(-pid, "create a user namespace"),
                        "raise the sysctl user.max_user_namespaces, or pass --userns host");
    }
    return pid;
  }

  alignas(std::max_align_t) std::array<char, 16 << 10> stack_;
  pid_t parent_ = ::getpid();
  Child process_;
  Fd directory_;
};

/// `kind` is "uid" or "gid".
void write_id_map(const NamespaceHolder& holder, std::string_view kind, const IdMap& map,
                  uid_t own) {
  const bool privileged = ::geteuid() == 0;
  if (privileged || (map.size() == 1 && map[0].outside == own && map[0].count == 1)) {
    if (!privileged && kind == "gid") {
      write_setting(holder.directory(), "setgroups", "deny");
    }
    return write_setting(holder.directory(), fmt::format("{}_map", kind), format_id_map(map));
  }
  const std::string name = fmt::format("new{}map", kind);
  const auto tool = find_id_tool(name);
  if (!tool || spawn({.argv = id_tool_command(*tool, holder.pid(), map)}).wait() != 0) {
    fail(ErrorCode::failed, "{} is missing, or refused ids that /etc/sub{} does not give you", name,
         kind);
  }
}

/// This message carries the descriptor of what was created.
struct Created {
  static constexpr std::string_view name = "created";
};

/// Runs `create` in a child that is in these cgroups, and in the `user` namespace if there is one.
void create_in_container(BorrowedFd user, const cgroup::Paths& cgroups, BorrowedFd unified,
                         const std::function<void()>& create) {
  run_in_vfork({.cgroup = unified}, [&] {
    cgroup::join_legacy(cgroups);
    if (user) {
      check(::setns(user.get(), CLONE_NEWUSER), "join a user namespace");
    }
    create();
  });
}

}  // namespace

EarlyNamespaces create_early_namespaces(const cgroup::Cgroup& cgroup,
                                        const std::optional<spec::UserNamespace>& user,
                                        Fd existing) {
  EarlyNamespaces namespaces{.user = std::move(existing),
                             .base = user ? user->uids.at(0).outside : 0};
  std::optional<NamespaceHolder> holder;
  if (user && !namespaces.user) {
    // Per-user quotas, such as inotify's, are charged to a namespace's owner, so that must not be
    // root.
    holder.emplace(namespaces.base);
    try {
      write_setting(holder->directory(), "uid_map", format_id_map(user->uids));
      write_setting(holder->directory(), "gid_map", format_id_map(user->gids));
    } catch (const Error& error) {
      throw with_advice(error, "this host has no ids to spare, so pass --userns host");
    }
    namespaces.user = holder->finish();
    HUTCH_DEBUG("created a user namespace whose root is user {}", namespaces.base);
  }
  create_in_container(namespaces.user, cgroup.paths(), cgroup.fd(), [&] {
    check(::unshare(CLONE_NEWCGROUP), "create a cgroup namespace");
    namespaces.cgroup = open_file(current_directory, "/proc/self/ns/cgroup", O_RDONLY);
  });
  return namespaces;
}

Fd clone_shm_of(BorrowedFd mount_namespace) {
  // A mount can be copied only from inside its own namespace.
  auto ends = Channel::open_to("the process that finds /dev/shm");
  const Child finder = [&] {
    const Channel parent(std::move(ends.second), "the supervisor");
    return Child(fork_process({}, parent, [&] {
      check(::setns(mount_namespace.get(), CLONE_NEWNS), "enter its mount namespace");
      const Fd shm = Root::at("/").open("/dev/shm", O_PATH | O_DIRECTORY | O_NOFOLLOW);
      if (filesystem_of(shm) != TMPFS_MAGIC) {
        fail(ErrorCode::conflict, "its /dev/shm is not a tmpfs");
      }
      parent.send(Created{}, {MountTree::clone(shm, "", MountScope::top).fd()});
    }));
  }();
  Message message = ends.first.receive();
  message.as<Created>();
  return message.take_fd();
}

Fd create_user_namespace(const spec::UserNamespace& user) {
  NamespaceHolder holder(::geteuid());
  write_id_map(holder, "uid", user.uids, ::geteuid());
  write_id_map(holder, "gid", user.gids, ::getegid());
  return holder.finish();
}

void keep_capabilities_across_id_changes() {
  check(::prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP), "keep capabilities");
}

int set_groups(std::span<const gid_t> groups) {
  return ::setgroups(groups.size(), groups.data()) == 0 || errno == EPERM ? 0 : -1;
}

void leave_session_keyring() {
  // If the kernel has no keyrings, or we may not use them, the container cannot use ours either.
  if (::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr) < 0 && errno != ENOSYS &&
      errno != EPERM) {
    fail_errno("leave the caller's keyring");
  }
}

void enter_as_root(BorrowedFd source, int flags, const spec::Attributes& process) {
  if (!process.keeps_groups) {
    check(set_groups({}), "drop the host's groups");
  }
  if (flags != 0) {
    check(::setns(source.get(), flags), "enter the sandbox's namespaces");
  }
  const auto become = [](const auto& set_ids, id_t fallback) {
    const int result = set_ids(0, 0, 0);
    return result < 0 && errno == EINVAL ? set_ids(fallback, fallback, fallback) : result;
  };
  check(become(::setresgid, process.gid), "become the sandbox's root group");
  check(become(::setresuid, process.uid), "become the sandbox's root");
  // A change of ids resets this to the host's fs.suid_dumpable.
  check(::prctl(PR_SET_DUMPABLE, 0), "become non-dumpable");
}

void create_network_namespace() {
  check(::unshare(CLONE_NEWNET), "create the sandbox's network namespace");
  ifreq request{.ifr_ifrn = {"lo"}};
  request.ifr_flags = IFF_UP;
  const Fd socket(check(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket"));
  check(::ioctl(socket.get(), SIOCSIFFLAGS, &request), "bring loopback up");
  HUTCH_DEBUG("created the network namespace");
}

Fd create_network_namespace_for(BorrowedFd user, const cgroup::Paths& cgroups, BorrowedFd leaf) {
  Fd network;
  create_in_container(user, {.memory = cgroups.memory}, leaf, [&] {
    create_network_namespace();
    network = open_file(current_directory, "/proc/self/ns/net", O_RDONLY);
  });
  return network;
}

}  // namespace hutch::container
