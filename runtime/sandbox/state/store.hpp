#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file_lock.hpp"
#include "base/store_directory.hpp"
#include "images/removal.hpp"
#include "runtime/sandbox/state/directory.hpp"

namespace hutch::sandbox {

/// The files of a sandbox that has been removed. While this lives, nobody else deletes them.
class RemovedFiles {
 public:
  RemovedFiles(BorrowedFd parent, std::string name, Fd mark)
      : parent_(parent), name_(std::move(name)), mark_(std::move(mark)) {}

  /// The slow part of a removal, for which nobody waits.
  void delete_files() const;

 private:
  BorrowedFd parent_;
  std::string name_;
  Fd mark_;
};

/// The sandboxes of a store, and their names. Copies refer to the same store. Threads and processes
/// may use it at once, and whatever one of them leaves half done, the next to see it clears away.
class Store {
 public:
  /// An empty `root` means `$HUTCH_ROOT`, or else the default.
  explicit Store(const std::string& root);

  [[nodiscard]] const StoreDirectory& directory() const;

  /// By session id, or else by container id or at least its first `short_id_length` digits.
  [[nodiscard]] std::optional<Record> try_find(const std::string& text) const;
  [[nodiscard]] std::optional<Record> try_find_session(const std::string& name) const;
  /// Whether the name is taken, if only by a sandbox that is still being created.
  [[nodiscard]] bool has_session(const std::string& name) const;
  /// Newest first.
  [[nodiscard]] std::vector<Record> list() const;
  [[nodiscard]] images::ImageUsers image_users() const;

  /// Of every sandbox's directory, whatever state it is in.
  [[nodiscard]] std::vector<std::string> ids() const;
  [[nodiscard]] std::optional<Directory> try_open(const std::string& id) const;
  [[nodiscard]] Directory open(const std::string& id) const;

  struct Created {
    Directory directory;
    FileLock lock;
  };
  /// Nothing if the record's name is taken.
  [[nodiscard]] std::optional<Created> try_create(const Record& record) const;
  /// Removes a sandbox that is not running, in one step. Does no harm a second time.
  [[nodiscard]] RemovedFiles erase(const Directory& directory, const Record& record) const;

 private:
  [[nodiscard]] std::optional<Record> try_load(const std::string& id) const;
  /// Finishes a removal whose process was killed.
  void sweep(const std::string& name) const;
  void release_names_of(const std::string& id) const;
  void release_name(const std::string& link, const std::string& id) const;

  struct Directories;
  std::shared_ptr<const Directories> open_;
};

}  // namespace hutch::sandbox
