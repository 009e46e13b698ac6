#pragma once

#include <string_view>

namespace hutch::images {

/// A URL, cut around its host. `port` is empty if it has none.
struct UrlParts {
  std::string_view scheme;
  /// With its '@'.
  std::string_view credentials;
  std::string_view host;
  std::string_view port;
  std::string_view path;

  /// The scheme's own, unless the URL names one.
  [[nodiscard]] std::string_view effective_port() const;
  [[nodiscard]] bool has_numeric_host() const;
  [[nodiscard]] bool is_loopback() const;
};
/// All is empty unless `url` has "://".
UrlParts split_url(std::string_view url);

}  // namespace hutch::images
