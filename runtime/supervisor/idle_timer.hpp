#pragma once

#include <chrono>
#include <optional>

#include "base/event_loop.hpp"

namespace hutch::sandbox {

/// Calls back when nothing has happened for a time. It wakes up no more than once in that time.
class IdleTimer {
 public:
  IdleTimer(EventLoop& loop, EventLoop::Callback on_idle)
      : loop_(loop), on_idle_(std::move(on_idle)) {}

  /// Counts from now. Nothing turns it off.
  void set(std::optional<std::chrono::milliseconds> timeout);
  /// To be told after each event whether something is going on.
  void observe(bool busy);

 private:
  using Clock = std::chrono::steady_clock;
  void check();

  EventLoop& loop_;
  EventLoop::Callback on_idle_;
  EventLoop::Watch timer_;
  std::chrono::milliseconds timeout_{0};
  Clock::time_point last_busy_;
  bool busy_ = false;
};

}  // namespace hutch::sandbox
