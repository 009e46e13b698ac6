#pragma once

#include <memory>

#include "netns/gateway/http/head.hpp"
#include "netns/gateway/stream.hpp"

namespace hutch::netns::http {

/// Reads one HTTP/1 message, and leaves what follows it in the stream. What is not strictly HTTP is
/// an `invalid_argument`.
class Reader {
 public:
  enum class Expect {
    request,
    response,
    /// To HEAD or CONNECT.
    response_without_body,
  };

  /// Reads up to the body.
  Reader(Stream& stream, Expect expect);
  ~Reader();

  /// If there is a body, the fields that frame it have been taken out.
  [[nodiscard]] const Head& head() const { return head_; }
  /// `sink` gets each piece as it comes, and never an empty one. Trailers are dropped.
  void read_body(const Sink& sink);

 private:
  class Parser;
  template <bool is_request>
  class ParserOf;

  void advance();

  Stream& stream_;
  Head head_;
  std::unique_ptr<Parser> parser_;
};

/// Waits for the first byte of a message. False at the end of the stream.
bool has_message(Stream& stream);

}  // namespace hutch::netns::http
