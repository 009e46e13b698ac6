#include "tests/reliability/support/disk.hpp"

#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

constexpr off_t block_size = 4096;
/// The least that XFS accepts. Only the blocks that are written take memory.
constexpr off_t disk_size = 300 * mebibyte;
constexpr off_t ext4_size = 64 * mebibyte;

/// Without its mount, the path would lead to the machine's own filesystem, which no test may fill
/// or shut down.
Fd open_small_disk(const std::string& path) {
  Fd top = open_directory(current_directory, path);
  struct statvfs space {};
  check(::fstatvfs(top.get(), &space), "measure the disk");
  if (std::cmp_greater(space.f_blocks * space.f_frsize, disk_size)) {
    fail(ErrorCode::failed, "the test's disk is not mounted at {}", path);
  }
  return top;
}

}  // namespace

std::string Disk::filesystem() {
  const char* chosen = std::getenv("HUTCH_TEST_FILESYSTEM");
  return chosen != nullptr ? chosen : "ext4";
}

Disk::Disk() : memory_("tmpfs", fmt::format("size={}", disk_size + mebibyte)) {
  if (filesystem() == "xfs") {
    must_run({"truncate", "-s", std::to_string(disk_size), image_});
    must_run({"mkfs.xfs", "-q", image_});
  } else {
    must_run({"mkfs.ext4", "-q", "-m", "0", "-b", std::to_string(block_size), image_,
              std::to_string(ext4_size / block_size)});
  }
  mount();
}

Disk::~Disk() {
  ::umount2(path().c_str(), MNT_DETACH);
}

void Disk::mount() const {
  // By default ext4 covers for programs that rename without syncing. Other filesystems do not.
  const char* options = filesystem() == "ext4" ? "loop,noauto_da_alloc" : "loop";
  must_run({"mount", "-t", filesystem(), "-o", options, image_, path()});
}

void Disk::fill() const {
  const Fd ballast = open_file(open_small_disk(path()), "ballast", O_WRONLY | O_CREAT, 0600);
  // Blocks that were freed become available only with the journal's next commit.
  check(::syncfs(ballast.get()), "sync the disk");
  for (off_t piece = ext4_size; piece >= block_size; piece /= 2) {
    while (::fallocate(ballast.get(), 0, status_of(ballast).st_size, piece) == 0) {
    }
    if (errno != ENOSPC) {
      fail_errno("fill the disk");
    }
  }
}

void Disk::make_room() const {
  remove_file(current_directory, top_ / "ballast");
}

void Disk::commit_journal() const {
  const Fd file = open_file(current_directory, top_ / "commit", O_WRONLY | O_CREAT, 0600);
  remove_file(current_directory, top_ / "commit");
  check(::fsync(file.get()), "commit the journal");
}

void Disk::cut_power() const {
  // EXT4_IOC_SHUTDOWN and EXT4_GOING_FLAGS_NOLOGFLUSH, which Debian 12's headers lack. XFS has the
  // same numbers.
  constexpr unsigned long shutdown = _IOR('X', 125, std::uint32_t);
  const std::uint32_t without_flushing = 2;
  check(::ioctl(open_small_disk(path()).get(), shutdown, &without_flushing), "shut the disk down");
}

void Disk::remount() const {
  check(::umount2(path().c_str(), MNT_DETACH), "unmount the disk");
  if (!eventually([&] { return must_run({"losetup", "--associated", image_}).empty(); })) {
    fail(ErrorCode::timed_out, "something keeps the disk in use");
  }
  mount();
}

}  // namespace hutch::test
