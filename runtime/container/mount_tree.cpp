#include "runtime/container/mount_tree.hpp"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/root.hpp"
#include "base/text.hpp"

namespace hutch::container {
namespace {

int set_attributes(BorrowedFd tree, unsigned flags, mount_attr attributes) {
  return ::mount_setattr(tree.get(), "", AT_EMPTY_PATH | flags, &attributes, sizeof attributes);
}

Fd clone_tree(BorrowedFd directory, const std::string& path, unsigned flags) {
  flags |= OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH;
  return Fd(check(::open_tree(directory.get(), path.c_str(), flags), "bind {}", quote(path)));
}

}  // namespace

// Both kinds of clone are made in a namespace whose mounts are private, and so are private too.
MountTree MountTree::clone(BorrowedFd directory, const std::string& path) {
  return MountTree(clone_tree(directory, path, AT_RECURSIVE));
}

MountTree MountTree::clone_alone(const std::string& path) {
  return MountTree(clone_tree(current_directory, path, 0));
}

MountTree MountTree::create(const std::string& type, std::span<const std::string> parameters,
                            std::uint64_t attributes) {
  const Fd context(check(::fsopen(type.c_str(), FSOPEN_CLOEXEC), "use the filesystem {}", type));
  const auto configure = [&](unsigned command, const char* key, const char* value) {
    return ::fsconfig(context.get(), command, key, value, 0);
  };
  check(configure(FSCONFIG_SET_STRING, "source", type.c_str()), "name a {}", type);
  for (const std::string& parameter : parameters) {
    const Cut parts = cut(parameter, '=');
    const std::string key(parts.before);
    const std::string value(parts.after.value_or(""));
    check(parts.after ? configure(FSCONFIG_SET_STRING, key.c_str(), value.c_str())
                      : configure(FSCONFIG_SET_FLAG, key.c_str(), nullptr),
          "give {} the option {}", type, quote(parameter));
  }
  check(configure(FSCONFIG_CMD_CREATE, nullptr, nullptr), "create a {}", type);
  return MountTree(
      Fd(check(::fsmount(context.get(), FSMOUNT_CLOEXEC, static_cast<unsigned>(attributes)),
               "mount a {}", type)));
}

bool MountTree::is_directory() const {
  return S_ISDIR(status_of(fd_).st_mode);
}

void MountTree::restrict(std::uint64_t attributes) const {
  check(set_attributes(fd_, AT_RECURSIVE, {.attr_set = attributes}), "restrict the mount");
}

void MountTree::make_read_only() const {
  check(set_attributes(fd_, 0, {.attr_set = MOUNT_ATTR_RDONLY}), "make the mount read-only");
}

void MountTree::map_ids(BorrowedFd user_namespace) const {
  const mount_attr mapped{.attr_set = MOUNT_ATTR_IDMAP,
                          .userns_fd = static_cast<std::uint64_t>(user_namespace.get())};
  if (set_attributes(fd_, AT_RECURSIVE, mapped) < 0) {
    throw with_advice(system_error(errno, "map its owners into the sandbox"),
                      "its filesystem has no id-mapped mounts, so use a directory on one that "
                      "has, such as ext4, or pass --userns host");
  }
}

void MountTree::attach(BorrowedFd target) const {
  check(::move_mount(fd_.get(), "", target.get(), "",
                     MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
        "attach the mount");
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
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the mounts private");

  // An initramfs is the one root that cannot be pivoted away from, but a bind of it can.
  struct statfs root {};
  check(::statfs("/", &root), "examine the root filesystem");
  if (root.f_type == RAMFS_MAGIC || root.f_type == TMPFS_MAGIC) {
    const MountTree copy = MountTree::clone(current_directory, "/");
    copy.attach(open_file(current_directory, "/", O_PATH));
    check(::fchdir(copy.fd().get()), "enter a bind of the root");
    check(::chroot("."), "enter a bind of the root");
  }
}

void pivot_to(const MountTree& root) {
  check(::fchdir(root.fd().get()), "enter the new root");
  // This stacks the old root on the new, so the image needs no directory for it.
  check(::syscall(SYS_pivot_root, ".", "."), "pivot to the new root");
  check(::umount2(".", MNT_DETACH), "drop the host's mounts");
  check(::chdir("/"), "enter the new root");
}

}  // namespace hutch::container
