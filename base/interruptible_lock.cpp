#include "base/interruptible_lock.hpp"

#include <algorithm>
#include <thread>

#include "base/interrupt.hpp"

namespace hutch {

FileLock acquire_interruptibly(BorrowedFd directory) {
  return try_acquire_within(directory, FileLock::Mode::exclusive, {}).value();
}

std::optional<FileLock> try_acquire_within(BorrowedFd directory, FileLock::Mode mode,
                                           Timeout timeout,
                                           const std::function<bool()>& is_wanted) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds shortest_pause{100};
  const Clock::time_point start = Clock::now();
  while (true) {
    if (auto lock = FileLock::try_acquire(directory, mode)) {
      return lock;
    }
    const Clock::duration waited = Clock::now() - start;
    if ((timeout && waited >= *timeout) || (is_wanted && !is_wanted())) {
      return std::nullopt;
    }
    throw_if_interrupted();
    // flock(2) has no timeout, so we poll. This rate makes a wait at most an eighth longer.
    std::this_thread::sleep_for(
        std::clamp<Clock::duration>(waited / 8, shortest_pause, interrupt_latency));
  }
}

}  // namespace hutch
