#include "runtime/container/copy_up.hpp"

#include <sys/sendfile.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/files.hpp"

namespace hutch::container {
namespace {

void copy_file(BorrowedFd from, BorrowedFd to, const std::string& name) {
  constexpr std::size_t chunk = 1 << 30;
  const Fd source = open_file(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const Fd copy = open_file(to, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
  while (check(::sendfile(copy.get(), source.get(), nullptr, chunk), "copy {}", quote(name)) > 0) {
  }
}

void copy_entry(BorrowedFd from, BorrowedFd to, const std::string& name,
                const struct stat& status) {
  const char* path = name.c_str();
  if (S_ISDIR(status.st_mode)) {
    copy_up(open_file(from, name, O_PATH | O_DIRECTORY | O_NOFOLLOW),
            ensure_directory(to, name, 0700));
  } else if (S_ISREG(status.st_mode)) {
    copy_file(from, to, name);
  } else if (S_ISLNK(status.st_mode)) {
    check(::symlinkat(read_link(from, name).c_str(), to.get(), path), "copy {}", quote(name));
  } else {
    check(::mknodat(to.get(), path, status.st_mode, status.st_rdev), "copy {}", quote(name));
  }
  // An owner that the container has no id for cannot be kept.
  if (::fchownat(to.get(), path, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) < 0 &&
      errno != EINVAL) {
    fail_errno("keep the owner of {}", quote(name));
  }
  if (!S_ISLNK(status.st_mode)) {
    check(::fchmodat(to.get(), path, status.st_mode & ALLPERMS, 0), "keep the mode of {}",
          quote(name));
  }
  const std::array times = {status.st_atim, status.st_mtim};
  check(::utimensat(to.get(), path, times.data(), AT_SYMLINK_NOFOLLOW), "keep the times of {}",
        quote(name));
}

}  // namespace

void copy_up(BorrowedFd from, BorrowedFd to) {
  for (const std::string& name : list_directory(from)) {
    if (const auto status = try_status_of(from, name)) {
      copy_entry(from, to, name, *status);
    }
  }
}

}  // namespace hutch::container
