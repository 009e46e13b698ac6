#pragma once

#include "runtime/spec/spec.hpp"

// AppArmor profiles and SELinux labels. These calls need the host's /proc.
namespace hutch::security {

bool has_apparmor();
bool has_selinux();

/// Whether, as on Ubuntu, only a process with a profile or with the host's CAP_SYS_ADMIN has
/// capabilities in a user namespace that it creates.
bool apparmor_restricts_user_namespaces();

/// The profile in packaging/apparmor that allows them, and confines nothing.
inline constexpr const char* user_namespace_profile = "hutch-sandbox";

/// Where that restriction applies to this process, moves it and its later children to that profile.
/// Returns false if the restriction still applies.
bool try_lift_user_namespace_restriction();

/// They take effect at the next exec, of this process or of a child.
void request_labels(const spec::Labels& labels);
/// Labels the keyrings that this process creates from now on.
void label_new_keys(const spec::Labels& labels);

}  // namespace hutch::security
