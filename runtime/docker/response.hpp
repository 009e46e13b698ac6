#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/json.hpp"
#include "hutch/error.hpp"
#include "runtime/docker/request.hpp"

namespace hutch::docker {

/// An error whose status is not the one that its code stands for.
class StatusError : public Error {
 public:
  StatusError(int status, std::string message)
      : Error(ErrorCode::failed, std::move(message)), status_(status) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

/// 400 for `invalid_argument` and for a command that cannot be run, 404 for `not_found`, 409 for
/// `conflict` and `not_running`, 501 for `unsupported`, and otherwise 500.
int http_status_of(const Error& error);

inline constexpr std::string_view json_type = "application/json";
inline constexpr std::string_view tar_type = "application/x-tar";

class HttpConnection;

/// The answer to one request. Nothing is buffered: each call returns when the kernel has the bytes,
/// and throws if the client has gone. For HEAD, the body is left out.
class Response {
 public:
  explicit Response(HttpConnection& connection);

  /// Call it before any of the others.
  void add_header(std::string name, std::string value);

  // A whole answer.

  void send(int status);
  void send(int status, std::string_view content_type, std::string_view body);
  /// Bytes that are not UTF-8 are replaced.
  void send_json(int status, const Json& body);

  // A stream with the status 200, which ends when the handler returns. If the handler throws after
  // `begin`, the connection is cut, so that the client does not take a part for the whole.

  /// Sends the head at once. Does nothing the second time.
  void begin(std::string_view content_type);
  void write(std::string_view data);
  /// Writes one line of a stream of objects, and begins that if need be.
  void write_json(const Json& value);
  /// For a call that writes to a descriptor: `produce` gets one that a second thread copies to the
  /// client. The stream begins with the first byte, so an earlier error still gets its status.
  void write_through(std::string_view content_type, const std::function<void(BorrowedFd)>& produce);

  /// The socket, once HTTP has ended on it, and what the client had already sent on it.
  struct RawStream {
    BorrowedFd socket;
    std::string received;
  };
  /// Answers 101 if the client asked for an upgrade, and otherwise 200. The connection is closed
  /// when the handler returns.
  RawStream take_over(std::string_view content_type);

  [[nodiscard]] BorrowedFd socket() const;
  [[nodiscard]] bool has_begun() const { return has_begun_; }

 private:
  HttpConnection& connection_;
  Fields headers_;
  bool has_begun_ = false;
};

}  // namespace hutch::docker
