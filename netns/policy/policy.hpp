#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hutch/network.hpp"
#include "netns/policy/host_rule.hpp"
#include "netns/policy/http_url.hpp"

// What a sandbox may reach, and the decisions that follow from it.
namespace hutch::netns {

struct Proxy {
  HttpUrl url;
  /// If it is empty, all hosts go through the proxy.
  HostRules hosts;
  /// More authorities to trust, in PEM.
  std::string authorities;
  /// Each of these two is VAULT/SECRET, or empty.
  std::string basic_auth;
  std::string client_certificate;

  /// An entry without a port covers every port, so that none goes around the proxy.
  [[nodiscard]] bool carries(const Target& target) const;
  [[nodiscard]] bool carries_host(std::string_view host) const;
  bool operator==(const Proxy&) const = default;
};

struct Policy {
  /// Allows every address that is not reserved.
  bool unrestricted = false;
  HostRules allowed_hosts;
  /// The image names these, so unlike the user's entries they never open the host's own addresses.
  HostRules package_hosts;
  std::vector<std::uint16_t> local_ports;
  std::optional<Proxy> proxy;
  std::vector<std::string> vaults;
  /// The subnets of the shared networks whose members' names resolve.
  std::vector<std::string> subnets;
  /// These IPv4 addresses are asked in place of the host's resolver.
  std::vector<std::string> name_servers;
  /// The sandbox has a name server that only it can reach, and asks that if the gateway fails.
  bool has_inner_name_server = false;

  bool operator==(const Policy&) const = default;
};

struct Verdict {
  bool allowed = false;
  std::string rule;
  /// The connection must not be used for any other site at the same address.
  bool binds_name = false;
};

inline constexpr std::string_view no_such_rule = "not in allowed_hosts";
inline constexpr const char* revoked_rule = "cut by a change of policy";

/// Returns the rule that lets the sandbox look `name` up, if one does.
std::optional<std::string> find_lookup_rule(const Policy& policy, const std::string& name);
Verdict evaluate(const Policy& policy, const Target& target);

/// Returns the rule that forbids the address that an allowed target resolved to, if one does.
/// `is_own` says whether the address is one of the host's.
std::optional<std::string_view> find_blocking_rule(const Policy& policy, const Ip& address,
                                                   std::uint16_t port, bool is_own);

/// Throws, and changes nothing, if an entry is invalid or is not there to be revoked.
void apply(const NetworkChange& change, Policy& policy);

}  // namespace hutch::netns
