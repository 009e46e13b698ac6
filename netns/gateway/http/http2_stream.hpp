#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>

#include "netns/gateway/http/message.hpp"

namespace hutch::netns::http {

/// Thrown by a call on a stream that has been reset, or whose connection has ended.
struct StreamClosed : std::runtime_error {
  explicit StreamClosed(std::optional<std::uint32_t> reset_code)
      : std::runtime_error("an HTTP/2 stream has been closed"), code(reset_code) {}

  /// The code of RST_STREAM, or `std::nullopt` if the connection ended.
  std::optional<std::uint32_t> code;
};

class Http2Session;

/// One request and its response. Calls block, and one thread may read while another writes. A peer
/// may send only as much as the reader has taken.
class Http2Stream final : public MessageSource,
                          public MessageSink,
                          public std::enable_shared_from_this<Http2Stream> {
 public:
  /// A stream towards a server opens with `begin`.
  explicit Http2Stream(Http2Session& session) : session_(session) {}

  /// Waits for the request, or for the next response. Interim responses come before the final one.
  void await_head();
  [[nodiscard]] const Head& head() const override { return head_; }
  Fields read_body(const Sink& sink) override;
  /// Drops all that has come or will come, so that it takes no room from the other streams.
  void discard_input();

  void begin(Head head) override;
  void write(std::string_view piece) override;
  void end(const Fields& trailers) override;
  /// Returns true once a request or a final response has been begun.
  [[nodiscard]] bool has_begun() const { return has_begun_; }

  /// Does nothing if it is closed.
  void reset(std::uint32_t code);
  void await_close();
  /// Waits until the response has gone out, and then tells the client to send no more.
  void stop_request();
  /// Calls `action` if it closes before both messages are whole. Our session is locked meanwhile.
  void on_cancel(std::function<void()> action);

 private:
  friend class Http2Session;

  // The session's lock is held for these.
  void take_header_block(bool is_last);
  void close(std::optional<std::uint32_t> code);
  void send_reset(std::uint32_t code);
  void require_open() const;

  Http2Session& session_;
  std::condition_variable changed_;
  std::int32_t id_ = 0;
  std::optional<StreamClosed> closed_;
  std::function<void()> on_cancel_;

  Fields header_block_;
  std::size_t header_block_size_ = 0;
  std::deque<Head> heads_;
  Head head_;
  bool has_final_head_ = false;
  std::string input_;
  Fields input_trailers_;
  bool has_received_all_ = false;
  bool discards_input_ = false;

  bool asked_for_head_only_ = false;
  bool has_begun_ = false;
  std::string output_;
  /// Set once the body has been written.
  std::optional<Fields> output_trailers_;
  bool has_sent_all_ = false;
};

}  // namespace hutch::netns::http
