#pragma once

#include <set>
#include <string>

#include "base/channel.hpp"
#include "base/url.hpp"
#include "images/registry/endpoint.hpp"
#include "images/registry/http_settings.hpp"
#include "images/registry/http_transfer.hpp"

namespace hutch::images {

/// One thread's requests, on behalf of one endpoint. It decides where they may go, and by which
/// way.
class Http {
 public:
  /// `worker` is the session that this serves.
  Http(const Endpoint& endpoint, const HttpSettings& settings, const Channel& worker);
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;

  /// Follows redirects. Throws TransferError, or whatever `on_body` does.
  HttpResponse send(HttpRequest request);
  [[nodiscard]] const Channel& worker() const { return worker_; }

 private:
  HttpResponse send_once(const HttpRequest& request);
  void require_secure(const Url& url) const;
  /// Chooses the proxy, and has the worker resolve the names that libcurl does not know yet.
  HttpRoute route(const Url& url);

  const Endpoint& endpoint_;
  const HttpSettings& settings_;
  const Channel& worker_;
  /// Each "HOST:PORT" that libcurl has been given the addresses of.
  std::set<std::string> resolved_;
  CurlHandle curl_;
};

}  // namespace hutch::images
