#include "base/interrupt.hpp"

#include "base/error.hpp"
#include "base/io.hpp"

namespace hutch {
namespace {

using Clock = std::chrono::steady_clock;

thread_local const InterruptCheck* current_check = nullptr;
thread_local Clock::time_point next_check;

}  // namespace

const InterruptCheck* exchange_interrupt_check(const InterruptCheck* check) {
  next_check = Clock::now() + interrupt_latency;
  return std::exchange(current_check, check);
}

void throw_if_interrupted() {
  if (current_check == nullptr || Clock::now() < next_check) {
    return;
  }
  if ((*current_check)()) {
    throw Error(ErrorCode::failed, "it was interrupted", ECANCELED);
  }
  next_check = Clock::now() + interrupt_latency;
}

void wait_interruptibly(BorrowedFd fd) {
  const Timeout timeout = current_check != nullptr ? Timeout(interrupt_latency) : Timeout();
  while (!wait_for(fd, POLLIN, timeout)) {
    throw_if_interrupted();
  }
}

}  // namespace hutch
