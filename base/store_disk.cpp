#include "base/store_disk.hpp"

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cstdio>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/ext4.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/kernel.hpp"
#include "base/loop_devices.hpp"
#include "base/privilege.hpp"
#include "base/store_directory.hpp"

namespace hutch::store_disk {
namespace {

constexpr const char* file_name = "hutch-store.ext4";
constexpr std::string_view without_disk = "or choose a --root on a volume";

/// Returns 0 if the filesystem needs no disk.
std::uint64_t choose_size(BorrowedFd directory) {
  struct statfs filesystem {};
  check(::fstatfs(directory.get(), &filesystem), "examine the store's filesystem");
  // A tenth is left, so that the disk is full before what it is on, where its writes would fail.
  const std::uint64_t size = filesystem.f_bavail * filesystem.f_bsize / 10 * 9;
  if (filesystem.f_type == OVERLAYFS_SUPER_MAGIC) {
    return std::max<std::uint64_t>(size, 1);
  }
  // An old tmpfs lacks only id-mapped mounts, so a small one is still of use as it is.
  const bool is_old_tmpfs =
      filesystem.f_type == TMPFS_MAGIC && running_kernel() < KernelVersion{6, 3};
  return is_old_tmpfs && size >= smallest_ext4 ? size : 0;
}

void mount_over(BorrowedFd directory) {
  const auto devices = is_host_root() ? LoopDevices::try_open() : std::nullopt;
  if (!devices) {
    fail(ErrorCode::unsupported,
         "it is in the file {}, which only root can mount, on a loop device; run the container "
         "with --privileged, {}",
         file_name, without_disk);
  }
  const Fd file = open_file(directory, file_name, O_RDWR | O_NOFOLLOW);
  // The kernel trusts what it mounts.
  if (const struct stat status = status_of(file);
      !S_ISREG(status.st_mode) || status.st_uid != 0 || (status.st_mode & 022) != 0) {
    fail(ErrorCode::invalid_argument, "{} is not a file that only root can write to", file_name);
  }
  const Fd device = devices->attach(file);
  // Deleted files give their space back. After a write that was lost, every later one fails.
  if (::mount(proc_path(device).c_str(), proc_path(directory).c_str(), "ext4", 0,
              "discard,data_err=abort") < 0) {
    throw with_advice(system_error(errno, fmt::format("mount {}", file_name)),
                      fmt::format("look in the kernel's log, {}", without_disk));
  }
  HUTCH_DEBUG("mounted the store's disk");
}

}  // namespace

bool exists_in(BorrowedFd directory) {
  return try_status_of(directory, file_name).has_value();
}

bool try_create(BorrowedFd directory) {
  const std::uint64_t size = choose_size(directory);
  if (size == 0 || !is_host_root() || !LoopDevices::try_open()) {
    return false;
  }
  if (size < smallest_ext4) {
    fail(ErrorCode::failed, "its disk needs {} MiB; free some space, {}", smallest_ext4 >> 20,
         without_disk);
  }
  const std::string draft = fmt::format("{}{}", StoreDirectory::temporary_prefix, file_name);
  remove_file(directory, draft);
  const Fd file = open_file(directory, draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
  format_ext4(file, size);
  check(::fsync(file.get()), "sync the disk");
  check(::renameat(directory.get(), draft.c_str(), directory.get(), file_name), "name the disk");
  check(::fsync(directory.get()), "sync the disk");
  HUTCH_DEBUG("created a disk of up to {} MiB for the store", size >> 20);
  return true;
}

Fd enter(Fd directory) {
  if (!exists_in(directory)) {
    return directory;
  }
  const FileLock lock = FileLock::acquire(directory, FileLock::Mode::exclusive);
  // The descriptor stays below a mount, even one that another process made while we waited.
  const std::string path = read_link(current_directory, proc_path(directory));
  if (exists_in(open_directory(current_directory, path))) {
    mount_over(directory);
  }
  Fd top = open_directory(current_directory, path);
  if (exists_in(top)) {
    fail(ErrorCode::invalid_argument, "its disk is not seen there; choose another directory");
  }
  return top;
}

bool is_mounted_at(const std::string& path) {
  const Fd top = try_open_file(current_directory, path, O_PATH | O_DIRECTORY);
  return top && backing_file_of(top) ==
                    fmt::format("{}/{}", read_link(current_directory, proc_path(top)), file_name);
}

bool has_failed(const std::string& path) {
  if (!is_mounted_at(path)) {
    return false;
  }
  // A recent kernel does not change the mount's flags, so only a write finds out.
  const Fd file(::open(path.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  return !file && (errno == EROFS || errno == EIO);
}

void remove(const std::string& path) {
  if (is_mounted_at(path)) {
    const std::string real_path =
        read_link(current_directory, proc_path(open_file(current_directory, path, O_PATH)));
    check(::umount2(real_path.c_str(), MNT_DETACH), "unmount the store's disk");
    // Another command may be mounting it again, and must not be left with a deleted disk.
    const FileLock lock =
        FileLock::acquire(open_directory(current_directory, real_path), FileLock::Mode::exclusive);
    remove_file(current_directory, fmt::format("{}/{}", real_path, file_name));
  }
}

}  // namespace hutch::store_disk
