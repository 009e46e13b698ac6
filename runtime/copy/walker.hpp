#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/copy/stream.hpp"
#include "runtime/copy/tree.hpp"

namespace hutch::copy {

/// Returns the entry for `original`, without a link's target.
Entry describe(const Original& original, const std::string& name);

/// Reads a tree that others may be changing, and reports its entries in the order of their names.
class Walker {
 public:
  using OnEntry = std::function<void(const Entry&)>;

  Walker(const Options& options, OnEntry on_entry)
      : options_(options), on_entry_(std::move(on_entry)) {}

  /// These return false if the entry has vanished, or if the options leave out its type.
  bool visit(BorrowedFd directory, const std::string& name);
  bool visit(const Original& original, const std::string& name);
  void visit_children(BorrowedFd directory);

  /// The path of the current entry below the top. After an error, it is the entry that failed.
  [[nodiscard]] std::string path() const;

 private:
  [[nodiscard]] bool is_wanted(Kind kind) const;
  /// Returns the path at which the walk met this file before, or null.
  const std::string* find_earlier_path(const struct stat& status);

  Options options_;
  OnEntry on_entry_;
  std::size_t depth_ = 0;
  std::vector<std::string> path_;
  std::map<std::pair<dev_t, ino_t>, std::string> first_paths_;
};

}  // namespace hutch::copy
