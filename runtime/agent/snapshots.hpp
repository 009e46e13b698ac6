#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hutch/sessions.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/workspace/jobs.hpp"

namespace hutch::agent {

/// What a sandbox has written: a layer over its image, and a workspace if it is an agent's.
struct Files {
  std::string upper;
  std::string workspace;

  static Files of(const sandbox::Store& store, const sandbox::Handle::Locked& sandbox);
  /// The caller holds the sandbox's lock.
  static Files of_snapshot(const sandbox::Handle::Locked& sandbox, const std::string& name);

  /// The job that copies them. `to` is created, under the disk limit of `owner` if there is one.
  [[nodiscard]] workspace::Clone clone_to(const Files& to, const sandbox::Record* owner) const;
};

using FilesReader = std::function<void(const sandbox::Handle::Locked&, const Files&)>;

/// Lets `read` see a snapshot, or else the sandbox's own files, which nothing changes meanwhile.
void with_still_files(const sandbox::Handle& sandbox, const std::optional<std::string>& snapshot,
                      const FilesReader& read);

SnapshotInfo create_snapshot(const sandbox::Handle& sandbox, const std::string& name);
/// Oldest first.
std::vector<SnapshotInfo> list_snapshots(const sandbox::Handle& sandbox);
/// A sandbox that is running is killed, and started again.
void restore_snapshot(const sandbox::Handle& sandbox, const std::string& name);
void remove_snapshot(const sandbox::Handle& sandbox, const std::string& name);

}  // namespace hutch::agent
