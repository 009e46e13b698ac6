#pragma once

#include <optional>
#include <string_view>

#include "hutch/config.hpp"
#include "netns/policy/policy.hpp"

namespace hutch::sandbox {

enum class NetworkMode { none, unrestricted, limited, host };
std::string_view name_of(NetworkMode mode);

/// What a config says about a sandbox's way out, beyond the mode.
struct EgressSettings {
  /// Of the package hosts it has only those that the user added, and the mode is not in it.
  netns::Policy policy;
  bool allow_package_managers = false;
  /// Never the host's NAT, where a name that the host resolves to itself would lead nowhere.
  bool gateway_only = false;
};

/// Nothing if none was chosen or implied.
std::optional<NetworkMode> choose_network(const SandboxConfig& config);
EgressSettings choose_egress(const SandboxConfig& config, NetworkMode mode);

/// Throws, and changes nothing, unless a sandbox in this mode can enforce the result.
void change_egress(const NetworkChange& change, NetworkMode mode, EgressSettings& egress);

}  // namespace hutch::sandbox
