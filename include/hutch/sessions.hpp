#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hutch/export.hpp"
#include "hutch/files.hpp"
#include "hutch/result.hpp"

// What agent sessions keep outside their sandboxes. Times are RFC 3339, in UTC.
namespace hutch {

struct WorkspaceInfo {
  std::string session_id;
  std::string created;
  /// The host's directory that is the session's /mnt/agents. Its links are not to be trusted.
  std::string path;
};

/// The copy of a skill that a session was given. It never changes.
struct SkillInfo {
  std::string name;
  /// As the front matter of its SKILL.md states it. Empty if that states none.
  std::string version;
  /// "sha256:" and 64 hex digits. Two copies with the same files have the same digest.
  std::string digest;
};

/// One version of a file that a session delivered. It never changes.
struct Artifact {
  std::string session_id;
  std::string name;
  /// Counts from 1, for each name of each session.
  int version = 0;
  std::uint64_t size = 0;
  /// "sha256:" and 64 hex digits.
  std::string digest;
  std::string created;
};

struct SnapshotInfo {
  std::string name;
  std::string created;
};

struct FileChange {
  /// The values are the letters that `hutch diff` shows.
  enum class Kind : char { added = 'A', changed = 'C', deleted = 'D' };

  Kind kind = Kind::added;
  std::string path;

  bool operator==(const FileChange&) const = default;
};

constexpr const char* name_of(FileChange::Kind kind) {
  if (kind == FileChange::Kind::changed) {
    return "changed";
  }
  return kind == FileChange::Kind::added ? "added" : "deleted";
}

struct MemoryStoreInfo {
  std::string name;
  std::string created;
};

/// What changed in a memory store between two commands.
struct MemoryRevision {
  /// Counts from 1.
  int number = 0;
  std::string time;
  /// The session that was last given a command. Empty if none could write: the host did.
  std::string session_id;
  /// Further sessions that were running and could write.
  std::vector<std::string> concurrent_sessions;
  std::vector<FileChange> changes;
};

/// The workspaces, artifacts and memory stores of a store. None of it needs a running sandbox.
/// Copies refer to the same store, and every method is thread-safe.
class HUTCH_EXPORT SessionStore {
 public:
  /// An empty `root` means `$HUTCH_ROOT`, or else the user's default.
  static Result<SessionStore> open(const std::filesystem::path& root = {});

  /// Returns `id` itself, unless it is no session's but a container's id, or a prefix of one.
  Result<std::string> find_session(const std::string& id) const;

  /// All of them, or those that the given sessions have. To have a path, a workspace that shares a
  /// snapshot's files is copied once its sandbox stops.
  Result<std::vector<WorkspaceInfo>> workspaces(
      const std::vector<std::string>& session_ids = {}) const;
  /// Only their session ids, which takes no copy.
  Result<std::vector<std::string>> workspace_ids() const;
  /// As `Sandbox::download_file`, for a path in a workspace. No link is followed out of it.
  Result<void> download_file(const std::string& session_id, const std::string& path,
                             const std::filesystem::path& host_path) const;
  /// As `Sandbox::list_files`, for such a path.
  Result<std::vector<FileInfo>> list_files(const std::string& session_id,
                                           const std::string& path = ".") const;
  /// As `Sandbox::attach`, whether or not the session has a sandbox.
  Result<std::string> attach(const std::string& session_id,
                             const std::filesystem::path& host_path) const;
  /// The versions of the skills that a session has, by name. This reads all their files.
  Result<std::vector<SkillInfo>> skills(const std::string& session_id) const;
  /// Ends a session. Fails while it has a sandbox, unless `force` is to kill and delete that.
  Result<void> remove_workspace(const std::string& session_id, bool force = false) const;

  /// Of one session, or of all.
  Result<std::vector<Artifact>> artifacts(const std::optional<std::string>& session_id = {}) const;
  /// Copies a version out, by default the last, and checks it against its digest. It lands under
  /// its name if `host_path` is a directory or ends in a slash.
  Result<Artifact> get_artifact(const std::string& session_id, const std::string& name,
                                const std::filesystem::path& host_path,
                                std::optional<int> version = {}) const;
  /// Deletes every version. Their numbers are not used again.
  Result<void> remove_artifact(const std::string& session_id, const std::string& name) const;

  /// It starts with a copy of the directory `content`, if that is not empty.
  Result<void> create_memory_store(const std::string& name,
                                   const std::filesystem::path& content = {}) const;
  Result<std::vector<MemoryStoreInfo>> memory_stores() const;
  /// Oldest first.
  Result<std::vector<MemoryRevision>> memory_history(const std::string& name) const;
  /// A file as it was after a revision, by default the last. Files over 1 MiB are not kept.
  Result<std::string> read_memory(const std::string& name, const std::string& path,
                                  std::optional<int> revision = {}) const;
  /// Fails while a sandbox binds it.
  Result<void> remove_memory_store(const std::string& name) const;

 private:
  struct Impl;
  explicit SessionStore(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace hutch
