#include "runtime/container/mount_tree.hpp"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/root.hpp"
#include "base/text.hpp"

namespace hutch::container {
namespace {

int set_attributes(BorrowedFd tree, MountScope scope, mount_attr attributes) {
  return ::mount_setattr(tree.get(), "",
                         AT_EMPTY_PATH | (scope == MountScope::tree ? AT_RECURSIVE : 0),
                         &attributes, sizeof attributes);
}

void configure(BorrowedFd context, std::string_view type, std::string_view parameter) {
  const Cut parts = cut(parameter, '=');
  const std::string key(parts.before);
  const std::string value(parts.after.value_or(""));
  // The kernel takes no longer value. Since Linux 6.8, overlayfs takes its layers one by one.
  constexpr std::size_t longest_value = 255;
  if (key == "lowerdir" && value.size() > longest_value) {
    for (const std::string_view layer : split(value, ':')) {
      configure(context, type, fmt::format("lowerdir+={}", layer));
    }
    return;
  }
  check(::fsconfig(context.get(), parts.after ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                   key.c_str(), parts.after ? value.c_str() : nullptr, 0),
        "give {} the option {}", printable(type), quote(parameter));
}

}  // namespace

MountTree MountTree::clone(BorrowedFd directory, const std::string& path, MountScope scope) {
  const unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH |
                         (scope == MountScope::tree ? AT_RECURSIVE : 0);
  return MountTree(
      Fd(check(::open_tree(directory.get(), path.c_str(), flags), "bind {}", quote(path))));
}

MountTree MountTree::create(const std::string& type, std::span<const std::string> parameters,
                            std::uint64_t attributes) {
  const std::string name = printable(type);
  const Fd context(check(::fsopen(type.c_str(), FSOPEN_CLOEXEC), "use the filesystem {}", name));
  if (std::ranges::none_of(parameters, [](auto& one) { return one.starts_with("source="); })) {
    configure(context, type, "source=" + type);
  }
  for (const std::string& parameter : parameters) {
    configure(context, type, parameter);
  }
  check(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "create a {}", name);
  Fd mount(::fsmount(context.get(), FSMOUNT_CLOEXEC, static_cast<unsigned>(attributes)));
  // In a user namespace, the kernel refuses a new proc or sysfs if the host has covered parts of
  // its own.
  if (!mount && errno == EPERM && (type == "proc" || type == "sysfs")) {
    throw with_advice(
        system_error(EPERM, "mount a " + name),
        fmt::format(
            "this host covers parts of {}, as a container does, and the kernel then gives a user "
            "namespace none: run that container with --privileged, or as root pass --userns host",
            type == "proc" ? "/proc" : "/sys"));
  }
  check(mount.get(), "mount a {}", name);
  return MountTree(std::move(mount));
}

bool MountTree::is_directory() const {
  return S_ISDIR(status_of(fd_).st_mode);
}

void MountTree::change(AttributeChange attributes, MountScope scope) const {
  if (attributes != AttributeChange{}) {
    check(set_attributes(fd_, scope, {.attr_set = attributes.set, .attr_clr = attributes.clear}),
          "set the mount's flags");
  }
}

void MountTree::make_read_only() const {
  check(set_attributes(fd_, MountScope::top, {.attr_set = MOUNT_ATTR_RDONLY}),
        "make the mount read-only");
}

void MountTree::make_read_only_and_private() const {
  check(set_attributes(fd_, MountScope::top,
                       {.attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE}),
        "make the mount read-only");
}

void MountTree::set_propagation(unsigned long propagation) const {
  check(set_attributes(fd_, (propagation & MS_REC) != 0 ? MountScope::tree : MountScope::top,
                       {.propagation = propagation & ~std::uint64_t{MS_REC}}),
        "set the mount's propagation");
}

void MountTree::map_ids(BorrowedFd user_namespace, MountScope scope) const {
  const mount_attr mapped{.attr_set = MOUNT_ATTR_IDMAP,
                          .userns_fd = static_cast<std::uint64_t>(user_namespace.get())};
  check(set_attributes(fd_, scope, mapped), "map its owners into the sandbox");
}

Fd MountTree::open_filesystem() const {
  return Fd(
      check(::fspick(fd_.get(), "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC), "find the filesystem"));
}

void MountTree::reconfigure(std::span<const std::string> parameters) const {
  const Fd context = open_filesystem();
  for (const std::string& parameter : parameters) {
    configure(context, "the filesystem", parameter);
  }
  check(::fsconfig(context.get(), FSCONFIG_CMD_RECONFIGURE, nullptr, nullptr, 0),
        "change the filesystem's options");
}

void MountTree::attach(BorrowedFd target) const {
  check(::move_mount(fd_.get(), "", target.get(), "",
                     MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
        "attach the mount");
}

void map_into_container(const MountTree& tree, BorrowedFd user_namespace, MountScope scope) {
  try {
    tree.map_ids(user_namespace, scope);
  } catch (const Error& error) {
    throw with_advice(error,
                      "its filesystem has no id-mapped mounts, so use a directory on one that "
                      "has, such as ext4, or pass --userns host");
  }
}

long filesystem_of(BorrowedFd file) {
  struct statfs filesystem {};
  check(::fstatfs(file.get(), &filesystem), "examine a filesystem");
  return filesystem.f_type;
}

Fd open_recorded_path(const std::string& path) {
  Fd file = open_resolving(current_directory, path, O_PATH, 0, RESOLVE_NO_SYMLINKS);
  if (!file && errno == ELOOP) {
    fail(ErrorCode::conflict,
         "{} now leads through a link, which is not followed; put it back, or create the sandbox "
         "anew",
         quote(path));
  }
  if (!file) {
    fail_errno("open {}", quote(path));
  }
  return file;
}

void enter_private_mount_namespace() {
  check(::unshare(CLONE_NEWNS), "create a mount namespace");
  isolate_mounts(MS_PRIVATE);
}

void isolate_mounts(unsigned long propagation) {
  check(::mount(nullptr, "/", nullptr, MS_REC | propagation, nullptr), "make the mounts private");

  // An initramfs is the one root that cannot be pivoted away from, but a bind of it can.
  struct statfs root {};
  check(::statfs("/", &root), "examine the root filesystem");
  if (root.f_type == RAMFS_MAGIC || root.f_type == TMPFS_MAGIC) {
    const MountTree copy = MountTree::clone(current_directory, "/");
    copy.attach(open_file(current_directory, "/", O_PATH));
    change_root(copy.fd());
  }
}

void change_root(BorrowedFd directory) {
  check(::fchdir(directory.get()), "enter the new root");
  check(::chroot("."), "change to the new root");
}

void pivot_to(const MountTree& root) {
  check(::fchdir(root.fd().get()), "enter the new root");
  // This stacks the old root on the new, so the image needs no directory for it.
  check(::syscall(SYS_pivot_root, ".", "."), "pivot to the new root");
  // What was stacked on the old root goes first. Unlike "/", "/.." leads to the top of the stack.
  const std::uint64_t wanted = mount_id_of(root.fd());
  do {
    check(::umount2(".", MNT_DETACH), "drop the host's mounts");
  } while (mount_id_of(open_file(current_directory, "/..", O_PATH)) != wanted);
  check(::chdir("/"), "enter the new root");
}

}  // namespace hutch::container
