#pragma once

#include <string>

#include "base/url.hpp"
#include "images/registry/endpoint.hpp"

namespace hutch::images {

/// What libcurl would take from the host's files and variables. It is read before confinement.
struct HttpSettings {
  /// The system's authorities and the endpoint's, in PEM.
  std::string authorities;
  /// Each proxy is a URL, or empty if there is none.
  std::string http_proxy;
  std::string https_proxy;
  std::string no_proxy;

  /// This starts libcurl too, which reads the TLS library's configuration.
  static HttpSettings read(const Endpoint& endpoint);

  /// Returns an empty string if `url` is to be reached directly.
  [[nodiscard]] std::string proxy_for(const Url& url) const;
};

}  // namespace hutch::images
