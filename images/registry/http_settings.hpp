#pragma once

#include <string>

#include "base/url.hpp"
#include "images/registry/endpoint.hpp"

namespace hutch::images {

/// All that libcurl would take from the host's files and variables, read while we still can.
struct HttpSettings {
  /// The system's and the endpoint's, in PEM.
  std::string authorities;
  /// URLs. Each is empty if there is none.
  std::string http_proxy;
  std::string https_proxy;
  std::string no_proxy;

  /// This starts libcurl too, which reads the TLS library's configuration.
  static HttpSettings read(const Endpoint& endpoint);

  /// Empty if `url` is to be reached directly.
  [[nodiscard]] std::string proxy_for(const Url& url) const;
};

}  // namespace hutch::images
