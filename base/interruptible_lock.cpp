#include "base/interruptible_lock.hpp"

#include <thread>

#include "base/interrupt.hpp"

namespace hutch {

FileLock acquire_interruptibly(BorrowedFd directory) {
  while (true) {
    if (auto lock = FileLock::try_acquire(directory, FileLock::Mode::exclusive)) {
      return std::move(*lock);
    }
    throw_if_interrupted();
    std::this_thread::sleep_for(interrupt_latency);
  }
}

}  // namespace hutch
