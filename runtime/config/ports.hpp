#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hutch/config.hpp"
#include "images/image.hpp"
#include "netns/ports/port.hpp"

// The ports that a sandbox exposes and publishes, and the names that are added to its /etc/hosts.
namespace hutch::sandbox {

struct Settings;

/// Parses `ports` and `extra_hosts`, and checks `exposed_ports`.
void add_ports_and_hosts(const SandboxConfig& config, Settings& settings);

/// The ports of the image and of the settings, as in "80/tcp", in order and each once.
std::vector<std::string> list_exposed_ports(const Settings& settings,
                                            const images::RunConfig& image);
/// Returns what a start binds on the host. `host_port` comes last.
std::vector<netns::Port> ports_to_publish(const Settings& settings, const images::RunConfig& image);

/// Stands for the address at which a sandbox reaches the host's ports that are open to it.
inline constexpr std::string_view host_gateway = "host-gateway";

struct ExtraHost {
  std::string name;
  /// A numeric address, or `host_gateway`.
  std::string address;

  bool operator==(const ExtraHost&) const = default;
};

/// NAME=ADDRESS or NAME:ADDRESS
ExtraHost parse_extra_host(std::string_view text);

}  // namespace hutch::sandbox
