#pragma once

#include <memory>

#include "netns/gateway/http/message.hpp"

namespace hutch::netns::http {

/// Reads one HTTP/1 message, and leaves what follows it in the stream. What is not strictly HTTP is
/// an `invalid_argument`.
class Reader final : public MessageSource {
 public:
  enum class Expect {
    request,
    response,
    /// A response to HEAD or CONNECT.
    response_without_body,
  };

  /// Reads up to the body.
  Reader(Stream& stream, Expect expect);
  ~Reader() override;

  [[nodiscard]] const Head& head() const override { return head_; }
  /// Trailers are dropped.
  Fields read_body(const Sink& sink) override;

 private:
  class Parser;
  template <bool is_request>
  class ParserOf;

  void advance();

  Stream& stream_;
  Head head_;
  std::unique_ptr<Parser> parser_;
};

/// Waits for the first byte of a message. Returns false at the end of the stream.
bool has_message(Stream& stream);

}  // namespace hutch::netns::http
