#pragma once

#include "runtime/sandbox/state/record.hpp"

// Derives a sandbox's network policy and variables from its record.
namespace hutch::sandbox {

class Store;

/// The CA bundle's name in the sandbox's directory, and its path inside the sandbox.
inline constexpr const char* trust_bundle_file = "ca-bundle.pem";
inline constexpr const char* trust_bundle_path = "/dev/hutch-ca-bundle.pem";

/// Whether the sandbox is on a shared network.
bool is_network_member(const Settings& settings);
/// False if the sandbox shares the host's network, or another sandbox's.
bool has_own_network(const Settings& settings);
/// Whether the sandbox has outbound networking that Hutch controls.
bool has_uplink(const Settings& settings);
/// Whether the sandbox must trust certificate authorities that are not in its image. That is
/// settled at the start, so it holds also while the sandbox has no network.
bool has_trust_bundle(const Settings& settings);
/// Whether a start needs the gateway's program, for an uplink or for its authority.
bool needs_gateway(const Settings& settings);

/// Returns the configured policy, with the network mode and the image's package indexes added.
netns::Policy policy_of(const Record& record);

/// Returns the content of the sandbox's /etc/resolv.conf.
std::string resolver_config(const Record& record);

/// If package managers are allowed, checks that they have hosts, and saves the host's mirrors in
/// `record`.
void resolve_package_hosts(Record& record);
/// Checks the policy against the image, the vaults and the shared networks as they are now. Saves
/// the networks' ids, the secrets' placeholders and the host's mirrors in `record`.
void resolve_policy(const Store& store, Record& record);
/// Returns the placeholders, and the variables that make common clients trust the CA bundle.
Variables network_variables(const Record& record);

}  // namespace hutch::sandbox
