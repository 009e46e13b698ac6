#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/docker/container_config.hpp"

// Docker's API has no field for what only Hutch can do, so a container asks for that by a label.
namespace hutch::docker {
namespace {

/// Commas and white space both separate, so that a YAML file can have an entry on each line.
std::vector<std::string> split_label(std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return letter == ' ' || letter == '\t' || letter == '\n'; }, ',');
  const std::vector<std::string_view> parts = split(text, ',');
  std::vector<std::string> entries(parts.begin(), parts.end());
  std::erase(entries, "");
  return entries;
}

void allow_local_ports(const std::string& value, SandboxConfig& config) {
  for (const std::string& entry : split_label(value)) {
    const auto port = parse_integer<std::uint16_t>(entry);
    if (!port) {
      fail(ErrorCode::invalid_argument, "{} is not a port", quote(entry));
    }
    config.allowed_local_ports.push_back(*port);
  }
}

void allow_package_managers(const std::string& value, SandboxConfig& config) {
  if (value != "true" && value != "false") {
    fail(ErrorCode::invalid_argument, "it must be true or false");
  }
  config.allow_package_managers = value == "true";
}

void limit_disk(const std::string& value, SandboxConfig& config) {
  if (std::exchange(config.disk_limit, value)) {
    fail(ErrorCode::invalid_argument, "StorageOpt has a size too");
  }
}

struct SettingLabel {
  std::string_view name;
  void (*apply)(const std::string& value, SandboxConfig& config);
  /// The label puts the container under an allow-list, whatever its value.
  bool limits_network = false;
};

constexpr std::array setting_labels = {
    SettingLabel{"hutch.allow-host",
                 [](const std::string& value, SandboxConfig& config) {
                   config.allowed_hosts = split_label(value);
                 },
                 true},
    SettingLabel{"hutch.allow-package-managers", allow_package_managers, true},
    SettingLabel{"hutch.allow-local-port", allow_local_ports},
    SettingLabel{"hutch.vault", [](const std::string& value,
                                   SandboxConfig& config) { config.vaults = split_label(value); }},
    SettingLabel{"hutch.ttl",
                 [](const std::string& value, SandboxConfig& config) { config.ttl = value; }},
    SettingLabel{"hutch.idle-timeout", [](const std::string& value,
                                          SandboxConfig& config) { config.idle_timeout = value; }},
    SettingLabel{"hutch.idle-action", [](const std::string& value,
                                         SandboxConfig& config) { config.idle_action = value; }},
    SettingLabel{"hutch.disk-limit", limit_disk}};

[[noreturn]] void refuse_label(const std::string& name) {
  std::vector<std::string> known;
  known.reserve(setting_labels.size());
  for (const SettingLabel& label : setting_labels) {
    known.emplace_back(label.name);
  }
  fail(ErrorCode::invalid_argument, "the label {} is none of Hutch's, which are {}", quote(name),
       join(known, ", "));
}

}  // namespace

bool apply_labels(SandboxConfig& config) {
  bool is_limited = false;
  for (const auto& label : config.labels) {
    const auto* known = std::ranges::find(setting_labels, label.first, &SettingLabel::name);
    if (known != setting_labels.end()) {
      in_context("the label " + label.first, [&] { known->apply(label.second, config); });
      is_limited = is_limited || known->limits_network;
    } else if (to_lower(trim(label.first)).starts_with("hutch.")) {
      // A typing mistake must not leave a container without the protection that was meant.
      refuse_label(label.first);
    }
  }
  return is_limited;
}

}  // namespace hutch::docker
