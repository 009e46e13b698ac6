#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/file_lock.hpp"
#include "base/store_directory.hpp"
#include "hutch/host.hpp"
#include "hutch/images.hpp"
#include "images/image.hpp"
#include "images/jobs/jobs.hpp"
#include "images/jobs/registry_jobs.hpp"
#include "images/store/finder.hpp"
#include "images/store/removal.hpp"

namespace hutch::images {

enum class PullPolicy { missing, always, never };

struct Request {
  /// A name, an id or a unique prefix of an id.
  std::string reference;
  PullPolicy pull = PullPolicy::missing;
  /// Empty means any that the store has, or else the host's.
  std::string platform;
  /// On stderr.
  bool show_progress = false;
  /// As in `PullOptions`.
  std::string package_mirror;
  /// As in `RegistryOptions`.
  std::map<std::string, RegistryCredentials> credentials;
};

struct PinnedImage {
  Image image;
  /// While this lives, `remove` and `prune` wait.
  FileLock pin;
  /// It was not in a store when it was asked for.
  bool was_fetched = false;
};

/// The images of a store. Threads and processes may use one store at once, and may be killed at
/// any point. Lookups happen in the calling process; whatever needs an archive or a network is a
/// job for a worker process.
class Store {
 public:
  Store(const StoreDirectory& directory, const std::vector<std::string>& read_only_stores);

  [[nodiscard]] const Finder& finder() const { return finder_; }
  [[nodiscard]] const Setup& setup() const { return setup_; }
  /// While the result lives, `remove` and `prune` wait.
  [[nodiscard]] FileLock pin() const { return finder_.own().lock(FileLock::Mode::shared); }

  /// Pulls or builds the image if the request allows and needs that.
  [[nodiscard]] PinnedImage acquire(const Request& request) const;
  /// Nothing if it would have to be fetched.
  [[nodiscard]] std::optional<PinnedImage> try_acquire(const Request& request) const;

  /// The image that a step of a build makes. Calls `make` unless one is known and `use_cache`. Of
  /// several callers, one makes it and the others wait. The caller holds a pin.
  [[nodiscard]] Image derive(const Digest& step, bool use_cache,
                             const std::function<Digest()>& make) const;

  [[nodiscard]] std::vector<ImageInfo> list() const;
  [[nodiscard]] ImageInfo find(const std::string& image) const;
  [[nodiscard]] std::string config(const std::string& image) const;
  [[nodiscard]] std::vector<HistoryEntry> history(const std::string& image) const;
  /// Of the writable store alone.
  [[nodiscard]] DiskUsage usage(const ImageUsers& users) const;
  NamedImage tag(const std::string& image, const std::string& name) const;
  RemovedImages remove(const std::string& image, bool force, const ImageUsers& users) const;
  RemovedImages prune(bool all, const ImageUsers& users, const ImageTest& is_wanted = {}) const;

  /// Replaces the archives that format 1 kept, if there are any. This may take long, so no start
  /// calls it. A failure is only a warning. The caller must hold no pin.
  void convert(Verbosity verbosity) const;

  // These validate the names in their jobs.
  NamedImage pull(PullJob job, Verbosity verbosity) const;
  std::vector<NamedImage> load(const ArchiveFile& archive, LoadOptions options,
                               Verbosity verbosity) const;
  NamedImage import_rootfs(const ArchiveFile& archive, ImportJob job, Verbosity verbosity) const;
  NamedImage commit(CommitJob job, Verbosity verbosity) const;
  /// A file is replaced only by a whole archive.
  std::vector<NamedImage> save(const std::vector<std::string>& images,
                               const ArchiveFile& archive) const;

  /// Returns an unnamed file with the layer that `commit` would add.
  [[nodiscard]] Fd pack(const CommitJob& job) const;
  /// Writes the files of `base`, with that layer on top, as one tar.
  void flatten(const Digest& base, BorrowedFd layer, const ArchiveFile& archive) const;

  std::vector<RemoteImage> push(const std::string& name, const PushOptions& options,
                                Verbosity verbosity) const;
  [[nodiscard]] RemoteImage find_remote(const std::string& name,
                                        const RegistryOptions& options) const;
  void check_login(const std::string& registry, const RegistryCredentials& credentials,
                   const RegistryOptions& options) const;
  void login(LoginJob job, Verbosity verbosity) const;
  void logout(LogoutJob job, Verbosity verbosity) const;

 private:
  [[nodiscard]] std::optional<Found> find_usable(const Request& request) const;
  [[nodiscard]] Found fetch(const Request& request) const;

  Finder finder_;
  Setup setup_;
};

}  // namespace hutch::images
