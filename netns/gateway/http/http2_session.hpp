#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "netns/gateway/http/http2_stream.hpp"

struct nghttp2_session;

namespace hutch::netns::http {

/// One end of an HTTP/2 connection. libnghttp2 speaks the protocol.
class Http2Session {
 public:
  enum class Role { server, client };

  /// Each is called on the thread of `receive`, with no lock held.
  struct Events {
    /// A server gets this when the head of a request has arrived.
    std::function<void(std::shared_ptr<Http2Stream>)> on_request{};
    /// A client gets this when the server will take no more requests.
    std::function<void()> on_goaway{};
  };

  /// `tls` decides the scheme of the requests that it sends. It must outlive its streams.
  Http2Session(Stream& transport, Role role, bool tls);
  Http2Session(const Http2Session&) = delete;
  Http2Session& operator=(const Http2Session&) = delete;
  ~Http2Session();

  /// These two need a thread each, so that neither waits for the peer on behalf of the other.
  /// `receive` returns when the peer closes the connection, and `send` when the session is over.
  void receive(const Events& events);
  void send() noexcept;

  /// Takes no more requests, and ends the session after the last response.
  void go_away();
  /// Closes all streams, and the connection.
  void close() noexcept;

 private:
  friend class Http2Stream;
  struct Callbacks;

  static constexpr std::size_t largest_write = 64 << 10;

  // The lock is held for these.
  [[nodiscard]] bool has_room_for_head() const;
  /// Queues a header block. For a request, this opens the stream.
  void submit_head(Http2Stream& stream, Fields block, bool is_final, bool has_body);
  void end_streams();

  Stream& transport_;
  const Role role_;
  const bool tls_;

  std::mutex mutex_;
  std::condition_variable has_output_;
  nghttp2_session* session_ = nullptr;
  std::map<std::int32_t, std::shared_ptr<Http2Stream>> streams_;
  std::vector<std::shared_ptr<Http2Stream>> new_requests_;
  bool got_goaway_ = false;
  bool is_over_ = false;
};

}  // namespace hutch::netns::http
