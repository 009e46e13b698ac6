#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/io.hpp"
#include "runtime/docker/request.hpp"

namespace hutch::docker {

/// dockerode repeats a body's fields in the query, so this is as large as JSON may be.
inline constexpr std::size_t largest_head = 1 << 20;
/// For the head of a request, from its first byte, and for the rest of a body that nobody reads.
inline constexpr std::chrono::seconds request_timeout{30};

/// HTTP/1.1 on a blocking socket, for one request after another. Boost.Beast does the work behind
/// this class, so that only one file pays for its headers. One thread may read while another sends.
class HttpConnection {
 public:
  explicit HttpConnection(BorrowedFd socket);
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;
  ~HttpConnection();

  [[nodiscard]] BorrowedFd socket() const { return socket_; }

  /// Reads up to the body. Returns `std::nullopt` if the client has closed the connection instead.
  std::optional<Request> read_request();

  void send_whole(int status, const Fields& headers, std::string_view body);
  void begin_stream(const Fields& headers);
  void send_piece(std::string_view data);
  /// Sends the head, and returns the bytes that followed the request.
  std::string take_over(const Fields& headers);

  /// Ends the answer, and skips what is left of the request. Returns false if the connection
  /// cannot take another.
  bool finish();
  /// Whether a part of the next request has been read already.
  [[nodiscard]] bool has_unread_bytes() const { return used_ < buffer_.size(); }

 private:
  class Parser;
  enum class Framing { length, chunks, close };

  /// Feeds the parser once, after reading if it needs more. Returns false at the end of the stream.
  bool advance(Timeout timeout);
  void invite_body();
  std::string_view read_body(Timeout timeout);
  void skip_body();
  std::string serialize_head(int status, const Fields& headers, std::size_t length = 0) const;

  BorrowedFd socket_;
  std::string buffer_;
  std::size_t used_ = 0;
  std::unique_ptr<Parser> parser_;
  Framing framing_ = Framing::length;
  /// These describe the current request, and are false if its head was malformed.
  bool is_head_ = false;
  bool keeps_alive_ = false;
  bool takes_chunks_ = false;
  bool wants_upgrade_ = false;
  /// The client sends its body only once it is told to.
  bool awaits_continue_ = false;
  /// Nobody can tell where the next request would begin.
  bool is_broken_ = false;
};

}  // namespace hutch::docker
