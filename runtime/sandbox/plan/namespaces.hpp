#pragma once

#include "runtime/sandbox/state/directory.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// Programs look for this file to tell that they are in a container.
inline constexpr const char* container_marker = "/.dockerenv";
/// Creates it in the writable layer, which must not be mounted.
void create_container_marker(const Directory& directory);

/// The init is process 1 of a namespace that is the sandbox's own, so no other sandbox has one.
bool has_init(const Settings& settings);

/// Fits a spec that is otherwise complete to the namespaces that the sandbox shares, and adds its
/// sysctls and its init. The paths of joined namespaces are left to a NamespaceLease.
void plan_namespaces(const Record& record, spec::Spec& spec);

}  // namespace hutch::sandbox
