#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <string>
#include <string_view>

#include "base/event_loop.hpp"
#include "base/fd.hpp"

namespace hutch {

/// Moves bytes from one stream to others on an event loop. A slow reader slows the writer, so at
/// most one chunk is held for each. All streams become non-blocking; SIGPIPE must be ignored.
class Relay {
 public:
  /// What to do with the source once the sink has gone.
  enum class WithoutSink { close, discard };

  struct Options {
    WithoutSink without_sink = WithoutSink::close;
    /// Sees every chunk that is read.
    std::function<void(std::string_view)> observer;
    /// Is called after the last write to the last sink. It must not destroy the relay.
    std::function<void()> on_delivered;
  };

  /// `sink` may be empty. A socket that is the sink is half-closed at the end of the source.
  Relay(EventLoop& loop, Fd source, Fd sink, Options options);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  /// Sends it all that is read from now on. A sink that `is_shared` with another relay is only
  /// closed at the end, and not half-closed.
  void add_sink(Fd sink, bool is_shared = false);
  /// Closes them, with whatever they have not taken yet.
  void drop_sinks();

  /// Delivers what the source holds now, then closes the sink even if the source stays open.
  void finish();

  [[nodiscard]] bool delivered() const { return sinks_.empty(); }
  [[nodiscard]] bool closed() const { return !source_ && sinks_.empty(); }

 private:
  struct Sink {
    Fd fd;
    bool is_shared;
    std::string pending;
    EventLoop::Watch writable;
  };

  /// Returns the number of bytes read.
  std::size_t read_chunk();
  void write_pending();
  /// Returns whether the sink has had its last write.
  bool write_to(Sink& sink);
  void close_source();
  void update_watches();

  EventLoop& loop_;
  Fd source_;
  std::list<Sink> sinks_;
  Options options_;
  bool finishing_ = false;
  EventLoop::Watch readable_;
};

}  // namespace hutch
