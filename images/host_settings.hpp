#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "images/host_apt.hpp"

namespace hutch::images {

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

  /// The URLs that the package managers fetch from. They may hold passwords.
  [[nodiscard]] std::vector<std::string> mirrors() const;
};

bool names_a_proxy(std::string_view variable);
/// The parts of a variable's value, each of which may be a URL. One byte separates two of them.
std::vector<std::string_view> items_of(std::string_view variable, std::string_view value);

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

}  // namespace hutch::images
