#pragma once

#include "netns/gateway/http/message.hpp"

namespace hutch::netns::http {

/// Writes one HTTP/1 message, without its trailers.
class Writer final : public MessageSink {
 public:
  /// A peer that speaks HTTP/1.0 cannot read chunks.
  explicit Writer(Sink peer, bool peer_is_http_1_0 = false)
      : peer_(std::move(peer)), peer_is_http_1_0_(peer_is_http_1_0) {}

  /// Says that some of the body has arrived already. The head then goes in the same write.
  void expect_body_at_once() { is_body_at_hand_ = true; }

  void begin(Head head) override;
  void write(std::string_view piece) override;
  void end(const Fields& trailers) override;

  /// Returns true if only closing the connection can tell the peer where the body ends.
  [[nodiscard]] bool must_close() const { return framing_ == Framing::close; }

 private:
  Sink peer_;
  bool peer_is_http_1_0_;
  bool is_body_at_hand_ = false;
  std::string held_head_;
  Framing framing_ = Framing::no_body;
};

}  // namespace hutch::netns::http
