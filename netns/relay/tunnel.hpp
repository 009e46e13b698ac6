#pragma once

#include <functional>
#include <optional>

#include "base/event_loop.hpp"
#include "base/io.hpp"

namespace hutch::netns {

/// Carries a connection both ways between two non-blocking sockets, and copies only small
/// messages. A half-close is passed on, and so is a reset. SIGPIPE must be ignored.
class Tunnel {
 public:
  /// `on_progress` is called when a direction ends or starts to wait for its sink, and must not
  /// destroy the tunnel. The loop must have no other watch on the sockets.
  Tunnel(EventLoop& loop, BorrowedFd client, BorrowedFd server, std::function<void()> on_progress);
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;
  ~Tunnel();

  /// Returns true once the server's direction has ended.
  [[nodiscard]] bool replied() const { return replies_.ended; }
  /// Returns true once the client's direction has ended.
  [[nodiscard]] bool requested() const { return requests_.ended; }
  [[nodiscard]] bool ended() const { return requests_.ended && replies_.ended; }
  /// While this is true, the tunnel itself notices a client that goes.
  [[nodiscard]] bool is_reading_client() const { return static_cast<bool>(requests_.readable); }

 private:
  struct Flow {
    BorrowedFd source;
    BorrowedFd sink;
    /// A descriptor can have only one watch, so a sink that lags gets a duplicate.
    Fd watched_sink;
    /// Whether the last read was large enough for a splice to be quicker than a copy.
    bool is_bulk = false;
    /// It is taken from the pool only while the sink lags behind, so an idle connection has none.
    std::optional<Pipe> pipe;
    std::size_t held = 0;
    /// The kernel reports a reset only once. If a write got it, reads see an ordinary end.
    bool was_source_reset = false;
    bool ended = false;
    EventLoop::Watch readable;
    EventLoop::Watch writable;
  };

  /// A step that fails must end only this connection, and not the loop.
  EventLoop::Callback guarded(EventLoop::Callback step);
  void copy(Flow& flow);
  void fill(Flow& flow);
  /// These handle a read that returned no bytes, and a write that failed.
  void end_read(Flow& flow, ssize_t count, int error_number);
  void end_write(Flow& flow, int error_number);
  void drain(Flow& flow);
  void watch_source(Flow& flow);
  void watch_sink(Flow& flow);
  void end(Flow& flow);
  void abort();

  EventLoop& loop_;
  std::function<void()> on_progress_;
  Flow requests_;
  Flow replies_;
};

}  // namespace hutch::netns
