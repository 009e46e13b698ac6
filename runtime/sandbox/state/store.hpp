#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file_lock.hpp"
#include "base/remove_tree.hpp"
#include "base/store_directory.hpp"
#include "images/store/removal.hpp"
#include "runtime/sandbox/state/directory.hpp"

namespace hutch::sandbox {

/// What becomes of a sandbox's anonymous volumes when it is removed.
enum class AnonymousVolumes { remove, keep };

/// The files of a removed sandbox. While this object exists, no other process deletes them.
class RemovedFiles {
 public:
  RemovedFiles(BorrowedFd parent, std::string name, Fd mark,
               std::function<void()> release_volumes = {}, std::function<void()> delete_layers = {})
      : parent_(parent),
        name_(std::move(name)),
        mark_(std::move(mark)),
        release_volumes_(std::move(release_volumes)),
        delete_layers_(std::move(delete_layers)) {}

  /// This is the slow part of a removal, and no other process waits for it.
  void delete_files() const {
    if (release_volumes_) {
      release_volumes_();
    }
    remove_tree(parent_, name_);
    if (delete_layers_) {
      delete_layers_();
    }
  }

 private:
  BorrowedFd parent_;
  std::string name_;
  Fd mark_;
  std::function<void()> release_volumes_;
  std::function<void()> delete_layers_;
};

/// The sandboxes of a store, and their names. Copies refer to the same store. Threads and processes
/// may use it at once, and the next one to find a half-done operation cleans it up.
class Store {
 public:
  /// An empty `root` means `$HUTCH_ROOT`, or else the default.
  explicit Store(const std::string& root);

  [[nodiscard]] const StoreDirectory& directory() const;

  /// Looks up a session id, or else a container id or at least its first `short_id_length` digits.
  [[nodiscard]] std::optional<Record> try_find(const std::string& text) const;
  [[nodiscard]] std::optional<Record> try_find_session(const std::string& name) const;
  /// Whether the name is taken, even by a sandbox that is still being created.
  [[nodiscard]] bool has_session(const std::string& name) const;
  /// Newest first.
  [[nodiscard]] std::vector<Record> list() const;
  /// As `ids`, and finishes the removals whose process was killed.
  [[nodiscard]] std::vector<std::string> tidy_ids() const;
  /// By container id. Clears half a creation or removal.
  [[nodiscard]] std::optional<Record> try_load(const std::string& id) const;
  /// Unlike `list`, this takes no lock and cleans nothing up. The order is arbitrary.
  [[nodiscard]] std::vector<Record> read_records() const;
  [[nodiscard]] images::ImageUsers image_users() const;

  /// Returns the id of every sandbox's directory, whatever state it is in.
  [[nodiscard]] std::vector<std::string> ids() const;
  [[nodiscard]] std::optional<Directory> try_open(const std::string& id) const;
  [[nodiscard]] Directory open(const std::string& id) const;

  struct Created {
    Directory directory;
    FileLock lock;
  };
  /// Returns `std::nullopt` if the record's name is taken. `status` is `starting` or `created`.
  [[nodiscard]] std::optional<Created> try_create(const Record& record, Status status) const;
  /// Takes `name`, calls `write_record` to put it in the record, and releases the old one. The
  /// caller holds the lock.
  void rename(const Directory& directory, const Record& record, const std::string& name,
              const std::function<void()>& write_record) const;
  /// Removes a sandbox that is not running, atomically. A second call does no harm.
  [[nodiscard]] RemovedFiles erase(const Directory& directory, const Record& record,
                                   AnonymousVolumes volumes = AnonymousVolumes::remove) const;
  /// Opens the entries of a sandbox that take a block of the disk even when they are empty.
  /// Freeing a block can wait for the disk, and is put off until the descriptor is closed.
  [[nodiscard]] std::vector<Fd> hold_blocks(const Directory& directory, const Record& record) const;
  /// Moves the files of an unfinished rollback into place, if there is one. The caller holds the
  /// lock, and the sandbox is not running.
  void finish_rollback(const Directory& directory, const Record& record) const;

 private:
  /// Finishes a removal whose process was killed.
  void finish_removal(const std::string& name) const;
  /// Releases `name` unless the record has it. No other process may be renaming the sandbox.
  void release_unused_name(const Directory& directory, const std::string& id,
                           const std::string& name) const;
  void release_names_of(const std::string& id) const;

  struct Directories;
  std::shared_ptr<const Directories> open_;
};

}  // namespace hutch::sandbox
