#pragma once

#include <map>
#include <string>
#include <vector>

#include "images/host/settings.hpp"
#include "netns/policy/secret.hpp"

namespace hutch::build {

/// Where a build's sandbox has its scripts, settings and caches. It is not saved in the image.
inline constexpr const char* build_directory = "/.hutch-build";

/// The settings that make a build step download as the host would. The step can read them, but they
/// are not saved in the image.
struct DownloadSettings {
  std::map<std::string, std::string> variables;
  /// The keys are paths in the sandbox.
  std::map<std::string, std::string> files;
  /// Mirrors and proxies on the host's loopback.
  std::vector<int> local_ports;
  /// Mirrors that are directories, as for `--mount`.
  std::vector<std::string> mounts;

  /// Only the gateway gets these two: the credentials to add to requests, and the CAs to trust.
  netns::Secrets logins;
  std::string authorities;
};

/// On the host's network there is no gateway, so URLs keep their hosts and their passwords.
DownloadSettings plan_downloads(const images::HostSettings& host, bool on_host_network);
/// As `plan_downloads`, for variables such as `http_proxy` alone. With `has_vaults`, the gateway
/// learns of every proxy, since it must find the requests that need a secret behind them too.
DownloadSettings plan_proxies(const std::map<std::string, std::string>& variables,
                              bool on_host_network, bool has_vaults);

}  // namespace hutch::build
