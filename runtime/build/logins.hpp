#pragma once

#include <string>

#include "netns/policy/secret.hpp"

namespace hutch::sandbox {

/// Takes the credentials out of the URLs that a build is lent, for its gateway to add to requests.
class Logins {
 public:
  /// Each returns `place` without them. What is no URL stays as it is.
  std::string take_from_mirror(const std::string& place);
  std::string take_from_proxy(const std::string& place);

  [[nodiscard]] bool has_any_for_a_mirror() const;
  /// Empty if no URL had credentials.
  [[nodiscard]] netns::Secrets secrets() const;

 private:
  netns::Secrets secrets_;
};

}  // namespace hutch::sandbox
