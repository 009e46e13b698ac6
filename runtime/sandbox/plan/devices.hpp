#pragma once

#include "runtime/config/settings.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// Fills in the nodes of /dev and the allow-list, from the host's devices as they are now.
void add_devices(const Settings& settings, spec::Spec& spec);

}  // namespace hutch::sandbox
