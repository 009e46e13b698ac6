#include "base/interrupt.hpp"

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "base/io.hpp"

namespace hutch {
namespace {

using std::chrono::steady_clock;

thread_local const InterruptCheck* current_check = nullptr;
thread_local steady_clock::time_point next_check;

[[noreturn]] void fail_interrupted() {
  throw Error(ErrorCode::failed, "it was interrupted", ECANCELED);
}

bool wait_unless_hung_up(std::span<pollfd> requests, Timeout timeout, BorrowedFd socket) {
  std::vector<pollfd> all(requests.begin(), requests.end());
  // poll(2) reports a hang-up even if no event is asked for.
  all.push_back({socket.get(), 0});
  const bool is_ready = wait_for_any(all, timeout);
  if (all.back().revents != 0) {
    fail_interrupted();
  }
  std::copy_n(all.begin(), requests.size(), requests.begin());
  return is_ready;
}

}  // namespace

bool HangUpCheck::operator()() const {
  return wait_for(socket, 0, std::chrono::milliseconds(0));
}

const InterruptCheck* exchange_interrupt_check(const InterruptCheck* check) {
  next_check = steady_clock::now() + interrupt_latency;
  return std::exchange(current_check, check);
}

void throw_if_interrupted() {
  if (current_check == nullptr || steady_clock::now() < next_check) {
    return;
  }
  if ((*current_check)()) {
    fail_interrupted();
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
  if (const auto* hang_up =
          current_check != nullptr ? current_check->target<HangUpCheck>() : nullptr) {
    return wait_unless_hung_up(requests, timeout, hang_up->socket);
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
