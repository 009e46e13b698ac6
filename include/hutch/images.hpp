#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hutch/export.hpp"
#include "hutch/prune.hpp"
#include "hutch/result.hpp"
#include "hutch/service.hpp"

namespace hutch {

/// What a long call writes to stderr. Each level includes the one before.
enum class Verbosity { silent, warnings, progress };

/// The spellings of an image's name.
struct ImageName {
  /// "docker.io/library/ubuntu:latest"
  std::string full;
  /// "ubuntu:latest"
  std::string familiar;
  /// "ubuntu"
  std::string repository;
  /// Empty if the name has a digest.
  std::string tag;
};

HUTCH_EXPORT Result<ImageName> parse_image_name(const std::string& name);

/// The path of an archive, or else a descriptor to read or write it through.
struct ArchiveFile {
  template <std::convertible_to<std::filesystem::path> Path>
  ArchiveFile(const Path& file) : path(file) {}
  /// It stays the caller's.
  explicit ArchiveFile(int open_file) : descriptor(open_file) {}

  std::filesystem::path path;
  int descriptor = -1;
};

struct ImageInfo {
  /// "sha256:" and the digest of its config.
  std::string id;
  /// In full, as in "docker.io/library/ubuntu:latest". There may be none.
  std::vector<std::string> names;
  /// As in "linux/arm64".
  std::string platform;
  /// RFC 3339. Empty if the image does not say.
  std::string created;
  /// Of its layers, uncompressed.
  std::uint64_t size = 0;
  /// It belongs to one of the read-only stores.
  bool read_only = false;
  /// Its record cannot be read, so only `id` and `names` are known. Pulling or loading repairs it.
  bool damaged = false;
  std::map<std::string, std::string> labels{};
  /// The digests of its uncompressed layers, lowest first.
  std::vector<std::string> layers{};
  /// What registries call it, as in "docker.io/library/ubuntu@sha256:...", from pulls and pushes.
  std::vector<std::string> digests{};
};

/// A step that made an image. A text that the image does not give is empty.
struct HistoryEntry {
  /// RFC 3339.
  std::string created;
  std::string created_by;
  std::string comment;
  /// Of the layer that it added, uncompressed. It is 0 if the step changed only the config.
  std::uint64_t size = 0;
};

/// A user and password, or else one of the tokens.
struct RegistryCredentials {
  std::string user{};
  std::string password{};
  /// The token service takes this in place of a password.
  std::string identity_token{};
  /// The registry itself takes this.
  std::string registry_token{};
};

/// How to reach a registry. These add to what the host's files and variables say. If a registry
/// denies access, the call fails with the error number EKEYREJECTED.
struct RegistryOptions {
  /// The one file to take credentials from, in place of Docker's and podman's.
  std::string auth_file;
  /// Further certificate authorities, in PEM.
  std::string ca_file;
  /// Allows HTTP without TLS. A registry on loopback is always allowed it.
  bool plain_http = false;
  /// By registry, spelled as for `login`. They come before those of the host's files.
  std::map<std::string, RegistryCredentials> credentials{};
};

/// A report on the progress of a pull or a push.
struct TransferEvent {
  enum class Kind {
    /// The registry has answered, and `text` is the image's full name.
    started,
    /// These are about the layer `digest`. It is `present` if the receiver has it already.
    waiting,
    present,
    downloading,
    downloaded,
    unpacking,
    unpacked,
    uploading,
    uploaded,
    /// The registry took the layer from its repository `text`.
    mounted,
    /// `text` says what has failed, and when it will be tried again.
    retrying,
    /// The last event of an image is one of these two. `text` is its full name, and `digest` and
    /// `total` are of its manifest. A pull that finds the image in the store is `unchanged`.
    finished,
    unchanged,
  };

