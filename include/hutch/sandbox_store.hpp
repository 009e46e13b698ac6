#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/config.hpp"
#include "hutch/export.hpp"
#include "hutch/images.hpp"
#include "hutch/prune.hpp"
#include "hutch/result.hpp"
#include "hutch/sandbox.hpp"

// Sandboxes as the command line sees them. Unlike a `SandboxFactory`, none of this reuses one.
namespace hutch {

struct CreateOptions {
  /// One that is in use is a `conflict`. The default is the first 12 digits of the container id.
  std::optional<std::string> session_id{};
  /// For pulling or building the image.
  Verbosity verbosity = Verbosity::silent;
};

/// As `hutch create`: makes a sandbox in the config's store, and does not start it.
HUTCH_EXPORT Result<Sandbox> create_sandbox(const SandboxConfig& config,
                                            const CreateOptions& options = {});

struct AttachedSandbox {
  Sandbox sandbox;
  /// The sandbox's own command.
  Process process;
};

/// As `hutch run`: makes a sandbox and starts it. A failure leaves nothing behind.
HUTCH_EXPORT Result<AttachedSandbox> run_sandbox(const SandboxConfig& config,
                                                 const CreateOptions& options = {},
                                                 const AttachOptions& attach = {});

/// A sandbox at one moment.
struct ListedSandbox {
  Sandbox sandbox;
  SandboxInfo info;
};

struct PrunedSandboxes {
  std::vector<std::string> container_ids;
  /// The bytes of their files and snapshots, and of the shared layers that only they used.
  std::uint64_t size = 0;
};

/// The sandboxes of a store. Copies refer to the same store, and every method is thread-safe.
class HUTCH_EXPORT SandboxStore {
 public:
  /// An empty `root` means `$HUTCH_ROOT`, or else the user's default.
  static Result<SandboxStore> open(const std::filesystem::path& root = {});

  /// By session id, or else by container id or at least its first 12 digits.
  Result<Sandbox> find(const std::string& id) const;
  /// Newest first. A sandbox that is due to be removed is listed until something looks at it.
  /// Each has all of `labels`, which are as in a `PruneFilter`, itself or from its image.
  Result<std::vector<Sandbox>> list(const std::vector<std::string>& labels = {}) const;
  /// As `list` and then `Sandbox::info` of each, but several times as fast. It leaves out those
  /// that are gone by then, and may give 0 for the `oom_kills` of one that runs.
  Result<std::vector<ListedSandbox>> list_with_info(
      const std::vector<std::string>& labels = {}) const;

  /// Deletes those that are created or exited, unless they are damaged. Their volumes and
  /// workspaces stay. The filter sees their images' labels too.
  Result<PrunedSandboxes> prune(const PruneFilter& filter = {}) const;

  /// Keeps the text of a config as long as the sandbox `owner` exists, or without one until
  /// `prune_store`. The result is a key which tells nothing about the text, and by which any
  /// process that can open the store reads it.
  Result<std::string> keep_config(std::string_view text, const std::string& owner = "") const;
  Result<std::string> kept_config(const std::string& key, const std::string& owner = "") const;

  /// As `Sandbox::stats`, over one interval for all. Leaves out those that are not running.
  static Result<std::vector<SandboxStats>> stats(
      const std::vector<Sandbox>& sandboxes,
      std::chrono::milliseconds interval = Sandbox::default_stats_interval);

 private:
  struct Impl;
  explicit SandboxStore(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace hutch
