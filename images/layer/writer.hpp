#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/fd.hpp"
#include "images/layer/path.hpp"
#include "images/layer/stack.hpp"
#include "images/stream/sparse_file.hpp"
#include "images/stream/tar_entry.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

/// Changes the merged view of a stack by writing to its top layer, which starts empty and which
/// nobody else touches. Links among the parents of a path are followed, within the stack. A parent
/// that the top layer lacks is made like the one below. What was at a path is replaced, except
/// that a directory over a directory keeps the contents.
class LayerWriter {
 public:
  /// With `replaced`, no file that has content is deleted. It is moved there; see `ReplacedFiles`.
  LayerWriter(const LayerStack& stack, Warnings& warnings, BorrowedFd replaced = {});

  void add_directory(const Path& path, const Metadata& metadata);
  void add_file(const Path& path, const Metadata& metadata,
                const std::function<void(SparseFile&)>& fill);
  /// While `fill` runs, these are the file's directory, with no link in its path, and its inode.
  [[nodiscard]] const Path& current_path() const { return current_path_; }
  [[nodiscard]] ino_t current_inode() const { return current_inode_; }
  void add_symlink(const Path& path, const Metadata& metadata, const std::string& target);
  /// Adds a device or a FIFO.
  void add_node(const Path& path, const Metadata& metadata, dev_t device);
  void add_hard_link(const Path& path, const Path& target);

  /// These hide what the lower layers have, and keep what was added.
  void hide(const Path& path);
  void hide_contents(const Path& directory);

  /// Gives the directories that are being filled their times back, for a caller that reads those.
  void restore_times() { leave_all_but(0); }
  void finish();

 private:
  /// Adding to a directory changes its time, which is restored when the writer leaves it. Unlike a
  /// list of directories to fix at the end, this takes memory only for one path.
  struct OpenDirectory {
    Fd fd;
    timespec modified;
    bool has_default_acl;
  };

  enum class Purpose { content, whiteout };

  /// Makes `path` the current directory, and creates it if need be.
  BorrowedFd enter(const Path& path, Purpose purpose = Purpose::content);
  BorrowedFd enter_parent(const Path& path);
  /// Follows no link. If it fails, the current directory is the last one that it reached.
  bool try_enter(const Path& path);
  void push_directory(Fd directory);
  void leave_all_but(std::size_t count);
  [[nodiscard]] BorrowedFd current() const { return open_.back().fd; }
  void create_parent(const Path& path, Purpose purpose);

  /// These act in the current directory. `create` is a system call that may fail with EEXIST.
  int replacing(const std::string& name, const std::function<int()>& create);
  void make_directory(const std::string& name, const Metadata& metadata);
  void drop_inherited_acls(const std::string& name) const;
  void describe(const std::string& name, const Metadata& metadata);

  void discard(BorrowedFd parent, const std::string& name);
  void set_contents_aside(BorrowedFd parent, const std::string& name);

  /// Copies the lower file at `path` into the top layer, once, and returns the copy's path.
  Path copy_up(const Path& path, const Node& original);
  /// `original` is in the top layer, and has no link among its parents.
  void link(const Path& path, const Path& original);

  void hide_resolved(const Path& path);
  void turn_opaque(BorrowedFd directory);
  void drop_whiteouts(BorrowedFd directory);
  bool remove_if_placeholder(BorrowedFd parent, const std::string& name, const struct stat& status);

  const LayerStack& stack_;
  Warnings& warnings_;
  BorrowedFd replaced_;
  Path current_path_;
  /// The root and each directory of `current_path_`, or none. A tar keeps coming back to them.
  std::vector<OpenDirectory> open_;
  ino_t current_inode_ = 0;
  bool has_root_ = false;
  /// Directories that were made only to hold a whiteout.
  std::unordered_set<ino_t> placeholders_;
  /// The lower files that were copied up, each with one of its paths.
  std::map<ino_t, Path> copied_;
};

}  // namespace hutch::images
