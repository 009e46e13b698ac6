#pragma once

#include <string>

#include "netns/policy/secret.hpp"

namespace hutch::build {

/// Takes the credentials out of the URLs that a build step sees, so that its gateway can add them
/// to requests instead.
class Logins {
 public:
  /// Each returns `place` without its credentials. Text that is not a URL is returned unchanged.
  std::string take_from_mirror(const std::string& place);
  std::string take_from_proxy(const std::string& place);

  [[nodiscard]] bool has_any_for_a_mirror() const;
  /// The result is empty if no URL had credentials.
  [[nodiscard]] netns::Secrets secrets() const;
  [[nodiscard]] const netns::Secrets& all() const { return secrets_; }

 private:
  netns::Secrets secrets_;
};

}  // namespace hutch::build
