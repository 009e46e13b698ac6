#pragma once

#include "base/event_loop.hpp"
#include "base/fd.hpp"

namespace hutch::sandbox {

/// Gives whoever reads a terminal the end of its input.
///
/// A terminal has no such state, only a key that ends one read, and that key is lost if the
/// terminal changes its mode before it is read. So this types it whenever nothing is left to read.
/// It wakes up only when the terminal is used.
class EndOfInput {
 public:
  /// `master` must outlive this.
  EndOfInput(EventLoop& loop, BorrowedFd master);
  EndOfInput(const EndOfInput&) = delete;
  EndOfInput& operator=(const EndOfInput&) = delete;

 private:
  void notice_use();
  void type_key();

  EventLoop& loop_;
  BorrowedFd master_;
  Fd slave_;
  /// An edge-triggered epoll instance for both ends.
  Fd uses_;
  /// In raw mode the key is an ordinary character, which a program may take for data.
  int raw_keys_left_ = 8;
  EventLoop::Watch watch_;
  EventLoop::Watch timer_;
};

}  // namespace hutch::sandbox
