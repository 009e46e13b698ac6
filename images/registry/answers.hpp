#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// These parse what registries and token services answer with.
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

/// Returns the token in a token service's answer. It is safe to put in a header.
std::string parse_token(std::string_view body);

/// Returns how many bytes of an upload a Range header such as "0-1023" confirms. That is 0 for a
/// malformed one, and for "0-0", which registries also send for an empty upload.
std::uint64_t parse_upload_range(std::string_view header);

/// Returns the message in an error response, safe to print, or an empty string for an unknown form.
std::string parse_error_message(std::string_view body);

}  // namespace hutch::images
