#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file_lock.hpp"
#include "base/store_directory.hpp"

namespace hutch::workspace {

/// Where a workspace keeps what its sandbox sees as /mnt/agents.
///
/// Most have it in the plain directory `files`. That of a fork from a large snapshot is *layered*:
/// it has overlayfs's `upper` and `work`, on shared layers, and is layered for as long as `work`
/// exists. If it has `files` or `work/exposed` too, it is *exposed*: a program has been given the
/// path of `files`, and the overlay was mounted there. Only the host's root has layered workspaces.
class WorkspaceFiles {
 public:
  /// `directory` is the workspace's.
  WorkspaceFiles(const StoreDirectory& store, std::string directory)
      : store_(store), directory_(std::move(directory)) {}

  [[nodiscard]] bool is_layered() const;
  /// The directory that its sandbox writes to.
  [[nodiscard]] std::string top() const { return is_layered() ? upper() : plain(); }
  [[nodiscard]] bool is_exposed() const;
  /// Whether `files` shows the caller the whole workspace.
  [[nodiscard]] bool has_path() const;

  /// Lays a new, empty workspace on the layers of the tree `model`, if that has any.
  void share_layers_of(const std::string& model) const;

  /// Returns a layered workspace's overlay, as a mount that is in no namespace and goes with its
  /// descriptor. The caller keeps others from mounting it.
  [[nodiscard]] Fd mount() const;
  /// Attaches a copy of the overlay at `mounted` to `files`, unless that overlay has gone.
  void expose(const std::string& mounted) const;
  /// Undoes `expose`, in every mount namespace.
  void withdraw() const;

  /// Gives a layered workspace its own copy of every file. Its sandbox must have ended.
  void make_plain() const;
  /// Makes the plain tree `staged` the workspace. If it is interrupted, running it again finishes
  /// it.
  void replace_with(const std::string& staged) const;
  /// Deletes what a plain workspace has left from when it was layered, unless that is being read.
  void delete_remains() const;

  struct Opened {
    Fd root;
    /// Keeps a layered workspace's files from being deleted.
    std::optional<FileLock> lock;
  };
  /// Opens all its files for reading. `mounted` is where its running sandbox has them, if any.
  [[nodiscard]] Opened open(const std::string& mounted) const;

 private:
  void unmount() const;
  void copy_to_path() const;
  void mark_as_plain() const;
  [[nodiscard]] std::string plain() const { return directory_ + "/files"; }
  [[nodiscard]] std::string upper() const { return directory_ + "/upper"; }
  [[nodiscard]] std::string work() const { return directory_ + "/work"; }
  /// It outlasts the mount point, which is deleted before the copy.
  [[nodiscard]] std::string exposure_mark() const { return work() + "/exposed"; }

  const StoreDirectory& store_;
  std::string directory_;
};

}  // namespace hutch::workspace
