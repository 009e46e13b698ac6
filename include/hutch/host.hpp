#pragma once

#include <filesystem>
#include <string>

#include "hutch/export.hpp"
#include "hutch/result.hpp"

// In each call, an empty `root` means `$HUTCH_ROOT`, or else the user's default store.
namespace hutch {

struct HostReport {
  bool can_run_sandboxes = false;
  /// What `hutch doctor` prints, without and with --json.
  std::string text;
  std::string json;
};

/// Tries each feature as the calling user. The store need not exist.
HUTCH_EXPORT Result<HostReport> examine_host(const std::filesystem::path& root = {});

struct StoreLocation {
  std::string path;
  bool exists = false;
};

/// Creates nothing. A directory that holds other files than a store's is an error.
HUTCH_EXPORT Result<StoreLocation> locate_store(const std::filesystem::path& root = {});

/// Kills a store's sandboxes, and deletes the store with all that is in it.
HUTCH_EXPORT Result<void> reset_store(const std::filesystem::path& root = {});

}  // namespace hutch
