#pragma once

#include "runtime/sandbox/state/directory.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// Programs look for this file to tell that they are in a container.
inline constexpr const char* container_marker = "/.dockerenv";
/// Creates it in the writable layer, which must not be mounted.
void create_container_marker(const Directory& directory);

/// A sandbox that shares a pid namespace has no init, since there is a process 1 already.
bool has_init(const Settings& settings);

/// Whether no mount of the user's takes the place of /dev/shm.
bool has_standard_shm(const Record& record);

/// Fits a spec that is otherwise complete to the namespaces that the sandbox shares, and adds its
/// sysctls and its init. The paths of joined namespaces are left to a NamespaceLease.
void plan_namespaces(const Record& record, spec::Spec& spec);

}  // namespace hutch::sandbox
