#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/config.hpp"
#include "netns/port.hpp"
#include "runtime/config/egress.hpp"
#include "runtime/config/isolation.hpp"
#include "runtime/config/mounts.hpp"
#include "runtime/config/session.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

using Variables = std::map<std::string, std::string>;

/// A SandboxConfig once it has been checked and parsed. Empty fields leave the choice to the image.
struct Settings {
  std::string image;
  /// Stands for the packages and the setup script.
  std::string environment_fingerprint;
  std::optional<std::string> entrypoint;
  std::vector<std::string> command;
  /// The command is the library's default, whose only job is to keep the sandbox open.
  bool has_default_command = false;
  Variables environment;
  std::string user;
  std::string working_dir;
  std::string hostname;
  bool terminal = false;
  bool open_stdin = false;

  spec::Limits limits;
  Isolation isolation;

  std::vector<spec::Mount> mounts;
  std::vector<DeviceGrant> devices;
  std::uint64_t shm_size = 0;
  bool read_only = false;

  /// Nothing if none was chosen or implied, except by `host_port`.
  std::optional<NetworkMode> network;
  std::vector<netns::Port> ports;
  std::optional<netns::Port> host_port;
  EgressSettings egress;

  SessionSettings session;

  Variables labels;
  bool auto_remove = false;
  bool remove_on_exit = false;

  [[nodiscard]] NetworkMode network_mode() const;
  /// `host_port` comes last.
  [[nodiscard]] std::vector<netns::Port> all_ports() const;
};

Settings make_settings(const SandboxConfig& config, std::optional<int> host_port = {});

/// The first config field about image, limits or policy in which a sandbox is not as `wanted`.
std::optional<std::string_view> find_difference(const Settings& existing, const Settings& wanted);
/// Without the variables, labels and command, which may be large and are never compared.
Settings compared_part(Settings settings);

/// Throws unless a sandbox can keep it: UTF-8 without NUL.
void check_text(std::string_view text);
void check_variables(const Variables& variables);
void check_session_id(std::string_view id);

}  // namespace hutch::sandbox
