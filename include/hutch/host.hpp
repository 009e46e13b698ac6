#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "hutch/export.hpp"
#include "hutch/images.hpp"
#include "hutch/prune.hpp"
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

struct HostInfo {
  /// Hutch's own.
  std::string version;
  std::string hostname;
  /// As in "Debian GNU/Linux 12 (bookworm)".
  std::string operating_system;
  /// As `uname -r` and `uname -m` print them.
  std::string kernel;
  std::string machine;
  /// As in "linux/amd64".
  std::string platform;
  /// Those that the caller may run on.
  int cpus = 0;
  std::uint64_t memory = 0;
  /// 2 if the host has cgroup v2 alone, and otherwise 1.
  int cgroup_version = 0;
  bool rootless = false;
  /// Those of "cpu", "cpuset", "memory" and "pids" that the host has. A user who is not root can
  /// set only the limits whose controllers were delegated.
  std::vector<std::string> cgroup_controllers{};
};

/// Unlike `examine_host`, this tries nothing, and returns at once.
HUTCH_EXPORT Result<HostInfo> describe_host();

/// The images, the sandboxes or the volumes of a store. Sizes are in bytes.
struct DiskUsage {
  std::size_t count = 0;
  /// The sandboxes that are running, or the images or volumes that a sandbox has.
  std::size_t active = 0;
  std::uint64_t size = 0;
  /// The part that nothing active needs.
  std::uint64_t reclaimable = 0;
};

struct StoreUsage {
  /// Each layer counts once, with the size of its uncompressed tar. Cache mounts count too.
  DiskUsage images;
  /// With their snapshots. The files that forks share count once.
  DiskUsage sandboxes;
  DiskUsage volumes;
};

/// This looks at each file of each sandbox and volume.
HUTCH_EXPORT Result<StoreUsage> measure_store(const std::filesystem::path& root = {});

struct StorePruneOptions {
  /// Removes the unused images that have a name too.
  bool all = false;
  /// Removes the unused anonymous volumes too.
  bool volumes = false;
  PruneFilter filter{};
};

struct PrunedStore {
  /// Container ids.
  std::vector<std::string> sandboxes;
  /// These two are names.
  std::vector<std::string> networks;
  std::vector<std::string> volumes;
  RemovedImages images;
  /// Of all these, in bytes.
  std::uint64_t size = 0;
};

/// Deletes the sandboxes that are not running, and then the networks, volumes and images that no
/// sandbox uses.
HUTCH_EXPORT Result<PrunedStore> prune_store(const std::filesystem::path& root = {},
                                             const StorePruneOptions& options = {});

struct StoreLocation {
  std::string path;
  bool exists = false;
};

/// Creates nothing. A directory that holds other files than a store's is an error.
HUTCH_EXPORT Result<StoreLocation> locate_store(const std::filesystem::path& root = {});

/// Kills a store's sandboxes, and deletes the store with all that is in it.
HUTCH_EXPORT Result<void> reset_store(const std::filesystem::path& root = {});

}  // namespace hutch
