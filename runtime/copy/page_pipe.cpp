#include "runtime/copy/page_pipe.hpp"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"

namespace hutch::copy {
namespace {

/// splice(2) has no MSG_NOSIGNAL, and a library may not change how its program handles a signal.
class MutedSigpipe {
 public:
  MutedSigpipe() {
    ::sigemptyset(&sigpipe_);
    ::sigaddset(&sigpipe_, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &sigpipe_, &old_mask_);
    sigset_t pending;
    ::sigpending(&pending);
    was_pending_ = ::sigismember(&pending, SIGPIPE) == 1;
  }
  MutedSigpipe(const MutedSigpipe&) = delete;
  MutedSigpipe& operator=(const MutedSigpipe&) = delete;
  ~MutedSigpipe() {
    if (!was_pending_) {
      constexpr timespec at_once{};
      ::sigtimedwait(&sigpipe_, nullptr, &at_once);
    }
    ::pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  }

 private:
  sigset_t sigpipe_{};
  sigset_t old_mask_{};
  bool was_pending_ = false;
};

}  // namespace

PagePipe::PagePipe(std::size_t wanted_capacity) {
  // A user's pipes may have used up their allowance. The pieces are then smaller.
  ::fcntl(pipe_.write.get(), F_SETPIPE_SZ, static_cast<int>(wanted_capacity));
}

std::size_t PagePipe::fill(BorrowedFd file, off_t offset, std::size_t most) {
  const auto take = [&] {
    return ::splice(file.get(), &offset, pipe_.write.get(), nullptr, most, 0);
  };
  held_ = std::max<ssize_t>(retry_interrupted(take), 0);
  return held_;
}

void PagePipe::drain(BorrowedFd socket) {
  const MutedSigpipe muted;
  const auto give = [&] {
    return ::splice(pipe_.read.get(), nullptr, socket.get(), nullptr, held_, 0);
  };
  while (held_ > 0) {
    held_ -= check(retry_interrupted(give), "send");
  }
}

}  // namespace hutch::copy
