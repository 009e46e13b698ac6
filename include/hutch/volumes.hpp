#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "hutch/export.hpp"
#include "hutch/prune.hpp"
#include "hutch/result.hpp"

namespace hutch {

/// A directory in the store that sandboxes can mount, and that outlives them. In Docker's terms its
/// driver and its scope are "local", and it has no options.
struct VolumeInfo {
  std::string name;
  /// Where its files are on the host. The links among them are not to be trusted.
  std::filesystem::path mountpoint;
  /// RFC 3339.
  std::string created;
  std::map<std::string, std::string> labels;
  /// Hutch chose its name.
  bool anonymous = false;
  /// The container ids of the sandboxes that mount it, whether or not they are running.
  std::vector<std::string> users;
};

/// A mount that a sandbox was created with.
struct MountInfo {
  /// "bind", "volume" or "tmpfs"
  std::string type;
  /// Empty unless it is a volume.
  std::string name;
  /// The path on the host. Empty for a tmpfs.
  std::string source;
  std::string destination;
  bool read_only = false;
};

struct VolumeOptions {
  /// If this is empty, the volume is anonymous.
  std::string name{};
  std::map<std::string, std::string> labels{};
  /// Any driver but "local", and any option for it, is `unsupported`.
  std::string driver = "local";
  std::map<std::string, std::string> driver_options{};
};

struct PrunedVolumes {
  std::vector<std::string> names;
  /// The bytes that their files took on the disk.
  std::uint64_t size = 0;
};

/// The volumes of a store. Copies refer to the same store, and every method is thread-safe.
class HUTCH_EXPORT VolumeStore {
 public:
  /// An empty `root` means `$HUTCH_ROOT`, or else the user's default.
  static Result<VolumeStore> open(const std::filesystem::path& root = {});

  /// As in Docker, a volume that exists is returned as it is.
  Result<VolumeInfo> create(const VolumeOptions& options = {}) const;
  Result<VolumeInfo> find(const std::string& name) const;
  /// Sorted by name.
  Result<std::vector<VolumeInfo>> list() const;
  /// The bytes that its files take on the disk. This looks at each file.
  Result<std::uint64_t> size(const std::string& name) const;
  /// Deletes it with its files. One that a sandbox mounts is a `conflict`, even if that has
  /// stopped.
  Result<void> remove(const std::string& name) const;
  /// Deletes the anonymous volumes that no sandbox mounts, and with `all` the named ones too.
  Result<PrunedVolumes> prune(bool all = false, const PruneFilter& filter = {}) const;

 private:
  struct Impl;
  explicit VolumeStore(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace hutch
