#include "runtime/container/dev.hpp"

#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "runtime/container/mount_tree.hpp"

namespace hutch::container {
namespace {

constexpr unsigned terminal_major = 5;
constexpr unsigned ptmx_minor = 2;
constexpr unsigned pty_major = 136;

struct Link {
  const char* name;
  const char* target;
};

constexpr std::array links = {
    Link{"fd", "/proc/self/fd"},       Link{"stdin", "/proc/self/fd/0"},
    Link{"stdout", "/proc/self/fd/1"}, Link{"stderr", "/proc/self/fd/2"},
    Link{"ptmx", "pts/ptmx"},
};

void give_to(BorrowedFd directory, const char* name, uid_t uid, gid_t gid) {
  check(::fchownat(directory.get(), name, uid, gid, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH),
        "set the owner of {} in /dev", quote(name));
}

bool is_device(BorrowedFd file, unsigned major, unsigned minor) {
  const struct stat status = status_of(file);
  return S_ISCHR(status.st_mode) && status.st_rdev == makedev(major, minor);
}

mode_t type_of(const spec::Device& device) {
  return device.type == 'b' ? S_IFBLK : device.type == 'p' ? S_IFIFO : S_IFCHR;
}

bool matches(const struct stat& status, const spec::Device& device) {
  return (status.st_mode & S_IFMT) == type_of(device) &&
         (device.type == 'p' || status.st_rdev == makedev(device.major, device.minor));
}

int make_node(BorrowedFd parent, const std::string& name, const spec::Device& device) {
  return ::mknodat(parent.get(), name.c_str(), type_of(device) | device.permissions,
                   makedev(device.major, device.minor));
}

void bind_host_device(const Root& root, const spec::Device& device) {
  const MountTree node = MountTree::clone(current_directory, device.host_path);
  if (!matches(status_of(node.fd()), device)) {
    fail(ErrorCode::unsupported, "no node can be made here, and the host's is another device");
  }
  node.set_propagation(MS_PRIVATE);  // A mask on it must not reach the host's.
  node.attach(root.ensure_file(device.path));
}

void require_device(const Root& root, const spec::Device& device) {
  const Fd node = root.try_open(device.path, O_PATH);
  if (!node || !matches(status_of(node), device)) {
    fail(ErrorCode::conflict, "/dev is a bind, which lacks it and is not ours to change");
  }
}

void create_device(const Root& root, const spec::Device& device) {
  const PathParts path = split_path(device.path);
  const Fd parent = root.ensure_directory(path.parent);
  if (make_node(parent, path.name, device) == 0) {
    if (device.uid != 0 || device.gid != 0) {
      give_to(parent, path.name.c_str(), device.uid, device.gid);
    }
    return;
  }
  if (errno != EEXIST && errno != EPERM) {
    fail_errno("create it");
  }
  // An empty file is the mount point of an earlier container.
  const auto existing = try_status_of(parent, path.name);
  if (!existing || (S_ISREG(existing->st_mode) && existing->st_size == 0)) {
    bind_host_device(root, device);
  } else if (!matches(*existing, device)) {
    fail(ErrorCode::conflict, "another file is there");
  }
}

}  // namespace

std::vector<spec::Device> default_devices() {
  return {{"/dev/null", 'c', 1, 3},    {"/dev/zero", 'c', 1, 5},
          {"/dev/full", 'c', 1, 7},    {"/dev/random", 'c', 1, 8},
          {"/dev/urandom", 'c', 1, 9}, {"/dev/tty", 'c', terminal_major, 0}};
}

std::vector<spec::DeviceRule> default_device_rules() {
  // Making a node is harmless while it cannot be opened, and overlayfs makes one for a whiteout.
  std::vector<spec::DeviceRule> allowed = {{'c', {}, {}, "m"},
                                           {'b', {}, {}, "m"},
                                           {'c', terminal_major, ptmx_minor, "rw"},
                                           {'c', pty_major, {}, "rw"}};
  for (const spec::Device& device : default_devices()) {
    allowed.push_back({device.type, device.major, device.minor, "rw"});
  }
  return allowed;
}

void populate_dev(BorrowedFd dev, std::span<const spec::Device> devices, uid_t base) {
  const Root root(duplicate(dev));
  give_to(dev, "", base, base);
  for (const Link& link : links) {
    check(::symlinkat(link.target, dev.get(), link.name), "create /dev/{}", link.name);
    give_to(dev, link.name, base, base);
  }
  for (const spec::Device& device : devices) {
    const PathParts path = split_path(device.path.substr(std::string_view("/dev").size()));
    const Fd parent =
        root.ensure_directory(path.parent, [&](BorrowedFd made) { give_to(made, "", base, base); });
    // Of two devices with one path, the later counts.
    remove_file(parent, path.name);
    check(make_node(parent, path.name, device), "create {}", quote(device.path));
    give_to(parent, path.name.c_str(), base, base + device.gid);
  }
}

void create_devices(const Root& root, std::span<const spec::Device> devices, bool owns_dev) {
  const mode_t mask = ::umask(0);
  for (const spec::Device& device : devices) {
    const bool is_foreign = !owns_dev && device.path.starts_with("/dev/");
    in_context("the device " + quote(device.path),
               [&] { is_foreign ? require_device(root, device) : create_device(root, device); });
  }
  ::umask(mask);
  if (!owns_dev) {
    return;
  }
  const Fd dev = root.ensure_directory("/dev");
  for (const Link& link : links) {
    if (::symlinkat(link.target, dev.get(), link.name) < 0 && errno != EEXIST) {
      fail_errno("create /dev/{}", link.name);
    }
  }
}

Fd try_open_null_device(const Root& root, int flags) {
  try {
    const auto is_null = [](const Fd& file) { return is_device(file, 1, 3); };
    // Opening a FIFO or another device has effects, so look first.
    if (!is_null(root.open("/dev/null", O_PATH))) {
      return {};
    }
    Fd file = root.open("/dev/null", flags == O_PATH ? flags : flags | O_NONBLOCK);
    return is_null(file) ? std::move(file) : Fd();
  } catch (const Error&) {
    return {};
  }
}

Terminal open_terminal(const Root& root, TerminalSize size) {
  Fd master = root.open("/dev/pts/ptmx", O_RDWR | O_NONBLOCK);
  if (filesystem_of(master) != DEVPTS_SUPER_MAGIC ||
      !is_device(master, terminal_major, ptmx_minor)) {
    fail(ErrorCode::failed, "the sandbox's /dev/pts/ptmx does not make terminals");
  }
  int locked = 0;
  check(::ioctl(master.get(), TIOCSPTLCK, &locked), "unlock a terminal");
  resize_terminal(master, size);
  Fd slave(
      check(::ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open a terminal"));
  return {std::move(master), std::move(slave)};
}

void resize_terminal(BorrowedFd master, TerminalSize size) {
  const winsize window{.ws_row = size.rows, .ws_col = size.columns};
  check(::ioctl(master.get(), TIOCSWINSZ, &window), "resize a terminal");
}

}  // namespace hutch::container
