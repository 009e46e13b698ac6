#include "images/build/walk.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/path.hpp"

namespace hutch::images {
namespace {

using VisitEntry = std::function<void(const SourceEntry&)>;

/// Returns the path at which the tree has the node.
std::string location_of(const SourceNode& node) {
  if (!node.parent) {
    return "/";
  }
  return node.parent->parent ? location_of(*node.parent) + "/" + node.name : node.name;
}

class SourceWalker {
 public:
  SourceWalker(const SourceTree& tree, const CopySource& source, const VisitEntry& visit)
      : tree_(tree), source_(source), visit_(visit), excludes_(parse_rules(source.excludes)) {}

  void run() {
    const Path path = parse_path(clean_path(split_off_parents()));
    const auto wildcard = source_.kind == CopySource::Kind::pattern
                              ? std::ranges::find_if(path, has_wildcards)
                              : path.end();
    const SourceNode::Pointer start = tree_.resolve(path_text({path.begin(), wildcard}));
    if (!start) {
      fail_missing(source_.name);
    }
    if (wildcard != path.end()) {
      std::vector<Pattern> patterns;
      std::transform(wildcard, path.end(), std::back_inserter(patterns),
                     [](const std::string& name) { return Pattern(name, Pattern::Syntax::name); });
      expand(start, patterns);
      return;
    }
    walk_match(start, path.empty() ? start->name : path.back());
    if (!has_found_ && (includes_.empty() || !has_wildcards(source_.name))) {
      fail_missing(source_.name);
    }
  }

 private:
  struct Filters {
    Matcher included;
    Matcher excluded;
  };

  /// A directory that is visited only if something in it is.
  struct Postponed {
    const SourceNode* node;
    std::size_t depth;
    bool is_implied;
  };

  /// With --parents, the walk starts at the "/./" or else at the root, and the rest is a filter.
  std::string split_off_parents() {
    if (!source_.keeps_parents) {
      return source_.name;
    }
    const std::size_t found = source_.name.find("/./");
    const std::size_t pivot = found == std::string::npos ? 0 : found;
    if (const std::string rest = clean_path(source_.name.substr(pivot)); rest != "/") {
      includes_.push_back({Pattern(rest.substr(1), Pattern::Syntax::path), false});
    }
    return source_.name.substr(0, pivot);
  }

  [[noreturn]] void fail_missing(std::string_view path) const {
    fail(ErrorCode::not_found, "{} is not in {}", quote(path),
         tree_.is_context() ? "the context, or .dockerignore excludes it"
                            : "the stage or image that it is to come from");
  }

  /// Only the last name of a match may be a link.
  void expand(const SourceNode::Pointer& directory, std::span<const Pattern> patterns) {
    const Pattern::Places start = patterns.front().start();
    for (const std::string& name : directory->found.contents.names()) {
      throw_if_interrupted();
      const auto node =
          patterns.front().matches(start, name) ? tree_.child(directory, name) : nullptr;
      if (!node) {
        continue;
      }
      if (patterns.size() > 1) {
        expand(node, patterns.subspan(1));
      } else if (!S_ISLNK(node->found.status.st_mode)) {
        walk_match(node, name);
      } else if (const auto target = tree_.resolve(name, directory)) {
        walk_match(target, name);
      } else {
        fail_missing(read_link(node->found.parent, name));
      }
    }
  }

  void walk_match(const SourceNode::Pointer& match, const std::string& name) {
    match_name_ = name;
    first_paths_.clear();
    const Filters filters{Matcher(includes_), Matcher(excludes_)};
    if (match->is_directory()) {
      walk_directory(match, filters, true);
      return;
    }
    has_found_ = has_found_ || includes_.empty();
    if (includes_.empty() && !filters.excluded.matches(name)) {
      report(*match, path_, false);
    }
  }

  void walk_directory(const SourceNode::Pointer& directory, const Filters& filters,
                      bool is_selected) {
    postponed_.push_back({directory.get(), path_.size(), !is_selected});
    if (is_selected && !directory->ignored.is_matched()) {
      report_postponed();
    }
    for (const std::string& name : directory->found.contents.names()) {
      throw_if_interrupted();
      path_.push_back(name);
      walk_child(directory, filters);
      path_.pop_back();
    }
    if (!postponed_.empty()) {
      postponed_.pop_back();
    }
  }

  void walk_child(const SourceNode::Pointer& directory, const Filters& filters) {
    const std::string name = path_.back();
    if ((!includes_.empty() && filters.included.settles(name, false)) ||
        filters.excluded.settles(name, true)) {
      return;
    }
    const SourceNode::Pointer node = at(*directory, [&] { return tree_.child(directory, name); });
    if (!node) {
      return;
    }
    const bool is_selected =
        (includes_.empty() || filters.included.matches(name)) && !filters.excluded.matches(name);
    if (node->is_directory()) {
      walk_directory(node, {filters.included.enter(name), filters.excluded.enter(name)},
                     is_selected);
    } else if (is_selected) {
      report_postponed();
      report(*node, path_, false);
    }
  }

  void report_postponed() {
    for (const Postponed& directory : postponed_) {
      report(*directory.node, {path_.begin(), path_.begin() + std::ptrdiff_t(directory.depth)},
             directory.is_implied);
    }
    postponed_.clear();
  }

  void report(const SourceNode& node, const Path& path, bool is_implied) {
    has_found_ = has_found_ || includes_.empty() || !path.empty();
    SourceEntry entry{node, path, path.empty() ? match_name_ : path.back()};
    entry.is_implied = is_implied;
    const struct stat& status = entry.status();
    if (S_ISREG(status.st_mode) && status.st_nlink > 1) {
      const auto [first, is_new] = first_paths_.try_emplace({status.st_dev, status.st_ino}, path);
      entry.hard_link = is_new ? nullptr : &first->second;
    }
    at(node, [&] {
      if (S_ISLNK(status.st_mode)) {
        entry.symlink_target = read_link(node.found.parent, node.name);
      }
      visit_(entry);
    });
  }

  /// As `in_context`, but the path is put together only for an error.
  template <class Work>
  static std::invoke_result_t<Work> at(const SourceNode& node, const Work& work) {
    try {
      return work();
    } catch (const Error& error) {
      throw with_context(quote(location_of(node)), error);
    }
  }

  const SourceTree& tree_;
  const CopySource& source_;
  const VisitEntry& visit_;
  std::vector<Matcher::Rule> includes_;
  std::vector<Matcher::Rule> excludes_;

  bool has_found_ = false;
  std::string match_name_;
  Path path_;
  std::vector<Postponed> postponed_;
  std::map<std::pair<dev_t, ino_t>, Path> first_paths_;
};

}  // namespace

void walk_source(const SourceTree& tree, const CopySource& source, const VisitEntry& visit) {
  SourceWalker(tree, source, visit).run();
}

void describe_entry(const SourceEntry& entry, std::string& text) {
  const struct stat& status = entry.status();
  const bool is_device = S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode);
  // Since a directory comes before its contents, the depth and the name give the whole path.
  const std::array<std::uint64_t, 4> numbers = {entry.path.size(), status.st_mode,
                                                is_device ? status.st_rdev : 0,
                                                entry.is_implied ? 1U : 0U};
  text.append(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
  text.append(entry.name).push_back('\0');
  text.append(entry.hard_link != nullptr ? path_text(*entry.hard_link) : entry.symlink_target);
  text.push_back('\0');
}

}  // namespace hutch::images
