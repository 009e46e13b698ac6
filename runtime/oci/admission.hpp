#pragma once

#include "runtime/container/namespaces.hpp"
#include "runtime/oci/config/config.hpp"

// Whether this host and this caller can do what a config asks for.
namespace hutch::oci {

/// Throws for what cannot be applied, or would change the host. Returns the namespaces to enter.
container::EarlyNamespaces admit(Config& config);

/// Does the checks that concern a process. Capabilities that cannot be granted are dropped with a
/// warning, as the specification asks.
void admit_process(Config& config);

/// The CLONE_NEW flags of the namespaces that a process does not share with us.
int foreign_namespaces(pid_t pid);

}  // namespace hutch::oci
