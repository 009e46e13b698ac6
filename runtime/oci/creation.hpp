#pragma once

#include "runtime/oci/container.hpp"
#include "runtime/oci/process.hpp"
#include "runtime/oci/verbs.hpp"

namespace hutch::oci {

/// A container that is set up and locked, and whose process waits to be told to go.
struct Creation {
  Config config;
  Container container;
  Process process;
};

enum class RunMode {
  /// After its first Go, the process waits at the start socket for `start`.
  start_later,
  detach,
  foreground,
};

/// Leaves nothing behind if it fails.
Creation create_container(const Call& call, RunMode mode);

/// Kills what is left of a locked container, deletes it, and runs its poststop hooks.
void destroy_container(Container& container, const Config& config, const Log& log);

/// Runs `work`, and destroys the container if that throws.
void destroy_on_failure(Container& container, const Config& config, const Log& log,
                        const std::function<void()>& work);

/// Returns when the first process has ended. Does nothing if there is none yet.
void kill_first_process(const Container& container);

}  // namespace hutch::oci
