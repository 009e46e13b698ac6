#pragma once

#include <map>
#include <string>
#include <vector>

#include "images/host_settings.hpp"
#include "netns/policy/secret.hpp"

namespace hutch::sandbox {

/// In a build's sandbox: its scripts, settings and caches. No layer holds it.
inline constexpr const char* build_directory = "/.hutch-build";

/// What a build's sandbox is lent, so that it fetches as the host would.
struct Provisions {
  std::map<std::string, std::string> variables;
  /// By their path in the sandbox.
  std::map<std::string, std::string> files;
  /// Mirrors and proxies on the host's loopback.
  std::vector<int> local_ports;
  /// Mirrors that are directories, as for `-v`.
  std::vector<std::string> mounts;

  /// These two are for the gateway alone: what it adds to requests, and whom it trusts with that.
  netns::Secrets logins;
  std::string authorities;
};

/// On the host's network, loopback needs no other name, and there is no gateway to keep a password.
Provisions plan_provisions(const images::HostSettings& host, bool on_host_network);

}  // namespace hutch::sandbox
