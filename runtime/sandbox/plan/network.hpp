#pragma once

#include "runtime/sandbox/state/record.hpp"

// What follows from a sandbox's record for its network.
namespace hutch::sandbox {

class Store;

inline constexpr const char* network_log_name = "net-log";
/// In the sandbox's directory, and where the sandbox finds it.
inline constexpr const char* trust_bundle_file = "ca-bundle.pem";
inline constexpr const char* trust_bundle_path = "/dev/hutch-ca-bundle.pem";

/// Whether it has a way out that Hutch controls.
bool has_uplink(const Settings& settings);
/// Whether it must trust authorities that its image knows nothing of.
bool has_trust_bundle(const Settings& settings);

/// With the mode, and the image's package indexes.
netns::Policy policy_of(const Record& record);

/// Checks the policy against the image and the vaults as they are now. Notes the placeholders and
/// the host's mirrors.
void resolve_policy(const Store& store, Record& record);
/// The placeholders, and what makes common clients trust the bundle.
Variables network_variables(const Record& record);

}  // namespace hutch::sandbox
