#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "runtime/copy/stream.hpp"
#include "runtime/copy/tree.hpp"

namespace hutch::copy {

/// The names and values of the xattrs that a copy may keep.
std::vector<std::pair<std::string, std::string>> read_xattrs(BorrowedFd file);
void write_xattr(BorrowedFd file, const std::string& name, std::string_view value);

/// Gives an open file or directory the owner, xattrs, mode and times that `options` keep of
/// `entry`.
void set_metadata(BorrowedFd file, const Entry& entry, const Options& options);

/// An entry has such a name until it is complete.
std::string make_temporary_name();
bool is_temporary_name(std::string_view name);

/// Creates the entries of one tree. They may come from a hostile process, so it follows no symlink
/// by itself.
class Builder {
 public:
  /// Writes the content of a regular file.
  using Fill = std::function<void(const Entry&, BorrowedFd file)>;

  /// The first entry is created in `directory`. If its name is ".", it is that directory itself.
  Builder(BorrowedFd directory, const Options& options, Fill fill);

  /// Opens the directory that the symlink at `path()` leads to.
  using OpenLink = std::function<Fd(const std::string& path)>;
  /// From now on, a symlink that is in the place of a directory is no error.
  void follow_links(OpenLink open_link) { open_link_ = std::move(open_link); }

  void add(const Entry& entry);

  /// The path of the current entry. After an error, it is the entry that failed.
  [[nodiscard]] std::string path() const;

 private:
  struct OpenDirectory {
    Fd fd;
    Entry entry;
    bool is_new;
  };

  void enter_directory(BorrowedFd parent, const Entry& entry);
  void leave_directory();
  void add_file(BorrowedFd directory, const Entry& entry);
  void add_hard_link(BorrowedFd directory, const Entry& entry) const;
  void add_link_to(BorrowedFd old_directory, const std::string& old_name, BorrowedFd directory,
                   const Entry& entry) const;
  void add_special(BorrowedFd directory, const Entry& entry) const;

  BorrowedFd directory_;
  Options options_;
  Fill fill_;
  OpenLink open_link_;
  /// This is empty unless the copy merges.
  std::string temporary_name_;
  std::vector<OpenDirectory> open_;
  std::vector<std::string> path_;
  std::set<ino_t> linkable_;
  /// The directories that were created for their content, and whose own entry has yet to come.
  std::set<ino_t> implied_;
};

}  // namespace hutch::copy
