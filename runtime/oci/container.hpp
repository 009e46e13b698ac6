#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file_lock.hpp"
#include "base/process_identity.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/oci/config/config.hpp"

namespace hutch::oci {

enum class Status { creating, created, running, paused, stopped };
std::string_view name_of(Status status);

/// What state.json holds.
struct Record {
  int version = 1;
  std::string bundle;
  std::string rootfs;
  std::int64_t created = 0;
  std::map<std::string, std::string> annotations;
  /// The container's first process. Until it is `launched`, the process that is creating it.
  ProcessIdentity process;
  bool launched = false;
  bool new_keyring = true;
  /// It has no mount or no pid namespace of its own.
  bool shares_mounts = false;
  bool shares_pids = false;
  cgroup::Paths cgroups;
  /// The cgroups that existed before the container, and are not removed with it.
  std::vector<std::string> kept_cgroups;
};

/// A container's directory below --root. No process of ours stays with a container, so its status
/// is worked out anew each time.
class Container {
 public:
  /// Claims the id, and holds the lock. Nobody else sees the container until it is saved.
  static Container create(const std::string& root, const std::string& id, std::string_view config);
  static Container open(const std::string& root, const std::string& id);
  static std::optional<Container> try_open(const std::string& root, const std::string& id);
  /// Opens it in order to change it. Waits until no other command holds the lock.
  static Container open_locked(const std::string& root, const std::string& id);
  /// Deletes what a `create` left that was killed before it had saved anything.
  static void remove_unsaved(const std::string& root, const std::string& id);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] Status status() const;
  /// Throws unless its status is one of `wanted`. `action` completes "cannot ...".
  void require(std::initializer_list<Status> wanted, std::string_view action) const;
  /// The state of the specification, as JSON. A `pid` of 0 means the recorded one.
  [[nodiscard]] std::string state(Status status, pid_t pid = 0) const;
  /// Returns the config as it was when the container was created.
  [[nodiscard]] Config read_config() const;

  void save() const;
  /// Takes the lock and reads the record again. Returns false if the container has been deleted.
  bool lock();
  void unlock() { lock_.reset(); }
  /// Unmounts what is on the mount point, and deletes the directory.
  void remove() const;

  /// Creates the directory on which a container without a mount namespace has its root, and returns
  /// its absolute path.
  [[nodiscard]] std::string create_mount_point() const;

  /// The socket at which the first process waits for `start`.
  [[nodiscard]] Fd listen_for_start() const;
  /// Connects to that socket and removes it, so this works only once.
  [[nodiscard]] Fd connect_for_start() const;

  Record record;

 private:
  Container(std::string path, std::string id, Fd directory);
  bool load();

  std::string path_;
  std::string id_;
  Fd directory_;
  std::optional<FileLock> lock_;
};

/// /run/hutch-oci for the host's root, and otherwise the same in $XDG_RUNTIME_DIR.
std::string default_root();

}  // namespace hutch::oci
