#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/url.hpp"
#include "hutch/error.hpp"
#include "images/stream/source.hpp"

// One HTTP request and its response, through libcurl.
namespace hutch::images {

/// Gets the body of a success in pieces, each with its offset in the whole resource.
using BodySink = std::function<void(std::uint64_t, std::string_view)>;

/// Empties `body`, and makes a sink that fills it. `what` is a literal that names it in errors.
BodySink collect_in(std::string& body, std::size_t limit, const char* what);

/// Resolves `reference` against `base`, which may be empty. Throws unless the result is an HTTP or
/// HTTPS URL with no user or password, in which libcurl sees the same server as we do.
Url resolve_url(const std::string& reference, const std::string& base = {});

/// A part of a file to send.
struct HttpBody {
  BorrowedFd file;
  Extent part;
  /// Gets the offset in the file that the transfer has reached. It may be empty.
  std::function<void(std::uint64_t)> on_sent;
};

struct HttpRequest {
  enum class Method { get, head, post, patch, put, remove };

  /// It must come from `resolve_url`.
  Url url;
  /// "Name: value"
  std::vector<std::string> headers;
  /// It is sent only to the origin of `url`, even after a redirect.
  std::string authorization;
  /// Makes it a POST, which follows no redirect.
  std::optional<std::string> form;
  /// It may be empty.
  BodySink on_body;
  Method method = Method::get;
  /// For POST, PATCH and PUT.
  HttpBody body;

  [[nodiscard]] bool only_reads() const { return method == Method::get || method == Method::head; }
};

struct HttpResponse {
  long status = 0;
  /// What answered, after any redirects.
  Url url;
  /// A redirect led to another origin, which got no credentials.
  bool from_other_origin = false;
  /// The WWW-Authenticate headers, joined by commas.
  std::string challenges;
  std::chrono::seconds retry_after{};
  /// The headers Location, Range and Docker-Content-Digest, as they came.
  std::string location;
  std::string range;
  std::string digest;
  /// From Last-Modified, in seconds since 1970.
  std::optional<std::int64_t> modified;
  /// The start of an error response's body.
  std::string error_body;

  [[nodiscard]] bool succeeded() const { return status >= 200 && status < 300; }
  /// Throws unless `location` is a URL that may be followed.
  [[nodiscard]] Url next_url() const { return resolve_url(location, url.text()); }
};

/// Is thrown if no complete response arrived.
class TransferError : public Error {
 public:
  enum class Kind { unreachable, not_tls, interrupted, permanent };

  TransferError(Kind kind, std::string message)
      : Error(ErrorCode::failed, std::move(message)), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// Returns the error for a server whose name does not resolve, or that takes no connection.
TransferError unreachable_error(const Url& url, std::string_view detail);

/// How to reach a server.
struct HttpRoute {
  /// A URL, or empty if there is none.
  std::string proxy;
  /// The addresses that libcurl lacks, as entries for CURLOPT_RESOLVE.
  std::vector<std::string> addresses;
};

/// Keeps connections open between requests. It follows no redirect.
class CurlHandle {
 public:
  /// `authorities` are all that it trusts, in PEM. They must outlive it.
  explicit CurlHandle(const std::string& authorities);

  /// Throws TransferError, or whatever `on_body` does.
  HttpResponse perform(const HttpRequest& request, const HttpRoute& route);

 private:
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace hutch::images
