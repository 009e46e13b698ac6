#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/config.hpp"
#include "runtime/config/egress.hpp"

// The networks that a config names, and its settings for DNS.
namespace hutch::sandbox {

/// A sandbox's place on a shared network, whether or not it is running.
struct Attachment {
  /// As the user gave it, until the network has been looked up. Then it is the network's name.
  std::string network;
  std::vector<std::string> aliases{};
  /// It is empty if any address will do.
  std::string address{};
  /// A fork has the hostname of its source, and must not get that one's traffic.
  bool answers_to_hostname = true;

  // These describe the network as of the last start, or the connection if that came later.
  std::string id{};
  bool internal = false;
  std::string subnet{};

  bool operator==(const Attachment&) const = default;
};

struct ResolverSettings {
  std::vector<std::string> servers;
  std::vector<std::string> search;
  std::vector<std::string> options;

  bool operator==(const ResolverSettings&) const = default;
};

struct NetworkSettings {
  std::vector<Attachment> attachments;
  /// The sandbox whose network this one shares, as the user gave it.
  std::string container;
  /// Networks were named, connected or disconnected, so no other setting implies a mode.
  bool is_explicit = false;
  ResolverSettings resolver;

  /// Whether one of the networks gives its members outbound access.
  [[nodiscard]] bool leads_out() const;
  bool operator==(const NetworkSettings&) const = default;
};

/// Connects a sandbox to a network, or disconnects it. A built-in network has no id.
struct MembershipChange {
  Attachment attachment;
  bool connects = false;
};

/// Returns the mode that `name` stands for, if it is not free for a shared network.
std::optional<NetworkMode> mode_named(std::string_view name);

/// Returns the mode among the config's networks, if there is one.
std::optional<NetworkMode> find_named_mode(const SandboxConfig& config);
NetworkSettings choose_networks(const SandboxConfig& config);
/// Throws unless the aliases are host names and the address is IPv4.
void check_attachment(const Attachment& attachment);

/// Whether a sandbox that `has` these attachments will do for a request.
bool has_same_networks(const std::vector<Attachment>& has, const std::vector<Attachment>& asked);
/// A fork joins the networks of its source, but takes none of that one's names and addresses.
void prepare_for_fork(NetworkSettings& settings);

}  // namespace hutch::sandbox
