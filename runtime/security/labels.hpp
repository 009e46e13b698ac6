#pragma once

#include <string>

#include "runtime/spec/spec.hpp"

// AppArmor profiles and SELinux labels. The host's /proc must be in reach.
namespace hutch::security {

bool has_apparmor();
bool has_selinux();

/// They take effect at the next exec, of this process or of a child.
void request_labels(const spec::Labels& labels);
/// For the keyrings that this process creates from now on.
void label_new_keys(const spec::Labels& labels);

}  // namespace hutch::security
