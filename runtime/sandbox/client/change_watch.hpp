#pragma once

#include <sys/inotify.h>

#include <array>
#include <cstdint>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"

namespace hutch::sandbox {

/// Waits for changes in a directory of the store, without polling.
class ChangeWatch {
 public:
  /// `events` are as for inotify_add_watch(2).
  ChangeWatch(BorrowedFd directory, std::uint32_t events)
      : changes_(check(::inotify_init1(IN_CLOEXEC), "watch the store")) {
    check(::inotify_add_watch(changes_.get(), proc_path(directory).c_str(), events),
          "watch the store");
  }

  /// Returns after a change, after `timeout`, or when `other` is readable, and then it returns
  /// true. It can be interrupted.
  bool wait(BorrowedFd other, Timeout timeout = {}) const {
    std::array<pollfd, 2> sources = {{{changes_.get(), POLLIN}, {other.get(), POLLIN}}};
    wait_interruptibly(sources, timeout);
    if (std::array<char, 4096> events; sources[0].revents != 0) {
      read_some(changes_, events);
    }
    return sources[1].revents != 0;
  }

 private:
  Fd changes_;
};

/// The time left until `end`, which is 0 once that has passed.
inline Timeout time_until(std::optional<std::chrono::system_clock::time_point> end) {
  if (!end) {
    return std::nullopt;
  }
  const auto now = std::chrono::system_clock::now();
  return std::chrono::ceil<std::chrono::milliseconds>(std::max(*end, now) - now);
}

}  // namespace hutch::sandbox
