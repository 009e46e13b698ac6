#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace hutch::images {

/// A way to authenticate that a server offers. The scheme and the names are in lower case.
struct Challenge {
  std::string scheme;
  std::map<std::string, std::string> parameters;

  /// Returns an empty string if there is none.
  [[nodiscard]] std::string parameter(const std::string& name) const;
};

/// Parses a WWW-Authenticate header (RFC 9110, section 11.6.1), and skips what is malformed.
std::vector<Challenge> parse_challenges(std::string_view header);

}  // namespace hutch::images