  Kind kind = Kind::started;
  /// A pull names a layer by its compressed digest, and a push by its uncompressed one.
  std::string digest{};
  std::string text{};
  /// In bytes.
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};

/// It is called on the calling thread, and an exception from it ends the transfer.
using TransferCallback = std::function<void(const TransferEvent&)>;

struct PullOptions {
  /// "OS/ARCHITECTURE[/VARIANT]". Empty means the host's.
  std::string platform;
  RegistryOptions registry;
  /// Registries to try first, each "[http[s]://]HOST[:PORT][/PREFIX]".
  std::vector<std::string> registry_mirrors;
  /// For the built-in images: the URL of a Debian mirror, in place of the host's.
  std::string package_mirror;
  TransferCallback on_progress{};
};

struct PushOptions {
  RegistryOptions registry{};
  /// Pushes every tag of the repository. The name must then have none.
  bool all_tags = false;
  TransferCallback on_progress{};
};

/// The manifest or index that a registry has under a name.
struct RemoteImage {
  /// In full.
  std::string name;
  /// These three describe its manifest, or its index.
  std::string media_type;
  std::string digest;
  std::uint64_t size = 0;
  /// As in "linux/arm64".
  std::vector<std::string> platforms{};
};

struct LoadOptions {
  /// What to choose from an index. Empty means the host's.
  std::string platform;
  /// Replaces the names in the archive, which must then hold one image.
  std::string name;
  /// Called with each name that the archive gives an image, or with an empty one if it gives none.
  std::function<void(const std::string& id, const std::string& name)> on_loaded{};
};

struct ImportOptions {
  /// What it runs on. Empty means the host's.
  std::string platform{};
  std::string comment{};
  /// As in `CommitOptions`.
  std::vector<std::string> changes{};
};

struct CommitOptions {
  /// For the new image. May be empty.
  std::string name{};
  std::string author{};
  std::string comment{};
  /// Pauses a running sandbox meanwhile.
  bool pause = true;
  /// A Dockerfile's instructions for the config, such as "ENV NAME=VALUE" or "EXPOSE 80".
  std::vector<std::string> changes{};
  Verbosity verbosity = Verbosity::silent;
  /// These three go into the config before `changes`, as they are, so a value may have any text.
  std::map<std::string, std::string> env{};
  std::map<std::string, std::string> labels{};
  std::optional<HealthCheck> health_check{};
};

/// What `remove` or `prune` took away.
struct RemovedImages {
  std::vector<std::string> names;
  std::vector<std::string> ids;
  /// Of the layers that no other image has, uncompressed.
  std::uint64_t size = 0;
};

/// The images of a store. Copies refer to the same store, and every method is thread-safe. An
/// `image` is a name, an id or a unique prefix of an id.
class HUTCH_EXPORT ImageStore {
 public:
  /// The first two are as in `SandboxConfig`.
  static Result<ImageStore> open(const std::filesystem::path& root = {},
                                 const std::vector<std::filesystem::path>& image_stores = {},
                                 Verbosity verbosity = Verbosity::silent);

  /// Newest first.
  Result<std::vector<ImageInfo>> list() const;
  Result<ImageInfo> find(const std::string& image) const;
  /// Its OCI config: the JSON whose digest is its id.
  Result<std::string> config(const std::string& image) const;
  /// Newest first.
  Result<std::vector<HistoryEntry>> history(const std::string& image) const;

  /// Fetches what `name` means now, or builds it if it is a built-in image.
  Result<ImageInfo> pull(const std::string& name, const PullOptions& options = {}) const;
  /// Sends the image `name` to the registry that the name starts with. Returns one result a tag.
  Result<std::vector<RemoteImage>> push(const std::string& name,
                                        const PushOptions& options = {}) const;
  /// Asks the registry what `name` means now, and fetches no layer.
  Result<RemoteImage> find_remote(const std::string& name,
                                  const RegistryOptions& options = {}) const;
  /// Reads an OCI layout or what `docker save` writes: a directory, or a tar, compressed or not.
  Result<std::vector<ImageInfo>> load(const ArchiveFile& archive,
                                      const LoadOptions& options = {}) const;
  /// Makes an image of a tar of a root filesystem.
  Result<ImageInfo> import_rootfs(const ArchiveFile& archive, const std::string& name,
                                  const std::string& platform = {}) const;
  Result<ImageInfo> import_rootfs(const ArchiveFile& archive, const std::string& name,
                                  const ImportOptions& options) const;
  /// Makes an image of a sandbox's files. A running sandbox is paused meanwhile. The variables
  /// that it was started with are left out; each of `changes`, such as "ENV NAME=VALUE", adds some.
  Result<ImageInfo> commit(const std::string& session_id, const std::string& name,
                           const std::vector<std::string>& changes = {}) const;
  /// Writes a tar that is both an OCI layout and a Docker archive.
  Result<void> save(const std::vector<std::string>& images, const ArchiveFile& archive) const;

  /// An image of a read-only store is copied into this one.
  Result<void> tag(const std::string& image, const std::string& name) const;
  /// Removes a name, and the image with its last name. Refuses an image that a sandbox uses;
  /// `force` then removes the names only. A prefix of an id needs 12 digits here.
  Result<RemovedImages> remove(const std::string& image, bool force = false) const;
  /// Removes the images that no sandbox uses and that have no name, or with `all` even those that
  /// have one.
  Result<RemovedImages> prune(bool all = false, const PruneFilter& filter = {}) const;

  /// Checks the password with the registry, then keeps it where Docker does.
  Result<void> login(const std::string& registry, const std::string& user,
                     const std::string& password, const RegistryOptions& options = {}) const;
  /// Fails unless the registry accepts the credentials. It keeps nothing.
  Result<void> check_login(const std::string& registry, const RegistryCredentials& credentials,
                           const RegistryOptions& options = {}) const;
  Result<void> logout(const std::string& registry, const RegistryOptions& options = {}) const;

 private:
  struct Impl;
  explicit ImageStore(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace hutch
