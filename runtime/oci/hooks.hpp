#pragma once

#include "runtime/oci/config/config.hpp"
#include "runtime/oci/container.hpp"
#include "runtime/oci/log.hpp"

// Hooks run in the namespaces of whoever calls these, with the container's state as their stdin.
namespace hutch::oci {

/// Throws at the first that fails. `pid` is as for Container::state.
void run_hooks(const Config& config, HookStage stage, const Container& container, pid_t pid);

/// A failure of one of these is only a warning.
void run_poststop_hooks(const Config& config, const Container& container, const Log& log);

}  // namespace hutch::oci
