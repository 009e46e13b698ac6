#pragma once

#include <string>
#include <string_view>

#include "netns/policy/host_rule.hpp"

namespace hutch::netns {

/// A URL that a policy may hold, or that a request through the gateway may name.
struct HttpUrl {
  bool tls = false;
  Target target;
  /// It starts with a slash, and includes any query.
  std::string path = "/";

  /// Takes http[s]://HOST[:PORT][/PATH]. An error never repeats a password.
  static HttpUrl parse(std::string_view text);

  /// Returns true if `request` is for this path or one below it, however a server may normalise it.
  [[nodiscard]] bool covers(const HttpUrl& request) const;
  [[nodiscard]] std::string text() const;
  bool operator==(const HttpUrl&) const = default;
};

}  // namespace hutch::netns
