#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "runtime/sandbox/state/record.hpp"
#include "runtime/spec/spec.hpp"

// Saves what a sandbox or a copy has written, since no client waits for the overlay's own sync.
namespace hutch::sandbox {

/// The directories of the store that a sandbox can write to, and that are to outlive a crash.
struct SyncedPaths {
  SyncedPaths() = default;
  SyncedPaths(const std::string& store, const Record& record, const spec::Spec& spec);

  [[nodiscard]] std::set<std::string> all() const;

  /// This is empty if the overlay is volatile.
  std::string writable_layer;
  /// Its volumes, workspace and memory stores.
  std::set<std::string> mounted;
};

/// Syncs what has changed there since `start`, in nanoseconds since 1970. It tries every path, and
/// then throws the first error.
void sync_changes(const std::set<std::string>& paths, std::int64_t start);

}  // namespace hutch::sandbox
