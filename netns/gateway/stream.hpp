#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace hutch::netns {

class SharedLoop;

using Sink = std::function<void(std::string_view)>;

/// One side of a connection. Calls block, and one thread may read while another writes.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  /// Waits for input and returns it. The result is empty only at the end of the stream.
  std::string read();
  std::string read_exactly(std::size_t count);
  /// Waits for enough input to tell, and consumes none of it.
  bool starts_with(std::string_view prefix);
  /// Puts bytes back, so that the next read begins with them.
  void unread(std::string_view bytes) { unread_.insert(0, bytes); }
  /// Returns true if input is buffered, which poll(2) on the socket would not show.
  [[nodiscard]] virtual bool holds_input() const { return !unread_.empty(); }

  virtual void write(std::string_view bytes) = 0;
  /// Half-closes it, if the peer is still there.
  virtual void finish() noexcept = 0;

  [[nodiscard]] virtual BorrowedFd socket() const = 0;
  /// Returns the protocol that was negotiated by ALPN, if any.
  [[nodiscard]] virtual std::string protocol() const { return {}; }
  /// Resets the connection, which also wakes any thread that waits on it.
  void abort() const noexcept;

 protected:
  virtual std::size_t receive(std::span<char> buffer) = 0;

 private:
  std::string unread_;
};

class SocketStream final : public Stream {
 public:
  /// `socket` must be non-blocking.
  explicit SocketStream(Fd socket) : socket_(std::move(socket)) {}

  void write(std::string_view bytes) override;
  void finish() noexcept override;
  [[nodiscard]] BorrowedFd socket() const override { return socket_; }

 private:
  std::size_t receive(std::span<char> buffer) override;

  Fd socket_;
  /// Whether the last read took all that there was.
  bool is_drained_ = false;
};

/// Copies until the end of `from`, and then half-closes `to`.
void pump(Stream& from, Stream& to);
/// Relays the rest of the connection in both directions.
void join_streams(SharedLoop& loop, Stream& client, Stream& server);

}  // namespace hutch::netns
