#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/file_lock.hpp"
#include "base/store_directory.hpp"
#include "hutch/sessions.hpp"

namespace hutch::workspace {

/// A sandbox that may write to a memory store.
struct MemoryWriter {
  std::string session_id;
  std::string container_id;

  bool operator==(const MemoryWriter&) const = default;
};

/// Tells whether a memory store's files have changed since they were last scanned.
class MemoryWatch {
 public:
  virtual ~MemoryWatch() = default;

  struct Check {
    bool is_unchanged = false;
    /// If there is one, a scan that begins now should add its watches to it.
    Fd inotify;
  };
  virtual Check check() = 0;
  /// Says that this scan has missed nothing, and is saved.
  virtual void confirm_scan() = 0;
};

struct Revise;

/// A directory that sessions share, and its history.
///
/// The kernel does not say who changed a file. So the files are scanned before each command of a
/// sandbox that may write, and changes are attributed to the sandbox that ran the previous command.
/// The lock is taken only to save the result. If another process saved first, the scan is repeated.
class MemoryStore {
 public:
  static constexpr const char* area = "memory-stores";
  using IsRunning = std::function<bool(const MemoryWriter&)>;

  /// `content` is a directory to copy, or empty.
  static void create(const StoreDirectory& store, const std::string& name,
                     const std::string& content);
  static std::vector<MemoryStoreInfo> list(const StoreDirectory& store);
  static std::string files_path(const std::string& store_path, const std::string& name);

  MemoryStore(const StoreDirectory& store, const std::string& name);

  /// Brings the history up to date, and then forgets the writers that no longer run. `next` is
  /// about to be given a command. `watch` may spare the scan.
  void revise(const IsRunning& is_running, const std::optional<MemoryWriter>& next = {},
              MemoryWatch* watch = nullptr) const;
  /// Does the same without waiting. If another process is saving, the next scan finds the changes.
  void try_revise(const IsRunning& is_running) const;

  /// Whether a scan takes long enough to be worth a watch.
  [[nodiscard]] bool is_large() const;
  /// The id of the sandbox whose supervisor was last chosen to watch the store, or "".
  [[nodiscard]] std::string watcher() const;
  void set_watcher(const std::string& container_id) const;

  [[nodiscard]] std::vector<MemoryRevision> history() const;
  [[nodiscard]] std::string read(const std::string& path, std::optional<int> revision) const;

  /// Keeps others from removing the store while this object lives. Throws if it is gone already.
  void lock();
  void remove() &&;

 private:
  /// Returns whether the history is now up to date.
  [[nodiscard]] bool scan_once(const IsRunning& is_running, const std::optional<MemoryWriter>& next,
                               bool may_wait, MemoryWatch* watch) const;
  /// Does the rest of `job`, for files that are known to be as the history has them.
  void update_writers(const Revise& job) const;
  [[nodiscard]] std::string context() const;

  const StoreDirectory& store_;
  std::string name_;
  std::string path_;
  Fd directory_;
  std::optional<FileLock> lock_;
};

}  // namespace hutch::workspace
