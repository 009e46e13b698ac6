#pragma once

#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"

namespace hutch::sandbox {

/// Waits for changes in a directory of the store. It polls only if it can get no inotify instance.
class ChangeWatch {
 public:
  /// `events` are as for inotify_add_watch(2).
  ChangeWatch(BorrowedFd directory, std::uint32_t events)
      : changes_(++watches <= most_instances ? ::inotify_init1(IN_CLOEXEC) : -1) {
    if (changes_ && ::inotify_add_watch(changes_.get(), proc_path(directory).c_str(), events) < 0) {
      changes_.reset();
    }
    watches -= changes_ ? 0 : 1;
  }
  ChangeWatch(const ChangeWatch&) = delete;
  ChangeWatch& operator=(const ChangeWatch&) = delete;
  ~ChangeWatch() { watches -= changes_ ? 1 : 0; }

  /// Returns when something may have changed, after `timeout`, or when `other` is readable, and
  /// then it returns true. It can be interrupted.
  bool wait(BorrowedFd other, Timeout timeout = {}) const {
    std::array<pollfd, 2> sources = {{{changes_.get(), POLLIN}, {other.get(), POLLIN}}};
    if (!changes_) {
      timeout = std::min(timeout.value_or(poll_interval), poll_interval);
    }
    wait_interruptibly(sources, timeout);
    if (std::array<char, 4096> events; sources[0].revents != 0) {
      read_some(changes_, events);
    }
    return sources[1].revents != 0;
  }

 private:
  /// By default Linux allows a user 128, and the user's other programs need some too.
  static constexpr int most_instances = 64;
  static constexpr std::chrono::milliseconds poll_interval{100};
  /// How many of this process's watches have an instance.
  static inline std::atomic<int> watches = 0;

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
