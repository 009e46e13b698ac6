#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hutch {

/// A port of the host that leads to one of a sandbox.
struct PublishedPort {
  /// Numeric, IPv4 or IPv6.
  std::string address;
  int host = 0;
  int guest = 0;
  bool udp = false;
};

/// Where on the host `Sandbox::publish` puts a port.
struct PublishOptions {
  /// Numeric, IPv4 or IPv6. With "0.0.0.0", other machines can connect too.
  std::string address = "127.0.0.1";
  /// 0 picks a free one.
  int host_port = 0;
  bool udp = false;
};

/// A sandbox's place on a network.
struct NetworkEndpoint {
  std::string network;
  std::string network_id;
  std::string sandbox_id;
  std::string sandbox_name;
  /// These five are empty or 0 unless the sandbox is running, and has an address there.
  std::string endpoint_id{};
  std::string address{};
  int prefix_length = 0;
  std::string gateway{};
  std::string mac_address{};
  std::vector<std::string> aliases{};
  /// All the names by which the other members find it.
  std::vector<std::string> dns_names{};
  /// Empty unless a fixed address was asked for.
  std::string requested_address{};
};

/// A connection that a sandbox made or was refused, or a name that it looked up.
struct NetworkEvent {
  /// RFC 3339.
  std::string time{};
  /// "tcp", "udp", "dns", "icmp", or the number of another protocol. Empty for an event about the
  /// network itself, which has an `error`.
  std::string protocol{};
  /// The name that the sandbox asked for, or else the address.
  std::string host{};
  int port = 0;
  bool allowed = false;
  /// What decided: an entry of the policy, or the reason for a refusal.
  std::string rule{};
  /// Why a connection that was allowed failed all the same.
  std::string error{};

  bool operator==(const NetworkEvent&) const = default;
};

/// A change to what a sandbox may reach.
struct NetworkChange {
  std::vector<std::string> allow_hosts{};
  /// Entries to take off the list. Connections that only they allowed are cut.
  std::vector<std::string> revoke_hosts{};
  std::vector<int> allow_local_ports{};
  std::vector<int> revoke_local_ports{};
  /// "none", "limited" or "unrestricted". Another mode than the sandbox has begins with no allowed
  /// hosts and no package managers, and then the other fields apply. Local ports stay open.
  std::optional<std::string> mode{};
  std::optional<bool> allow_package_managers{};

  bool operator==(const NetworkChange&) const = default;
};

}  // namespace hutch
