#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "images/registry/answers.hpp"
#include "images/registry/credentials.hpp"
#include "images/registry/endpoint.hpp"
#include "images/registry/http.hpp"

namespace hutch::images {

/// Keeps the Basic or Bearer Authorization header for one endpoint. It is thread-safe.
class Authorizer {
 public:
  /// The worker is asked for the credentials when the registry first asks for them. A token
  /// also covers reading the repository `source`, unless that is empty.
  explicit Authorizer(const Endpoint& endpoint, std::string source = {})
      : endpoint_(endpoint), source_(std::move(source)) {}

  /// Returns an empty string until the registry has asked for authentication.
  [[nodiscard]] std::string current() const;

  /// Handles a 401 for the header `refused`. Returns `std::nullopt` if `current` is now worth
  /// trying, or else the response to report.
  std::optional<HttpResponse> renew(Http& http, const std::string& refused, HttpResponse refusal);

  /// Returns advice for the user, for when authentication has failed.
  [[nodiscard]] std::string advice() const;

 private:
  std::optional<HttpResponse> fetch_token(Http& http, const Challenge& challenge);
  [[nodiscard]] std::vector<std::string> scopes() const;

  const Endpoint& endpoint_;
  std::string source_;
  mutable std::mutex mutex_;
  bool looked_up_ = false;
  CredentialSearch credentials_;
  std::string header_;
};

}  // namespace hutch::images
