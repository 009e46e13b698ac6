#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/sandbox/client/handle.hpp"
#include "runtime/workspace/jobs.hpp"

// What snapshots, forks and the moves to other hosts have in common.
namespace hutch::agent {

using Locked = sandbox::Handle::Locked;

/// A snapshot has its time in this file.
inline constexpr const char* created_file = "created";

/// What a sandbox has written: its writable layer, a workspace if it is an agent's, and its own
/// volumes. The first two may lie on shared layers.
struct Files {
  std::string upper;
  std::string workspace;
  std::vector<std::string> volumes;
};

Files files_in(const std::string& directory, const sandbox::Record& record);

std::string snapshot_path(const Locked& sandbox, const std::string& name);

Files current_files(const sandbox::Store& store, const Locked& sandbox);

Files snapshot_files(const Locked& sandbox, const std::string& name);

/// Creates the directories of `to`, under the disk limit of `owner` unless that is null. The job
/// leaves out the shared layers.
workspace::Clone make_clone_job(const Files& from, const Files& to, const sandbox::Record* owner);

/// As `make_clone_job`, for a copy that lies on no shared layer.
workspace::Clone make_whole_clone_job(const sandbox::Store& store, const sandbox::Record& record,
                                      const Files& from, const Files& to,
                                      const sandbox::Record* owner = nullptr);

/// Moves a new snapshot's files to layers, so that its forks need not copy them.
void make_shareable(const sandbox::Store& store, const sandbox::Record& record,
                    const Files& snapshot);

/// Calls `read` with a snapshot's files, or else with the sandbox's own while it is frozen.
void with_consistent_files(const sandbox::Handle& sandbox,
                           const std::optional<std::string>& snapshot,
                           const std::function<void(const Locked&, const Files&)>& read);

sandbox::Record record_for_fork(sandbox::Record record);

[[noreturn]] void fail_session_exists(const std::string& name);

/// Gives a new sandbox its workspace, if it is to have one, and returns where its files go.
Files claim_files(const sandbox::Store& store, const sandbox::Directory& directory,
                  const sandbox::Record& record);

/// Where its uploads, skills and plugins are.
std::vector<std::string> resources_of(const sandbox::Store& store, const sandbox::Record& record);

}  // namespace hutch::agent
