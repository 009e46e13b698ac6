#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "netns/ip.hpp"

namespace hutch::netns {

/// Where a connection is meant to go.
struct Target {
  /// A name in lower case, or an address as `Ip::text` gives it.
  std::string host;
  std::uint16_t port = 0;

  [[nodiscard]] std::optional<Ip> address() const { return Ip::try_parse(host); }
  [[nodiscard]] std::string text() const { return join_host_and_port(host, port); }
  bool operator==(const Target&) const = default;
};

/// Parses HOST[:PORT], as in a URL or a Host header.
Target parse_target(std::string_view text, std::uint16_t default_port);
/// Returns the name in lower case, without a final dot. Throws unless it is a valid host name.
std::string normal_name(std::string_view text);

/// An entry of `allowed_hosts`.
class HostRule {
 public:
  HostRule() = default;
  /// Takes NAME, *.NAME, ADDRESS or ADDRESS/BITS, then optionally :PORT.
  static HostRule parse(std::string_view text);

  /// Ignores the rule's port.
  [[nodiscard]] bool covers_host(std::string_view host) const;
  /// Without a port of its own, a name covers 80 and 443, and an address covers all.
  [[nodiscard]] bool covers(const Target& target) const;

  [[nodiscard]] bool is_one_host() const;
  [[nodiscard]] const std::optional<IpRange>& range() const { return range_; }
  [[nodiscard]] bool has_port() const { return port_.has_value(); }
  [[nodiscard]] std::string text() const;
  bool operator==(const HostRule&) const = default;

 private:
  std::string name_;
  bool wildcard_ = false;
  std::optional<IpRange> range_;
  std::optional<std::uint16_t> port_;
};

using HostRules = std::vector<HostRule>;

/// An error gives the position of the entry at fault.
HostRules parse_host_rules(const std::vector<std::string>& entries);
std::vector<std::string> texts_of(const HostRules& rules);
bool any_covers_host(const HostRules& rules, std::string_view host);

}  // namespace hutch::netns
