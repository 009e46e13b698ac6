#include "base/pidfd.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.hpp"

namespace hutch {

Fd open_pidfd(pid_t pid) {
  Fd process = try_open_pidfd(pid);
  if (!process) {
    fail_errno("refer to process {}", pid);
  }
  return process;
}

Fd try_open_pidfd(pid_t pid) {
  Fd process(::syscall(SYS_pidfd_open, pid, 0));
  // Kernels return the last two when the pid has been reused for a thread.
  if (!process && errno != ESRCH && errno != EINVAL && errno != ENOENT) {
    fail_errno("refer to process {}", pid);
  }
  return process;
}

bool send_signal(BorrowedFd pidfd, int number) {
  return ::syscall(SYS_pidfd_send_signal, pidfd.get(), number, nullptr, 0) == 0;
}

}  // namespace hutch
