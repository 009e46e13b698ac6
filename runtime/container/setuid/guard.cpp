#include "runtime/container/setuid/guard.hpp"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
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

/// An empty `name` means `place` itself.
bool grants_rights(BorrowedFd place, const std::string& name, const struct stat& status) {
  const auto has_capabilities = [&] {
    const std::string path = proc_path(place) + (name.empty() ? "" : "/" + name);
    return ::getxattr(path.c_str(), "security.capability", nullptr, 0) > 0;
  };
  constexpr mode_t executable = S_IXUSR | S_IXGRP | S_IXOTH;
  return S_ISREG(status.st_mode) && ((status.st_mode & set_id_bits) != 0 ||
                                     ((status.st_mode & executable) != 0 && has_capabilities()));
}

/// This also keeps the search out of /proc, /sys and their like.
bool is_harmless_mount(BorrowedFd place) {
  struct statvfs mount {};
  return ::fstatvfs(place.get(), &mount) == 0 && (mount.f_flag & (ST_NOSUID | ST_RDONLY)) != 0;
}

/// A search without recursion, since a container decides how deep the tree is.
class Search {
 public:
  /// Returns paths below `top`, each with a leading slash.
  std::vector<std::string> run(BorrowedFd top) {
    enter(top, ".");
    while (!levels_.empty()) {
      Level& level = levels_.back();
      if (level.subdirectories.empty()) {
        levels_.pop_back();
        continue;
      }
      const std::string name = std::move(level.subdirectories.back());
      level.subdirectories.pop_back();
      path_.resize(level.path_length);
      path_.append("/").append(name);
      enter(level.directory, name);
    }
    return std::move(found_);
  }

 private:
  struct Level {
    Fd directory;
    std::size_t path_length = 0;
    std::vector<std::string> subdirectories;
  };

  void enter(BorrowedFd parent, const std::string& name) {
    Level level{
        Fd(::openat(parent.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)),
        path_.size()};
    if (!level.directory && (errno == ENOENT || errno == ENOTDIR || errno == EACCES)) {
      return;  // It has been replaced, or is closed even to root.
    }
    check(level.directory.get(), "search {} for setuid files", quote(name));
    if (is_harmless_mount(level.directory)) {
      return;
    }
    for (std::string& entry : list_directory(level.directory)) {
      struct stat status {};
      if (::fstatat(level.directory.get(), entry.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
        continue;
      }
      if (S_ISDIR(status.st_mode)) {
        level.subdirectories.push_back(std::move(entry));
      } else if (grants_rights(level.directory, entry, status)) {
        found_.push_back(fmt::format("{}/{}", path_, entry));
      }
    }
    levels_.push_back(std::move(level));
  }

  std::vector<Level> levels_;
  std::string path_;
  std::vector<std::string> found_;
};

/// Returns paths below `source`. The empty path stands for `source` itself.
std::vector<std::string> find_setuid_files(const std::string& source) {
  const Fd top = open_recorded_path(source);
  const struct stat status = status_of(top);
  if (S_ISDIR(status.st_mode)) {
    return Search().run(top);
  }
  return std::vector<std::string>(grants_rights(top, "", status) ? 1 : 0);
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
