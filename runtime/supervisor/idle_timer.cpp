#include "runtime/supervisor/idle_timer.hpp"

namespace hutch::sandbox {

void IdleTimer::set(std::optional<std::chrono::milliseconds> timeout) {
  timer_.reset();
  if (timeout) {
    timeout_ = *timeout;
    last_busy_ = Clock::now();
    timer_ = loop_.after(timeout_, [this] { check(); });
  }
}

void IdleTimer::observe(bool busy) {
  if (busy || busy_) {
    last_busy_ = Clock::now();
  }
  busy_ = busy;
}

void IdleTimer::check() {
  const auto left = busy_ ? timeout_ : last_busy_ + timeout_ - Clock::now();
  if (left.count() <= 0) {
    return on_idle_();
  }
  timer_ = loop_.after(std::chrono::ceil<std::chrono::milliseconds>(left), [this] { check(); });
}

}  // namespace hutch::sandbox
