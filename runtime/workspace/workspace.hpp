#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/io.hpp"
#include "base/store_directory.hpp"
#include "hutch/sessions.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/request.hpp"
#include "runtime/workspace/workspace_files.hpp"

namespace hutch::workspace {

inline constexpr const char* guest_path = "/mnt/agents";
/// These are stored beside a workspace's files, and are mounted below `guest_path`.
inline constexpr std::array resource_directories = {"upload", "skills", "plugins"};
inline constexpr const char* memories_directory = "memories";

struct SessionRecord {
  std::string session_id;
  std::string created;
  /// The container id of the sandbox that it was made for.
  std::string creator;
  std::vector<MemoryBinding> memory_stores;
};

/// What an agent session keeps between its sandboxes. While a sandbox has the session's id, only
/// the holder of that sandbox's lock changes it.
class Workspace {
 public:
  static constexpr const char* area = "workspaces";

  /// A workspace with a damaged record opens too, so that it can be saved and removed.
  static std::optional<Workspace> try_open(const StoreDirectory& store,
                                           const std::string& session_id);
  static Workspace open(const StoreDirectory& store, const std::string& session_id);
  /// Opens the workspace, or creates it for the sandbox `creator`, which has the session's id.
  /// Throws if its record is damaged.
  static Workspace ensure(const StoreDirectory& store, const std::string& session_id,
                          const std::string& creator);
  /// Sorts by session id. A workspace with a damaged record has the id "(damaged)".
  static std::vector<Workspace> list(const StoreDirectory& store);
  /// Returns false if there is no workspace or `predicate` refuses. `ensure` waits for this call.
  static bool remove_if(const StoreDirectory& store, const std::string& session_id,
                        const std::function<bool(const Workspace&)>& predicate);
  /// This is part of removing the sandbox `creator`, so it never waits for a suspended process.
  static void remove_if_made_for(const StoreDirectory& store, const std::string& session_id,
                                 const std::string& creator);

  static std::string path_of(const std::string& store_path, const std::string& session_id);
  static std::string files_path(const std::string& store_path, const std::string& session_id);

  [[nodiscard]] const SessionRecord& record() const { return record_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] WorkspaceFiles files() const { return {store_, path_}; }
  [[nodiscard]] WorkspaceInfo info() const;

  /// Tells a layered workspace the path at which its running sandbox has all its files.
  void set_mounted_path(std::string path) { mounted_path_ = std::move(path); }
  /// Shows those files at the workspace's own path, in the caller's mount namespace.
  void expose(Timeout timeout) const;
  /// Calls `WorkspaceFiles::make_plain` unless `predicate` refuses. `ensure` waits for this call.
  void make_plain_if(const std::function<bool()>& predicate, Timeout timeout) const;

  /// Copies in the uploads, skills and plugins whose names it lacks.
  void add_missing(const Request& request) const;
  /// Replaces any upload of the same name. A running sandbox sees it at once.
  void upload(const Resource& resource) const;
  void bind(const std::vector<MemoryBinding>& memory_stores);

  /// Copies a file or tree to the host. `path` is relative, or starts with /mnt/agents.
  void download(const std::string& path, const std::string& host_path) const;
  [[nodiscard]] std::vector<FileInfo> list_files(const std::string& path) const;

 private:
  Workspace(const StoreDirectory& store, std::string path)
      : store_(store), path_(std::move(path)) {}
  /// `session_id` is used if the record is damaged.
  static std::optional<Workspace> try_load(const StoreDirectory& store, const std::string& path,
                                           const std::string& session_id);
  /// Returns the directory that has the session's `path`, and the path in there.
  [[nodiscard]] std::pair<WorkspaceFiles::Opened, std::string> locate(
      const std::string& path) const;

  const StoreDirectory& store_;
  std::string path_;
  std::string mounted_path_;
  SessionRecord record_;
  bool damaged_ = false;
};

std::string encode(const SessionRecord& record);
SessionRecord decode_session(std::string_view json);

/// Saves a session's resources and memory store bindings. A start changes them before it is known
/// to succeed, and `apply` restores them if it fails.
class Undo {
 public:
  /// `request` is what the start is about to add.
  Undo(const StoreDirectory& store, const std::string& session_id, const Request& request);

  /// Does nothing if the session had no workspace.
  void apply() const;

 private:
  const StoreDirectory& store_;
  std::optional<Workspace> before_;
  std::optional<Draft> resources_;
};

}  // namespace hutch::workspace
