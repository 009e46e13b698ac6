#pragma once

#include <chrono>
#include <functional>

#include "base/io.hpp"

namespace hutch {

/// The longest that an interrupt may go unnoticed.
inline constexpr std::chrono::milliseconds interrupt_latency{50};

using InterruptCheck = std::function<bool()>;

/// A check that says to stop once the peer of `socket` has closed it. A wait watches the socket
/// itself, and so does not wake up to ask.
struct HangUpCheck {
  BorrowedFd socket;

  bool operator()() const;
};

/// Sets the calling thread's check, which may be null, and returns the one before.
const InterruptCheck* exchange_interrupt_check(const InterruptCheck* check);

/// Throws if the thread's check says to stop. Cheap enough for a tight loop.
void throw_if_interrupted();

/// Waits until `fd` is readable, unless the thread's check says to stop.
void wait_interruptibly(BorrowedFd fd);
/// As `wait_for_any`, unless the thread's check says to stop.
bool wait_interruptibly(std::span<pollfd> requests, Timeout timeout = {});

}  // namespace hutch
