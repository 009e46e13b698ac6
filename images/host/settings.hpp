#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "images/host/apt.hpp"

namespace hutch::images {

/// The host's mirrors, proxies and certificate authorities, with the host's own addresses and
/// paths. A setting that the host leaves at its default is omitted, so that the image's own
/// applies.
struct HostSettings {
  using Values = std::map<std::string, std::string>;

  /// These are for tools that take their settings from the environment.
  Values variables;
  images::AptMirrors apt_mirrors;
  /// The keys are those of apt.conf.
  Values apt_proxies;
  /// URLs, with the keys of .npmrc: @SCOPE:registry.
  Values npm_scopes;
  /// The [source.NAME] tables of cargo's config.toml.
  std::map<std::string, Values> cargo_sources;
  std::vector<std::string> nuget_sources;
  /// The trusted authorities, in PEM.
  std::string certificates;

  /// Returns the URLs that the package managers fetch from. They may hold passwords.
  [[nodiscard]] std::vector<std::string> mirrors() const;
};

bool names_a_proxy(std::string_view variable);
/// Splits a variable's value into items, each of which may be a URL. Separators are one byte long.
std::vector<std::string_view> items_of(std::string_view variable, std::string_view value);

/// Where the settings are read from. Each function returns an empty string for what is missing.
struct HostFiles {
  std::function<std::string(const std::string& name)> variable;
  std::function<std::string(const std::string& path)> file;
  /// Lines of apt.conf.
  std::string apt_transport;
};

/// Finds everything but apt's mirrors.
HostSettings find_host_settings(const HostFiles& host);

/// Reads the real variables and files. Unless `debian_mirror` is empty, it replaces the host's.
HostSettings read_host_settings(const std::string& debian_mirror);

}  // namespace hutch::images
