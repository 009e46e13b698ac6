#include "runtime/container/dev.hpp"

#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::container {
namespace {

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

}  // namespace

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
    const mode_t mode = (device.type == 'b' ? S_IFBLK : S_IFCHR) | device.permissions;
    // Of two devices with one path, the later counts.
    remove_file(parent, path.name);
    check(::mknodat(parent.get(), path.name.c_str(), mode, makedev(device.major, device.minor)),
          "create {}", quote(device.path));
    give_to(parent, path.name.c_str(), base, base + device.gid);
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
  struct statfs filesystem {};
  check(::fstatfs(master.get(), &filesystem), "examine /dev/pts");
  if (filesystem.f_type != DEVPTS_SUPER_MAGIC || !is_device(master, 5, 2)) {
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
