#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "hutch/config.hpp"
#include "netns/ports/port.hpp"
#include "runtime/config/egress.hpp"
#include "runtime/config/isolation.hpp"
#include "runtime/config/limits.hpp"
#include "runtime/config/mounts.hpp"
#include "runtime/config/namespaces.hpp"
#include "runtime/config/networks.hpp"
#include "runtime/config/ports.hpp"
#include "runtime/config/process.hpp"
#include "runtime/config/service.hpp"
#include "runtime/config/session.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

using Variables = std::map<std::string, std::string>;

struct NetworkChoice {
  std::optional<NetworkMode> chosen;
  NetworkMode mode;
};

/// A SandboxConfig once it has been checked and parsed. Empty fields leave the choice to the image.
struct Settings {
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a declaration's name and value.
#define HUTCH_STORED_SETTING(type, name, initial, flag, rule) \
  decltype(SandboxConfig::name) name = initial;
// NOLINTEND(bugprone-macro-parentheses)
#include "hutch/settings.def"

  std::string image;
  /// A digest of the packages and the setup script.
  std::string environment_fingerprint;
  std::vector<std::string> command;
  /// The command is the library's default, whose only job is to keep the sandbox open.
  bool has_default_command = false;
  std::string working_dir;

  spec::Limits limits;
  Isolation isolation;
  ProcessSettings process;
  NamespaceSettings namespaces;
  std::vector<spec::Mount> mounts;
  std::vector<DeviceGrant> devices;
  std::uint64_t shm_size = 0;

  /// `std::nullopt` if no mode was chosen or implied, except by `host_port`.
  std::optional<NetworkMode> network;
  std::vector<netns::Port> ports;
  std::optional<netns::Port> host_port;
  bool publish_all = false;
  std::vector<ExtraHost> extra_hosts;
  EgressSettings egress;
  NetworkSettings networking;

  SessionSettings session;
  ServiceSettings service;

  [[nodiscard]] NetworkMode network_mode() const;
  /// `host_port` comes last.
  [[nodiscard]] std::vector<netns::Port> all_ports() const;

  // The parts that hutch/settings.def compares as one.
  [[nodiscard]] NetworkChoice network_choice() const {
    return {network, networking.is_explicit ? network.value_or(NetworkMode::none) : network_mode()};
  }
  [[nodiscard]] auto cpu_limit() const {
    return std::tie(limits.cpu_period, limits.cpu_quota);
  }
  [[nodiscard]] auto security_options() const {
    return std::tie(isolation.seccomp, isolation.no_new_privileges, isolation.allows_32_bit);
  }
};

struct TimeLimitChange {
  /// It counts from now. `std::nullopt` removes the limit.
  std::optional<std::chrono::milliseconds> limit;
};

/// An edit of a sandbox's settings. All of it takes effect, or none.
struct Change {
  std::optional<LimitRequest> limits;
  std::optional<NetworkChange> network;
  std::optional<TimeLimitChange> ttl;
  std::optional<TimeLimitChange> idle_timeout;
  std::optional<RestartPolicy> restart;
};

Settings make_settings(const SandboxConfig& config, std::optional<int> host_port = {});

/// Names the first setting in which `existing` does not satisfy `wanted`.
std::optional<std::string> find_difference(const Settings& existing, const Settings& wanted);
/// Leaves out the variables, labels and command, which may be large and are never compared.
Settings compared_part(Settings settings);

void check_variables(const Variables& variables);
void check_session_id(std::string_view id);

/// Splits at blanks, and honours quotes and backslashes as a POSIX shell does. Expands nothing.
std::vector<std::string> split_shell_words(std::string_view text);

}  // namespace hutch::sandbox
