#pragma once

#include "runtime/spec/spec.hpp"

// AppArmor profiles and SELinux labels. These calls need the host's /proc.
namespace hutch::security {

bool has_apparmor();
bool has_selinux();

/// They take effect at the next exec, of this process or of a child.
void request_labels(const spec::Labels& labels);
/// Labels the keyrings that this process creates from now on.
void label_new_keys(const spec::Labels& labels);

}  // namespace hutch::security
