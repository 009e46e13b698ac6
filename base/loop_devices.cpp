#include "base/loop_devices.hpp"

#include <linux/loop.h>
#include <linux/major.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

constexpr unsigned loop_control_minor = 237;

Fd try_make_detached_tmpfs() {
  const Fd context(::fsopen("tmpfs", FSOPEN_CLOEXEC));
  const bool created =
      context && ::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0;
  return created ? Fd(::fsmount(context.get(), FSMOUNT_CLOEXEC, 0)) : Fd();
}

Fd try_open_node(BorrowedFd nodes, const std::string& name, mode_t type, dev_t number, int flags) {
  const bool exists =
      ::mknodat(nodes.get(), name.c_str(), type | 0600, number) == 0 || errno == EEXIST;
  return exists ? Fd(::openat(nodes.get(), name.c_str(), flags | O_CLOEXEC)) : Fd();
}

}  // namespace

std::optional<LoopDevices> LoopDevices::try_open() {
  Fd nodes = try_make_detached_tmpfs();
  Fd control = nodes ? try_open_node(nodes, "loop-control", S_IFCHR,
                                     makedev(MISC_MAJOR, loop_control_minor), O_RDWR)
                     : Fd();
  return control ? std::optional(LoopDevices(std::move(nodes), std::move(control))) : std::nullopt;
}

Fd LoopDevices::attach(BorrowedFd file) const {
  // Another program may take a free device first, and one that is in use may be on its way out.
  for (int tries_left = 500; tries_left > 0; --tries_left) {
    // The device keeps the file open, and with it this lock.
    const bool is_free = ::flock(file.get(), LOCK_EX | LOCK_NB) == 0;
    if (!is_free && errno != EWOULDBLOCK) {
      fail_errno("lock the disk");
    }
    if (Fd device = is_free ? try_attach_new(file) : try_find(file)) {
      return device;
    }
    wait_for_any({}, std::chrono::milliseconds(10));
  }
  fail(ErrorCode::conflict, "another program keeps the disk or the loop devices busy; try again");
}

/// Sets errno if the result is empty.
Fd LoopDevices::try_open_device(const std::string& name, int flags) const {
  const std::string numbers =
      try_read_file(current_directory, fmt::format("/sys/block/{}/dev", name)).value_or("");
  const auto number = parse_integer<unsigned>(trim(cut(numbers, ':').after.value_or("")));
  errno = ENODEV;
  return number ? try_open_node(nodes_, name, S_IFBLK, makedev(LOOP_MAJOR, *number), flags) : Fd();
}

Fd LoopDevices::try_attach_new(BorrowedFd file) const {
  // With direct I/O, each page is in memory once and not twice. overlayfs tells the loop driver
  // that it has that even where the filesystem below has not, and only an open finds out.
  const Fd direct(::open(proc_path(file).c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC));
  const int number = check(::ioctl(control_.get(), LOOP_CTL_GET_FREE), "find a free loop device");
  Fd device = try_open_device(fmt::format("loop{}", number), O_RDWR);
  loop_config config{.fd = static_cast<std::uint32_t>(file.get()), .block_size = 4096};
  config.info.lo_flags = LO_FLAGS_AUTOCLEAR | (direct ? LO_FLAGS_DIRECT_IO : 0);
  if (device && ::ioctl(device.get(), LOOP_CONFIGURE, &config) == 0) {
    return device;
  }
  if (errno != EBUSY && errno != ENXIO) {
    fail_errno("set up the loop device {}", number);
  }
  return {};
}

Fd LoopDevices::try_find(BorrowedFd file) const {
  const struct stat wanted = status_of(file);
  for (const std::string& name : list_directory(open_directory(current_directory, "/sys/block"))) {
    Fd device = name.starts_with("loop") ? try_open_device(name, O_RDONLY) : Fd();
    loop_info64 info{};
    if (device && ::ioctl(device.get(), LOOP_GET_STATUS64, &info) == 0 &&
        info.lo_device == wanted.st_dev && info.lo_inode == wanted.st_ino) {
      return device;
    }
  }
  return {};
}

std::string backing_file_of(BorrowedFd directory) {
  const dev_t device = status_of(directory).st_dev;
  const std::string path =
      fmt::format("/sys/dev/block/{}:{}/loop/backing_file", major(device), minor(device));
  const std::string line = try_read_file(current_directory, path).value_or("");
  return line.substr(0, line.size() - 1);
}

}  // namespace hutch
