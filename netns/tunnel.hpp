#pragma once

#include <functional>
#include <optional>

#include "base/event_loop.hpp"
#include "base/io.hpp"

namespace hutch::netns {

/// Carries a connection both ways between two non-blocking sockets, without copying its bytes. A
/// half-close is passed on, and so is a reset. SIGPIPE must be ignored.
class Tunnel {
 public:
  /// `on_progress` is called when a direction ends, and must not destroy the tunnel.
  Tunnel(EventLoop& loop, BorrowedFd client, BorrowedFd server, std::function<void()> on_progress);
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;
  ~Tunnel();

  /// Returns true once the server's direction has ended.
  [[nodiscard]] bool replied() const { return replies_.ended; }
  [[nodiscard]] bool ended() const { return requests_.ended && replies_.ended; }

 private:
  struct Flow {
    /// This is a duplicate, since a descriptor can have only one watch.
    Fd source;
    BorrowedFd sink;
    /// It is taken from the pool only while the sink lags behind, so an idle connection has none.
    std::optional<Pipe> pipe;
    std::size_t held = 0;
    bool ended = false;
    EventLoop::Watch readable;
    EventLoop::Watch writable;
  };

  void fill(Flow& flow);
  void drain(Flow& flow);
  void watch_source(Flow& flow);
  void end(Flow& flow);
  void abort();

  EventLoop& loop_;
  std::function<void()> on_progress_;
  Flow requests_;
  Flow replies_;
};

}  // namespace hutch::netns
