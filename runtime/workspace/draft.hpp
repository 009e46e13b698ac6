#pragma once

#include <map>
#include <string>

#include "base/store_directory.hpp"
#include "images/scratch.hpp"

// Each thing that a session keeps is a directory, which is added or removed by one rename.
namespace hutch::workspace {

/// A staging directory that no other process sees. Unless it is published, it is deleted with this
/// object, or by a later command if the process is killed.
class Draft {
 public:
  explicit Draft(const StoreDirectory& store);

  [[nodiscard]] BorrowedFd fd() const { return directory_; }
  [[nodiscard]] std::string path() const;

  /// Syncs all that is in it.
  void sync() const;
  /// Renames the directory to `name` in `parent`. Returns false if that exists.
  [[nodiscard]] bool try_publish(BorrowedFd parent, const std::string& name) const;

 private:
  images::Scratch scratch_;
  Fd directory_;
};

/// Moves a directory of the store to the scratch area, and returns its name there. This works on a
/// full disk.
std::string discard(const StoreDirectory& store, const std::string& path);
/// Deletes all that was discarded or abandoned, unless it is locked. This may take long.
void delete_discarded(const StoreDirectory& store);
/// Deletes one discarded directory, which the caller has locked. It waits for no other process.
void delete_discarded(const StoreDirectory& store, const std::string& name);

/// Whether `path` still names the open `file`, or names nothing if there is no descriptor.
bool is_at(BorrowedFd file, BorrowedFd parent, const std::string& path);

/// Reads `file` in each subdirectory of `path` that has one. The keys are the subdirectories'
/// names.
std::map<std::string, std::string> read_from_each(BorrowedFd parent, const std::string& path,
                                                  const std::string& file);

}  // namespace hutch::workspace
