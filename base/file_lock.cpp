#include "base/file_lock.hpp"

#include <sys/file.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace hutch {
namespace {

int lock(BorrowedFd fd, FileLock::Mode mode, int flags) {
  const int operation = (mode == FileLock::Mode::shared ? LOCK_SH : LOCK_EX) | flags;
  return retry_interrupted([&] { return ::flock(fd.get(), operation); });
}

}  // namespace

FileLock FileLock::acquire(BorrowedFd directory, Mode mode) {
  Fd own = open_directory(directory, ".");
  check(lock(own, mode, 0), "lock a directory of the store");
  return FileLock(std::move(own));
}

std::optional<FileLock> FileLock::try_acquire(BorrowedFd directory, Mode mode) {
  Fd own = open_directory(directory, ".");
  if (lock(own, mode, LOCK_NB) == 0) {
    return FileLock(std::move(own));
  }
  if (errno != EWOULDBLOCK) {
    fail_errno("lock a directory of the store");
  }
  return std::nullopt;
}

FileLock::~FileLock() {
  // Closing is not enough: a child that the host program forked meanwhile shares the lock.
  if (fd_) {
    ::flock(fd_.get(), LOCK_UN);
  }
}

}  // namespace hutch
