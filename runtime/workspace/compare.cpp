#include <algorithm>
#include <set>
#include <utility>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/units.hpp"
#include "images/layer/merged.hpp"
#include "images/trust_bundles.hpp"
#include "runtime/copy/file_data.hpp"
#include "runtime/copy/tree.hpp"
#include "runtime/workspace/jobs.hpp"

namespace hutch::workspace {
namespace {

using copy::same_inode;
using Kind = FileChange::Kind;
using Merged = images::MergedDirectory;
using Node = images::MergedEntry;

constexpr int read_flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
/// A sandbox chooses how many paths there are and how long, and the memory for them is the host's.
constexpr std::size_t most_path_bytes = 128 << 20;

/// Adds the names in those directories of `ours` that `theirs` lacks. No other name can differ.
void collect_names(const Merged& ours, const Merged& theirs, std::set<std::string>& names) {
  for (const Fd& directory : ours.parts()) {
    const struct stat status = status_of(directory);
    const auto is_same = [&](const Fd& other) { return same_inode(status, status_of(other)); };
    if (std::ranges::none_of(theirs.parts(), is_same)) {
      std::ranges::move(list_directory(directory), std::inserter(names, names.end()));
    }
  }
}

/// Each start with a vault adds a temporary CA certificate to the system's bundle, and keeps the
/// file's time. That does not count as a change.
bool is_ca_bundle(const struct stat& status, const std::string& name) {
  const auto has_this_name = [&](std::string_view path) { return path.ends_with("/" + name); };
  return S_ISREG(status.st_mode) && std::cmp_less_equal(status.st_size, images::largest_bundle) &&
         std::ranges::any_of(images::system_bundles, has_this_name);
}

std::string own_certificates(const Node& bundle, const std::string& name) {
  return images::without_injected(
      read_all(open_file(bundle.parent, name, read_flags), images::largest_bundle));
}

/// A directory's time is ignored, since it changes with what is mounted in it.
bool is_unchanged(const Node& before, const Node& after, const std::string& name) {
  const struct stat& was = before.status;
  const struct stat& is = after.status;
  if (was.st_mode != is.st_mode || was.st_uid != is.st_uid || was.st_gid != is.st_gid) {
    return false;
  }
  if (S_ISDIR(is.st_mode) || same_inode(was, is)) {
    return true;
  }
  if (was.st_mtim.tv_sec != is.st_mtim.tv_sec || was.st_mtim.tv_nsec != is.st_mtim.tv_nsec) {
    return false;
  }
  if (is_ca_bundle(was, name) && is_ca_bundle(is, name)) {
    return own_certificates(before, name) == own_certificates(after, name);
  }
  if (was.st_size != is.st_size || was.st_rdev != is.st_rdev) {
    return false;
  }
  if (S_ISLNK(is.st_mode)) {
    return read_link(before.parent, name) == read_link(after.parent, name);
  }
  return !S_ISREG(is.st_mode) || copy::same_content(open_file(before.parent, name, read_flags),
                                                    open_file(after.parent, name, read_flags));
}

class Comparison {
 public:
  explicit Comparison(const Compare& job) : job_(job) {}

  void compare(const Merged& before, const Merged& after, const std::string& path,
               std::size_t level) {
    copy::check_depth(level);
    std::set<std::string> names;
    collect_names(before, after, names);
    collect_names(after, before, names);
    for (const std::string& name : names) {
      const std::string child = fmt::format("{}/{}", path, name);
      const std::optional<Node> was = before.find(name);
      if (const std::optional<Node> is = after.find(name)) {
        compare_node(was, *is, name, child, level);
      } else if (was) {
        add(Kind::deleted, child);
      }
    }
  }

  std::vector<FileChange> changes;

 private:
  void add(Kind kind, const std::string& path) {
    path_bytes_ += path.size();
    if (path_bytes_ > most_path_bytes) {
      fail(ErrorCode::invalid_argument, "the paths of the changes take more than {}",
           format_size(most_path_bytes));
    }
    changes.push_back({kind, path});
  }

  void compare_node(const std::optional<Node>& was, const Node& is, const std::string& name,
                    const std::string& path, std::size_t level) {
    static const Merged nothing;
    add(was ? Kind::changed : Kind::added, path);
    const std::size_t count = changes.size();
    if (S_ISDIR(is.status.st_mode)) {
      compare(was ? was->contents : nothing, is.contents, path, level + 1);
    }
    if (changes.size() == count &&
        (was ? is_unchanged(*was, is, name) : is_only_a_mount_point(is, path))) {
      path_bytes_ -= path.size();
      changes.pop_back();
    }
  }

  [[nodiscard]] bool is_only_a_mount_point(const Node& node, const std::string& path) const {
    const auto leads_there = [&](const std::string& mount_point) {
      return is_at_or_below(mount_point, path);
    };
    return (S_ISDIR(node.status.st_mode) || node.status.st_size == 0) &&
           std::ranges::any_of(job_.mount_points, leads_there);
  }

  const Compare& job_;
  std::size_t path_bytes_ = 0;
};

}  // namespace

Differences perform(const Compare& job) {
  Comparison comparison(job);
  const auto attributes = overlay_attributes(job.user_attributes);
  comparison.compare(Merged::open(job.before, attributes), Merged::open(job.after, attributes),
                     job.prefix, 0);
  HUTCH_DEBUG("compared two trees, and found {} changes", comparison.changes.size());
  return {std::move(comparison.changes)};
}

}  // namespace hutch::workspace
