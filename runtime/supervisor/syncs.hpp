#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/spec/spec.hpp"

// Saves what a sandbox or a copy has written, since no client waits for the overlay's own sync.
namespace hutch::sandbox {

/// Returns the writable layer, and then the sources of the writable binds that are in the store.
/// Returns none if the layer is not to outlive a crash.
std::vector<std::string> paths_to_sync(const std::string& store, const spec::Spec& spec);

/// Syncs what has changed there since `start`, in nanoseconds since 1970. It tries every path, and
/// then throws the first error.
void sync_changes(std::span<const std::string> paths, std::int64_t start);

}  // namespace hutch::sandbox
