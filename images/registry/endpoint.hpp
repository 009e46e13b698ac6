#pragma once

#include <string>
#include <vector>

#include "hutch/images.hpp"
#include "images/reference.hpp"

namespace hutch::images {

/// A registry, a mirror or the server of a URL, with the settings for reaching it.
struct Endpoint {
  enum class Scheme {
    https,
    /// HTTP only if the server does not speak TLS at all.
    https_or_http,
    http,
  };
  enum class Purpose { pull, push, download };

  /// HOST[:PORT] as image names have it. Credentials and certificates are filed under this.
  std::string registry;
  /// It is empty for a login or a download.
  std::string repository;
  Scheme scheme = Scheme::https;
  /// The user allowed plain HTTP beyond loopback.
  bool plain_http = false;
  /// Certificates in PEM to trust, besides the system's.
  std::string authorities;
  Purpose purpose = Purpose::pull;

  /// Returns the host that serves the registry's API.
  [[nodiscard]] std::string host() const;
};

Endpoint make_endpoint(const std::string& registry, const std::string& repository,
                       const RegistryOptions& options);

/// Returns the mirrors to try, in order, and then the image's own registry.
std::vector<Endpoint> endpoints_for(const Reference& reference, const PullOptions& options);

}  // namespace hutch::images
