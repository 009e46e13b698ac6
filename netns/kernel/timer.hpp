#pragma once

#include <sys/timerfd.h>

#include <chrono>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace hutch::netns {

/// A timer for threads that have no event loop. Its descriptor is readable once it has expired.
class Timer {
 public:
  Timer() : fd_(check(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "create a timer")) {}

  [[nodiscard]] BorrowedFd fd() const { return fd_; }

  /// Replaces any earlier expiry. `delay` must be positive.
  void expire_in(std::chrono::seconds delay) const {
    const itimerspec expiry{.it_value = {delay.count(), 0}};
    ::timerfd_settime(fd_.get(), 0, &expiry, nullptr);
  }

 private:
  Fd fd_;
};

}  // namespace hutch::netns
