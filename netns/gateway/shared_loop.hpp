#pragma once

#include <future>
#include <mutex>
#include <optional>
#include <vector>

#include "base/event_loop.hpp"
#include "netns/relay/tunnel.hpp"

namespace hutch::netns {

/// One thread for all the work that never blocks. With a thread for each connection, every small
/// message would cost a switch of threads.
class SharedLoop {
 public:
  SharedLoop();

  /// Only its own thread may use this, once that has started.
  [[nodiscard]] EventLoop& events() { return events_; }
  /// The thread never ends, so this must last until the process exits.
  void start();

  /// Runs a `Tunnel` on the loop, and returns when it has ended. It is thread-safe.
  void join_sockets(BorrowedFd client, BorrowedFd server);

 private:
  struct Job {
    BorrowedFd client;
    BorrowedFd server;
    std::optional<Tunnel> tunnel;
    std::promise<void> result;
  };

  void begin_jobs();
  void begin(Job& job);

  EventLoop events_;
  Fd wakeup_;
  EventLoop::Watch wakeup_watch_;
  std::mutex mutex_;
  std::vector<Job*> new_jobs_;
};

}  // namespace hutch::netns
