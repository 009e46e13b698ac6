#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "base/event_loop.hpp"
#include "base/fd.hpp"

namespace hutch {

/// Moves bytes one way between two streams on an event loop. A slow reader slows the writer, so
/// at most one chunk is held. Both streams become non-blocking; SIGPIPE must be ignored.
class Relay {
 public:
  /// What to do with the source once the sink has gone.
  enum class WithoutSink { close, discard };

  struct Options {
    WithoutSink without_sink = WithoutSink::close;
    /// Sees every chunk that is read.
    std::function<void(std::string_view)> observer;
    /// Is called after the last write to the sink. It must not destroy the relay.
    std::function<void()> on_delivered;
  };

  /// `sink` may be empty. A socket that is the sink is half-closed at the end of the source.
  Relay(EventLoop& loop, Fd source, Fd sink, Options options);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  /// Delivers what the source holds now, then closes the sink even if the source stays open.
  void finish();

  [[nodiscard]] bool delivered() const { return !sink_; }
  [[nodiscard]] bool closed() const { return !source_ && !sink_; }

 private:
  /// Returns the number of bytes read.
  std::size_t read_chunk();
  void write_pending();
  void close_source();
  void close_sink();
  void update_watches();

  EventLoop& loop_;
  Fd source_;
  Fd sink_;
  Options options_;
  std::string pending_;
  bool finishing_ = false;
  EventLoop::Watch readable_;
  EventLoop::Watch writable_;
};

}  // namespace hutch
