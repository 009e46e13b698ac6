#include "base/interrupt.hpp"

#include "base/error.hpp"
#include "base/io.hpp"

namespace hutch {
namespace {

using std::chrono::steady_clock;

thread_local const InterruptCheck* current_check = nullptr;
thread_local steady_clock::time_point next_check;

}  // namespace

const InterruptCheck* exchange_interrupt_check(const InterruptCheck* check) {
  next_check = steady_clock::now() + interrupt_latency;
  return std::exchange(current_check, check);
}

void throw_if_interrupted() {
  if (current_check == nullptr || steady_clock::now() < next_check) {
    return;
  }
  if ((*current_check)()) {
    throw Error(ErrorCode::failed, "it was interrupted", ECANCELED);
  }
  next_check = steady_clock::now() + interrupt_latency;
}

void wait_interruptibly(BorrowedFd fd) {
  pollfd request{fd.get(), POLLIN};
  wait_interruptibly({&request, 1});
}

bool wait_interruptibly(std::span<pollfd> requests, Timeout timeout) {
  using std::chrono::milliseconds;
  if (current_check == nullptr && !timeout) {
    return wait_for_any(requests);
  }
  const steady_clock::time_point start = steady_clock::now();
  const milliseconds limit = timeout.value_or(milliseconds::max());
  const milliseconds step = current_check != nullptr ? interrupt_latency : std::chrono::hours(1);
  for (milliseconds left = limit; !wait_for_any(requests, std::min(left, step));) {
    throw_if_interrupted();
    left = limit - std::chrono::floor<milliseconds>(steady_clock::now() - start);
    if (left.count() <= 0) {
      return false;
    }
  }
  return true;
}

}  // namespace hutch
