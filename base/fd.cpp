#include "base/fd.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "base/error.hpp"

namespace hutch {

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    reset();
    fd_ = other.release();
  }
  return *this;
}

void Fd::reset() noexcept {
  if (fd_ != -1) {
    const int error_number = errno;
    ::close(release());
    errno = error_number;
  }
}

Fd duplicate(BorrowedFd fd, int lowest) {
  return Fd(check(::fcntl(fd.get(), F_DUPFD_CLOEXEC, lowest), "duplicate descriptor {}", fd.get()));
}

std::string proc_path(BorrowedFd fd) {
  return fmt::format("/proc/self/fd/{}", fd.get());
}

void fill_standard_fds() {
  for (int fd = 0; fd < 3; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) {
      check(::open("/dev/null", O_RDWR), "open /dev/null");
    }
  }
}

void raise_descriptor_limit() {
  rlimit descriptors{};
  check(::getrlimit(RLIMIT_NOFILE, &descriptors), "read the limit on descriptors");
  descriptors.rlim_cur = descriptors.rlim_max;
  check(::setrlimit(RLIMIT_NOFILE, &descriptors), "raise the limit on descriptors");
}

}  // namespace hutch
