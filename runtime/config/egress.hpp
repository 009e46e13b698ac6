#pragma once

#include <optional>
#include <string_view>

#include "hutch/config.hpp"
#include "netns/policy/policy.hpp"

namespace hutch::sandbox {

struct Settings;

enum class NetworkMode { none, unrestricted, limited, host, container };
std::string_view name_of(NetworkMode mode);

/// The settings for a sandbox's outbound traffic, apart from the network mode.
struct EgressSettings {
  /// This holds only the package hosts that the user added, and does not hold the mode.
  netns::Policy policy;
  bool allow_package_managers = false;
  /// Forces the gateway. With NAT, a name that resolves to the host's loopback would be
  /// unreachable.
  bool gateway_only = false;
};

/// Returns `std::nullopt` if no mode was chosen or implied.
std::optional<NetworkMode> choose_network(const SandboxConfig& config);
EgressSettings choose_egress(const SandboxConfig& config, NetworkMode mode);

/// Throws, and changes nothing, unless the sandbox can enforce the result.
void change_egress(const NetworkChange& change, Settings& settings);

}  // namespace hutch::sandbox
