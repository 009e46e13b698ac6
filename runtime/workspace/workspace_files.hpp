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
/// it has no `files`, but overlayfs's `upper` and `work`, on shared layers. It becomes plain when
/// `files` is renamed into place. Only the host's root has layered workspaces.
class WorkspaceFiles {
 public:
  /// `directory` is the workspace's.
  WorkspaceFiles(const StoreDirectory& store, std::string directory)
      : store_(store), directory_(std::move(directory)) {}

  [[nodiscard]] bool is_layered() const;
  /// The directory that its sandbox writes to.
  [[nodiscard]] std::string top() const { return is_layered() ? upper() : plain(); }
  /// Lowest first. A plain workspace has none.
  [[nodiscard]] std::vector<std::string> layers() const;

  /// Lays a new, empty workspace on the layers of the tree `model`, if that has any.
  void share_layers_of(const std::string& model) const;
  /// Gives a layered workspace its own copy of every file. It must not be mounted for writing, and
  /// the caller keeps others from doing so.
  void make_plain() const;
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
  [[nodiscard]] std::string plain() const { return directory_ + "/files"; }
  [[nodiscard]] std::string upper() const { return directory_ + "/upper"; }
  [[nodiscard]] std::string work() const { return directory_ + "/work"; }

  const StoreDirectory& store_;
  std::string directory_;
};

}  // namespace hutch::workspace
