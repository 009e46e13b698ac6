#include "runtime/container/namespaces.hpp"

#include <grp.h>
#include <linux/keyctl.h>
#include <linux/magic.h>
#include <linux/securebits.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <tuple>

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/id_tools.hpp"
#include "base/io.hpp"
#include "base/privilege.hpp"
#include "base/root.hpp"
#include "base/spawn.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/mount_tree.hpp"

namespace hutch::container {
namespace {

struct Unshared {
  static constexpr std::string_view name = "unshared";
};

void unshare_early_namespaces(std::optional<uid_t> base) {
  if (base) {
    // Per-user quotas, such as inotify's, are charged to a namespace's owner, so that must not be
    // root.
    keep_capabilities_across_id_changes();
    check(::seteuid(*base), "become user {}", *base);
    if (::unshare(CLONE_NEWUSER) < 0) {
      throw with_advice(system_error(errno, "create a user namespace"),
                        "raise the sysctl user.max_user_namespaces, or pass --userns host");
    }
  }
  check(::unshare(CLONE_NEWCGROUP), "create a cgroup namespace");
}

/// A process that waits in new namespaces, until they have been opened.
struct NamespaceHolder {
  Channel channel;
  Child process;
  /// Its directory in /proc.
  Fd directory;
};

NamespaceHolder hold_namespaces(BorrowedFd cgroup, const std::function<void()>& unshare,
                                const std::function<void()>& meanwhile = {}, BorrowedFd kept = {}) {
  auto ends = Channel::open_to("the process that creates the namespaces");
  Child process = [&] {
    const Channel parent(std::move(ends.second), "the supervisor");
    return Child(fork_process({.cgroup = cgroup}, parent, [&] {
      set_debug_output({});
      close_all_except({parent.fd(), kept});
      unshare();
      parent.send(Unshared{});
      (void)parent.try_receive();
    }));
  }();
  if (meanwhile) {
    meanwhile();
  }
  ends.first.expect<Unshared>();
  Fd directory = open_directory(current_directory, fmt::format("/proc/{}", process.pid()));
  return {std::move(ends.first), std::move(process), std::move(directory)};
}

/// `kind` is "uid" or "gid".
void write_id_map(const NamespaceHolder& holder, std::string_view kind, const IdMap& map,
                  uid_t own) {
  const bool privileged = ::geteuid() == 0;
  if (privileged || (map.size() == 1 && map[0].outside == own && map[0].count == 1)) {
    if (!privileged && kind == "gid") {
      write_setting(holder.directory, "setgroups", "deny");
    }
    return write_setting(holder.directory, fmt::format("{}_map", kind), format_id_map(map));
  }
  const std::string name = fmt::format("new{}map", kind);
  const auto tool = find_id_tool(name);
  if (!tool || spawn({.argv = id_tool_command(*tool, holder.process.pid(), map)}).wait() != 0) {
    fail(ErrorCode::failed, "{} is missing, or refused ids that /etc/sub{} does not give you", name,
         kind);
  }
}

// The ranges lie above the ids that useradd and systemd-nspawn hand out. They lie below systemd's
// "foreign" range, and below the ids that programs mistake for negative numbers.
constexpr uid_t first_id = 0x70000000;
constexpr uid_t range_count = 4094;

Fd open_lock_file(BorrowedFd store) {
  const auto open_in = [](BorrowedFd directory) {
    return open_file(directory, "id-ranges", O_RDWR | O_CREAT, 0600);
  };
  try {
    return open_in(ensure_directory(current_directory, "/run/hutch", 0700));
  } catch (const Error& error) {
    if (error.error_number() != EROFS) {
      throw;
    }
    return open_in(store);
  }
}

/// Each range is a byte of the file. `type` is F_WRLCK or F_RDLCK.
bool try_lock_range(BorrowedFd file, uid_t slot, short type) {
  struct flock byte = {.l_type = type, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
  const bool locked = ::fcntl(file.get(), F_OFD_SETLK, &byte) == 0;
  if (!locked && errno != EAGAIN) {
    fail_errno("reserve a range of user ids");
  }
  return locked;
}

/// This message carries the descriptor of what was created.
struct Created {
  static constexpr std::string_view name = "created";
};

Fd open_socket() {
  return Fd(check(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket"));
}

}  // namespace

EarlyNamespaces create_early_namespaces(const cgroup::Cgroup& cgroup,
                                        const std::optional<spec::UserNamespace>& user,
                                        const std::function<void()>& meanwhile, Fd existing) {
  const auto base = user ? std::optional(user->uids.at(0).outside) : std::nullopt;
  const auto unshare = [&] {
    cgroup::join_legacy(cgroup.paths());
    if (existing) {
      check(::setns(existing.get(), CLONE_NEWUSER), "join a user namespace");
    }
    unshare_early_namespaces(existing ? std::nullopt : base);
  };
  const NamespaceHolder holder = hold_namespaces(cgroup.fd(), unshare, meanwhile, existing);
  const Fd& process = holder.directory;
  EarlyNamespaces namespaces{.user = std::move(existing),
                             .base = base.value_or(0),
                             .cgroup = open_file(process, "ns/cgroup", O_RDONLY)};
  if (base && !namespaces.user) {
    try {
      write_setting(process, "uid_map", format_id_map(user->uids));
      write_setting(process, "gid_map", format_id_map(user->gids));
    } catch (const Error& error) {
      throw with_advice(error, "this host has no ids to spare, so pass --userns host");
    }
    namespaces.user = open_file(process, "ns/user", O_RDONLY);
    HUTCH_DEBUG("created a user namespace whose root is user {}", *base);
  }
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
  const NamespaceHolder holder =
      hold_namespaces({}, [] { check(::unshare(CLONE_NEWUSER), "create a user namespace"); });
  write_id_map(holder, "uid", user.uids, ::geteuid());
  write_id_map(holder, "gid", user.gids, ::getegid());
  return open_file(holder.directory, "ns/user", O_RDONLY);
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

IdRange IdRange::reserve(BorrowedFd store) {
  Fd file = open_lock_file(store);
  // Starting anywhere keeps the search short on a busy host.
  const auto start = static_cast<uid_t>(::getpid());
  for (uid_t step = 0; step < range_count; ++step) {
    const uid_t slot = (start + step) % range_count;
    // The first lock shows that the range is free, and the second leaves room for `share`.
    if (try_lock_range(file, slot, F_WRLCK) && try_lock_range(file, slot, F_RDLCK)) {
      return {std::move(file), first_id + slot * ids_per_sandbox};
    }
  }
  fail(ErrorCode::conflict, "all {} ranges of user ids are in use; stop some sandboxes",
       range_count);
}

IdRange IdRange::share(BorrowedFd store, uid_t id) {
  Fd file = open_lock_file(store);
  const uid_t slot = (id - first_id) / ids_per_sandbox;
  if (!try_lock_range(file, slot, F_RDLCK)) {
    fail(ErrorCode::conflict, "it was started by an older Hutch; stop and start it");
  }
  return {std::move(file), first_id + slot * ids_per_sandbox};
}

void create_network_namespace() {
  check(::unshare(CLONE_NEWNET), "create the sandbox's network namespace");
  ifreq request{.ifr_ifrn = {"lo"}};
  request.ifr_flags = IFF_UP;
  check(::ioctl(open_socket().get(), SIOCSIFFLAGS, &request), "bring loopback up");
  HUTCH_DEBUG("created the network namespace");
}

LateNetwork::LateNetwork(bool wanted) {
  if (wanted) {
    std::tie(creators_end_, joiners_end_) = make_socket_pair(SOCK_SEQPACKET);
  }
}

void LateNetwork::create() {
  if (!creators_end_) {
    return;
  }
  const Channel joiner(std::move(creators_end_), "the sandbox's new process");
  try {
    create_network_namespace();
    // A mount namespace that we have joined may lack /proc, so ask a socket for its namespace.
    const Fd network(check(::ioctl(open_socket().get(), SIOCGSKNS), "open the network namespace"));
    joiner.send(Created{}, {network});
  } catch (const std::exception&) {
    joiner.send_error(current_error());
  }
}

void LateNetwork::join() {
  if (!joiners_end_) {
    return;
  }
  creators_end_.reset();
  Message message = Channel(std::move(joiners_end_), "the creator of the network").receive();
  message.as<Created>();
  check(::setns(message.take_fd().get(), CLONE_NEWNET), "enter the network namespace");
}

}  // namespace hutch::container
