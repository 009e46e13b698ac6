#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "images/host_apt.hpp"

namespace hutch::sandbox {

/// The host's mirrors, proxies and certificate authorities, in the host's terms. What the host
/// leaves at a tool's default is not here, so that the image's own setting holds.
struct HostSettings {
  using Values = std::map<std::string, std::string>;

  /// For tools that take their settings from the environment.
  Values variables;
  images::AptMirrors apt_mirrors;
  /// By the key of apt.conf.
  Values apt_proxies;
  /// URLs by their key in .npmrc: @SCOPE:registry.
  Values npm_scopes;
  /// The [source.NAME] tables of cargo's config.toml.
  std::map<std::string, Values> cargo_sources;
  std::vector<std::string> nuget_sources;
  /// In PEM.
  std::string certificates;
};

/// What the settings are found in. Each function gives an empty string for what is not there.
struct HostFiles {
  std::function<std::string(const std::string& name)> variable;
  std::function<std::string(const std::string& path)> file;
  /// Lines of apt.conf.
  std::string apt_transport;
};

/// All but apt's mirrors.
HostSettings find_host_settings(const HostFiles& host);

/// Of this process. `debian_mirror` replaces the host's, unless it is empty.
HostSettings read_host_settings(const std::string& debian_mirror);

}  // namespace hutch::sandbox
