#include "runtime/container/setuid/guard.hpp"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/container/mount_options.hpp"
#include "runtime/container/mount_tree.hpp"
#include "runtime/container/mounts.hpp"
#include "runtime/container/setuid/search.hpp"

namespace hutch::container {
namespace {

/// Whether the options set a MOUNT_ATTR_ flag on the mount and on all mounts below it.
bool has_recursive_flag(const spec::Mount& mount, std::uint64_t flag) {
  return (parse_mount_options(mount).tree.set & flag) != 0;
}

/// Whether the container can change the host's files through this mount. The files in the
/// container's own directory, such as its /etc/hosts, do not count.
bool is_writable_bind(const spec::Mount& mount, const spec::Spec& spec) {
  const auto& overlay = spec.root.overlay;
  const bool is_own_file = overlay && mount.source.starts_with(overlay->directory + "/");
  return mount.type == "bind" && !is_own_file && !has_recursive_flag(mount, MOUNT_ATTR_RDONLY);
}

/// What is in the store, such as volumes and workspaces, is bound nosuid. Only containers and
/// copies write there, and neither can leave such a file.
bool is_exposed_bind(const spec::Mount& mount, const spec::Spec& spec) {
  return is_writable_bind(mount, spec) && !has_recursive_flag(mount, MOUNT_ATTR_NOSUID);
}

struct MountEntry {
  std::uint64_t id = 0;
  std::string device;
  std::string type;
  bool is_nosuid = false;
};

std::vector<MountEntry> list_mounts(const std::string& process) {
  const std::string table =
      read_file(current_directory, fmt::format("/proc/{}/mountinfo", process));
  std::vector<MountEntry> mounts;
  for (const std::string_view line : split(trim(table), '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    const auto separator = std::ranges::find(fields, "-") - fields.begin();
    mounts.push_back({parse_integer<std::uint64_t>(fields.at(0)).value(), std::string(fields.at(2)),
                      std::string(fields.at(separator + 1)),
                      fields.at(5).find("nosuid") != std::string_view::npos});
  }
  return mounts;
}

/// The container's root and its tmpfs mounts: those whose filesystem the host does not have.
MountIds find_own_mounts(pid_t init) {
  std::set<std::string> hosts;
  for (MountEntry& mount : list_mounts("self")) {
    hosts.insert(std::move(mount.device));
  }
  MountIds own;
  for (const MountEntry& mount : list_mounts(std::to_string(init))) {
    // An overlay that is nosuid is a workspace, whose files are the host's.
    const bool is_root = mount.type == "overlay" && !mount.is_nosuid;
    if ((is_root || mount.type == "tmpfs") && !hosts.contains(mount.device)) {
      own.insert(mount.id);
    }
  }
  return own;
}

}  // namespace

std::vector<spec::Mount> protect_setuid_files(const spec::Spec& spec) {
  std::vector<spec::Mount> mounts;
  for (const spec::Mount& mount : spec.mounts) {
    mounts.push_back(mount);
    if (!is_exposed_bind(mount, spec)) {
      continue;
    }
    for (const std::string& path :
         in_context(describe(mount), [&] { return find_setuid_files(mount.source); })) {
      // A bind that is not recursive does not show the files of the mounts below its source.
      if (parse_mount_options(mount).bound == MountScope::top &&
          mount_id_of(open_recorded_path(mount.source + path)) !=
              mount_id_of(open_recorded_path(mount.source))) {
        continue;
      }
      mounts.push_back({mount.destination + path, "bind", mount.source + path, mount.options});
      mounts.back().options.emplace_back("rro");
    }
  }
  return mounts;
}

bool needs_setuid_guard(const spec::Spec& spec) {
  const auto is_shared = [&](const spec::Mount& mount) { return is_writable_bind(mount, spec); };
  return spec.security.seccomp &&
         (!spec.namespaces.joined.empty() || std::ranges::any_of(spec.mounts, is_shared)) &&
         is_host_root();
}

bool has_exposed_bind(const spec::Spec& spec) {
  return std::ranges::any_of(
      spec.mounts, [&](const spec::Mount& mount) { return is_exposed_bind(mount, spec); });
}

SetuidGuard::SetuidGuard(EventLoop& loop, Reaper& reaper, pid_t init, cgroup::Paths cgroups,
                         BorrowedFd leaf)
    : loop_(loop),
      reaper_(reaper),
      cgroups_(std::move(cgroups)),
      leaf_(leaf),
      own_mounts_(find_own_mounts(init)),
      ready_(check(::epoll_create1(EPOLL_CLOEXEC), "watch for setuid files")) {
  await_notification();
}

SetuidGuard::~SetuidGuard() {
  if (worker_) {
    reaper_.forget(worker_->pid());
  }
}

void SetuidGuard::listen(Fd listener) {
  const int number = listener.get();
  epoll_event event{.events = EPOLLIN, .data = {.fd = number}};
  check(::epoll_ctl(ready_.get(), EPOLL_CTL_ADD, number, &event), "watch for setuid files");
  listeners_.emplace(number, std::move(listener));
}

void SetuidGuard::await_notification() {
  watch_ = loop_.when_readable(ready_, [this] { receive(); });
}

void SetuidGuard::receive() {
  epoll_event event{};
  if (::epoll_wait(ready_.get(), &event, 1, 0) != 1) {
    return;
  }
  const int listener = event.data.fd;
  seccomp_notif call{};
  if ((event.events & EPOLLHUP) != 0) {
    // The last process with that filter has ended.
    ::epoll_ctl(ready_.get(), EPOLL_CTL_DEL, listener, nullptr);
    listeners_.erase(listener);
  } else if ((event.events & EPOLLIN) != 0 &&
             ::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0) {
    start_worker(BorrowedFd(listener), call);
  }
}

void SetuidGuard::start_worker(BorrowedFd listener, const seccomp_notif& call) {
  try {
    worker_.emplace(fork_process({.cgroup = leaf_}, Channel(Fd(), "nobody"), [&] {
      set_debug_output({});
      close_all_except({listener});
      cgroup::join_legacy(cgroups_);
      emulate_call(listener, call, own_mounts_);
    }));
  } catch (const Error& error) {
    return answer(listener, call, error.error_number());
  }
  watch_.reset();
  reaper_.on_exit(worker_->pid(), [this, listener, call](int status) {
    worker_->release();
    worker_.reset();
    if (status != 0) {
      answer(listener, call, ENOMEM);  // Only the memory limit can kill it.
    }
    await_notification();
  });
}

}  // namespace hutch::container
