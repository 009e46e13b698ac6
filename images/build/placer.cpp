#include "images/build/placer.hpp"

#include <algorithm>
#include <ctime>

#include "base/error.hpp"
#include "base/files.hpp"
#include "images/build/archive.hpp"
#include "images/build/source_tree.hpp"
#include "images/layer/metadata.hpp"

namespace hutch::images {
namespace {

/// `parts` are highest first.
LayerStack stack_of(const std::vector<BorrowedFd>& parts, OverlayAttributes attributes) {
  std::vector<Fd> layers;
  std::transform(parts.rbegin(), parts.rend(), std::back_inserter(layers),
                 [](BorrowedFd part) { return duplicate(part); });
  return {std::move(layers), attributes};
}

std::optional<LayerStack> top_if_linked(const LayerStack& stack, const Placement& placement) {
  // BuildKit takes no notice of --link beside --chmod, and Dockerfiles have come to rely on that.
  if (!placement.link || !placement.chmod.empty()) {
    return std::nullopt;
  }
  return stack_of({stack.top()}, stack.attributes());
}

[[noreturn]] void fail_in_the_way(const Path& path, bool is_directory) {
  fail(ErrorCode::invalid_argument, "the image's {} is {}", quote("/" + path_text(path)),
       is_directory ? "a directory, which a file cannot replace" : "not a directory");
}

}  // namespace

Placer::Placer(const LayerStack& stack, const Placement& placement, Warnings& warnings)
    : top_alone_(top_if_linked(stack, placement)),
      visible_(top_alone_ ? *top_alone_ : stack),
      warnings_(warnings),
      writer_(stack, warnings),
      destination_(parse_path(placement.destination)),
      is_directory_wanted_(placement.destination.ends_with('/')),
      mode_(placement.chmod) {
  if (!placement.chown.empty()) {
    owner_ = resolve_owner(placement.chown, SourceTree(stack.merged()));
  }
}

void Placer::add(const SourceEntry& entry, const Metadata& metadata, const Fill& fill) {
  if (S_ISDIR(metadata.mode)) {
    return add_directory(entry, metadata);
  }
  const Path path = place_file(entry.path, std::string(entry.name));
  Metadata wanted = with_flags(metadata);
  if (entry.hard_link != nullptr) {
    writer_.add_hard_link(path, in_destination(*entry.hard_link));
  } else if (S_ISREG(wanted.mode)) {
    writer_.add_file(path, wanted, fill);
  } else if (S_ISLNK(wanted.mode)) {
    writer_.add_symlink(path, wanted, entry.symlink_target);
  } else if (S_ISSOCK(wanted.mode)) {
    // A tar cannot hold a socket, so BuildKit leaves an empty file.
    wanted.mode = S_IFREG | (wanted.mode & ALLPERMS);
    writer_.add_file(path, wanted, [](SparseFile&) {});
  } else {
    writer_.add_node(path, wanted, entry.status().st_rdev);
  }
}

void Placer::add_file(const std::string& name, const Metadata& metadata, const Fill& fill) {
  writer_.add_file(place_file({}, name), with_flags(metadata), fill);
}

bool Placer::try_add_archive(const Launcher& launcher, Source& stream) {
  Metadata before;
  const auto open_target = [&] {
    enter_destination();
    before = destination_metadata();
    // This also takes our writer out of any directory that the archive may replace.
    describe_destination(before);
    const std::vector<Fd>& parts = existing_.front().parts();
    return stack_of({parts.begin(), parts.end()}, visible_.attributes());
  };
  if (!extract_archive(launcher, stream, {open_target, owner_}, warnings_)) {
    return false;
  }
  if (!mode_.empty()) {
    warnings_.add("chmod", "as in Docker, --chmod does not apply to the files of an archive");
  }
  describe_destination(before);
  return true;
}

bool Placer::enter_destination() {
  if (!existing_.empty()) {
    return false;
  }
  destination_ = visible_.resolve(destination_, LayerStack::Follow::all_links);
  const bool is_new = make_directories(destination_);
  // The top layer must have it, for `existing_` to show what one source leaves for the next.
  if (const Node node = visible_.find(destination_).value(); !node.in_top_layer) {
    describe_destination(node.metadata);
  }
  MergedDirectory root = visible_.merged();
  existing_.push_back(destination_.empty()
                          ? std::move(root)
                          : std::move(root.find_directory(destination_).value().contents));
  return is_new;
}

void Placer::describe_destination(const Metadata& metadata) {
  writer_.add_directory(destination_, metadata);
}

Metadata Placer::destination_metadata() {
  writer_.restore_times();
  const BorrowedFd directory = existing_.front().parts().front();
  return read_metadata(directory, ".", status_of(directory));
}

bool Placer::make_directories(const Path& path) {
  const FileOwner owner = owner_.value_or(FileOwner());
  bool is_missing = false;
  Path reached;
  for (const std::string& name : path) {
    reached.push_back(name);
    const std::optional<Node> node = is_missing ? std::nullopt : visible_.find(reached);
    is_missing = !node;
    if (is_missing) {
      writer_.add_directory(reached, {S_IFDIR | 0755, owner.uid, owner.gid, {std::time(nullptr)}});
    } else if (!S_ISDIR(node->metadata.mode)) {
      fail_in_the_way(reached, false);
    }
  }
  return is_missing;
}

Metadata Placer::with_flags(Metadata metadata) const {
  if (owner_) {
    metadata.uid = owner_->uid;
    metadata.gid = owner_->gid;
  }
  if (!S_ISLNK(metadata.mode)) {
    metadata.mode = mode_.apply(metadata.mode);
  }
  return metadata;
}

Path Placer::place_file(const Path& below, const std::string& name) {
  if (existing_.empty() && !is_directory_wanted_) {
    Path path = visible_.resolve(destination_, LayerStack::Follow::all_links);
    if (const auto node = visible_.find(path); !node || !S_ISDIR(node->metadata.mode)) {
      make_directories(parent_of(path));
      return path;
    }
  }
  enter_destination();
  Path path = below.empty() ? destination_ / name : in_destination(below);
  const auto existing = find_existing(std::max<std::size_t>(below.size(), 1), name);
  if (existing && S_ISDIR(existing->status.st_mode)) {
    fail_in_the_way(path, true);
  }
  return path;
}

void Placer::add_directory(const SourceEntry& entry, const Metadata& metadata) {
  if (entry.path.empty()) {
    // Only the contents of a source are copied, so the destination gets no more than its time.
    const bool is_new = enter_destination();
    Metadata kept = destination_metadata();
    kept.modified = metadata.modified;
    return describe_destination(is_new ? with_flags(std::move(kept)) : kept);
  }
  const Path path = in_destination(entry.path);
  std::optional<MergedEntry> existing = find_existing(entry.path.size(), path.back());
  if (existing && !S_ISDIR(existing->status.st_mode)) {
    fail_in_the_way(path, false);
  }
  Metadata wanted = with_flags(metadata);
  if (existing && entry.is_implied) {
    wanted = read_metadata(existing->parent, path.back(), existing->status);
    wanted.mode = metadata.mode;
  }
  writer_.add_directory(path, wanted);
  existing_.push_back(existing ? std::move(existing->contents) : MergedDirectory());
}

std::optional<MergedEntry> Placer::find_existing(std::size_t depth, const std::string& name) {
  existing_.resize(depth);
  return existing_.back().find(name);
}

Path Placer::in_destination(const Path& below) const {
  Path path = destination_;
  path.insert(path.end(), below.begin(), below.end());
  require_allowed_depth(path);
  return path;
}

}  // namespace hutch::images
