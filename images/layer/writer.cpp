#include "images/layer/writer.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <span>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "images/layer/metadata.hpp"
#include "images/layer/whiteout.hpp"

namespace hutch::images {
namespace {

using Follow = LayerStack::Follow;

/// Holds the copies of lower files until the layer is whole. No entry of a layer has such a name.
constexpr const char* copies_directory = ".wh..wh.copies";

Path path_of_copy(ino_t original) {
  return {copies_directory, std::to_string(original)};
}

bool is_directory(const std::optional<Node>& node) {
  return node && S_ISDIR(node->metadata.mode);
}

/// Returns the metadata for a directory that the layer uses but has no entry for.
Metadata inherited_metadata(const std::optional<Node>& below) {
  return is_directory(below) ? below->metadata : Metadata{.mode = S_IFDIR | 0755};
}

}  // namespace

LayerWriter::LayerWriter(const LayerStack& stack, Warnings& warnings, BorrowedFd replaced)
    : stack_(stack), warnings_(warnings), replaced_(replaced) {}

void LayerWriter::add_directory(const Path& path, const Metadata& metadata) {
  if (path.empty()) {
    restore_times();
    remove_attributes(stack_.top(), ".");
    write_metadata(stack_.top(), ".", metadata, warnings_);
    has_root_ = true;
    return;
  }
  enter_parent(path);
  make_directory(path.back(), metadata);
}

void LayerWriter::add_file(const Path& path, const Metadata& metadata,
                           const std::function<void(SparseFile&)>& fill) {
  const BorrowedFd parent = enter_parent(path);
  const std::string& name = path.back();
  const auto create = [&] {
    return ::openat(parent.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    metadata.mode & ACCESSPERMS);
  };
  SparseFile file(Fd(check(replacing(name, create), "create it")));
  const struct stat status = status_of(file.fd());
  current_inode_ = status.st_ino;
  fill(file);
  file.finish();
  // Unlike `describe`, this does not look the name up again for a usual file.
  drop_inherited_acls(name);
  write_metadata_but_time(parent, name, status, metadata, warnings_);
  set_time(file.fd(), metadata.modified);
}

void LayerWriter::add_symlink(const Path& path, const Metadata& metadata,
                              const std::string& target) {
  const int parent = enter_parent(path).get();
  const std::string& name = path.back();
  check(replacing(name, [&] { return ::symlinkat(target.c_str(), parent, name.c_str()); }),
        "create it");
  describe(name, metadata);
}

void LayerWriter::add_node(const Path& path, const Metadata& metadata, dev_t device) {
  const BorrowedFd parent = enter_parent(path);
  const std::string& name = path.back();
  const auto create = [&] {
    return ::mknodat(parent.get(), name.c_str(), metadata.mode & S_IFMT, device);
  };
  // Device 0:0 would be a whiteout, and in a user namespace no other can be made.
  if (!S_ISCHR(metadata.mode) || device != 0) {
    if (replacing(name, create) == 0) {
      describe(name, metadata);
      return;
    }
    if (errno != EPERM) {
      fail_errno("create it");
    }
  }
  warnings_.add("device",
                fmt::format("some device nodes were left out, such as {}", quote(path_text(path))));
  discard(parent, name);
  hide_resolved(current_path_ / name);
}

void LayerWriter::add_hard_link(const Path& path, const Path& target) {
  enter_parent(path);
  const Path resolved = target.empty()
                            ? target
                            : stack_.resolve(parent_of(target), Follow::all_links) / target.back();
  const auto original = stack_.find(resolved);
  if (!original || is_directory(original)) {
    fail(ErrorCode::invalid_argument, "it is a hard link to {}, which is {}",
         quote(path_text(target)), original ? "a directory" : "missing");
  }
  if (!original->in_top_layer) {
    link(path, copy_up(resolved, *original));
  } else if (resolved != current_path_ / path.back()) {
    link(path, resolved);
  }
}

// A link to the lower file itself would change its link count in every image that shares its layer.
Path LayerWriter::copy_up(const Path& path, const Node& original) {
  Path copy = path_of_copy(original.inode);
  if (!copied_.emplace(original.inode, path).second) {
    return copy;
  }
  if (S_ISREG(original.metadata.mode)) {
    add_file(copy, original.metadata,
             [&](SparseFile& file) { stack_.lower().copy_content(path, file.fd()); });
  } else if (S_ISLNK(original.metadata.mode)) {
    add_symlink(copy, original.metadata, original.symlink_target);
  } else {
    add_node(copy, original.metadata, original.device);
  }
  return copy;
}

void LayerWriter::link(const Path& path, const Path& original) {
  const int parent = enter_parent(path).get();
  const std::string& name = path.back();
  const Fd directory = try_open_below(stack_.top(), parent_of(original));
  check(directory.get(), "open the directory of {}", quote(path_text(original)));
  const auto create = [&] {
    return ::linkat(directory.get(), original.back().c_str(), parent, name.c_str(), 0);
  };
  check(replacing(name, create), "link it to {}", quote(path_text(original)));
}

// A copy takes over the lower file's names only now, when no later whiteout can be meant for them.
void LayerWriter::finish() {
  for (const auto& [inode, path] : copied_) {
    for (const Path& name : stack_.lower().names_of(path)) {
      if (const auto node = stack_.find(name);
          node && !node->in_top_layer && node->inode == inode) {
        link(name, path_of_copy(inode));
      }
    }
  }
  if (!copied_.empty()) {
    discard(enter({}), copies_directory);
  }
  // This comes last, since the lower layers may still have been on their way at the start.
  if (!has_root_) {
    add_directory({}, inherited_metadata(stack_.find_below_top({})));
  }
  restore_times();
}

// A link in the top layer has already hidden the directory that a whiteout below it was meant for.
void LayerWriter::hide(const Path& path) {
  hide_resolved(stack_.resolve(parent_of(path), Follow::lower_links) / path.back());
}

void LayerWriter::hide_contents(const Path& directory) {
  const Path path = stack_.resolve(directory, Follow::lower_links);
  if (path.empty()) {
    // overlayfs takes no notice of an opaque root.
    for (const Path& name : stack_.lower().list_root()) {
      hide_resolved(name);
    }
  } else if (is_directory(stack_.find(path)) && is_directory(stack_.find_below_top(path))) {
    turn_opaque(enter(path, Purpose::whiteout));
  }
}

// overlayfs lists a whiteout as an entry unless its directory is merged with a lower one, so none
// is written, or kept, where there is nothing to hide.
void LayerWriter::hide_resolved(const Path& path) {
  if (!stack_.find_below_top(path)) {
    return;
  }
  const BorrowedFd parent = enter(parent_of(path), Purpose::whiteout);
  const std::string& name = path.back();
  const auto added = try_status_of(parent, name);
  if (added && S_ISDIR(added->st_mode)) {
    turn_opaque(open_subdirectory(parent, name));
  }
  if (!added || remove_if_placeholder(parent, name, *added)) {
    make_whiteout(parent, name);
  }
}

void LayerWriter::turn_opaque(BorrowedFd directory) {
  if (!is_opaque(directory, stack_.attributes())) {
    make_opaque(directory, stack_.attributes());
    drop_whiteouts(directory);
  }
}

void LayerWriter::drop_whiteouts(BorrowedFd directory) {
  const timespec modified = status_of(directory).st_mtim;
  for (const std::string& name : list_directory(directory)) {
    const struct stat status = try_status_of(directory, name).value();
    if (is_whiteout(status)) {
      remove_file(directory, name);
    } else if (S_ISDIR(status.st_mode)) {
      drop_whiteouts(open_subdirectory(directory, name));
      remove_if_placeholder(directory, name, status);
    }
  }
  set_time(directory, modified);
}

bool LayerWriter::remove_if_placeholder(BorrowedFd parent, const std::string& name,
                                        const struct stat& status) {
  return S_ISDIR(status.st_mode) && placeholders_.contains(status.st_ino) &&
         ::unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR) == 0;
}

BorrowedFd LayerWriter::enter_parent(const Path& path) {
  if (path.empty()) {
    fail(ErrorCode::invalid_argument, "the root must be a directory");
  }
  return enter(parent_of(path));
}

BorrowedFd LayerWriter::enter(const Path& path, Purpose purpose) {
  if (!try_enter(path)) {
    const Path resolved = stack_.resolve(path, Follow::all_links);
    while (!try_enter(resolved)) {
      create_parent(current_path_ / resolved[current_path_.size()], purpose);
    }
  }
  return current();
}

bool LayerWriter::try_enter(const Path& path) {
  if (open_.empty()) {
    push_directory(open_subdirectory(stack_.top(), "."));
  }
  const std::span rest(std::ranges::mismatch(current_path_, path).in2, path.end());
  leave_all_but(1 + path.size() - rest.size());
  for (const std::string& name : rest) {
    Fd directory = try_open_below(current(), std::span(&name, 1));
    if (!directory) {
      if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP) {
        fail_errno("open its directory");
      }
      return false;
    }
    push_directory(std::move(directory));
    current_path_.push_back(name);
  }
  return true;
}

void LayerWriter::push_directory(Fd directory) {
  const timespec modified = status_of(directory).st_mtim;
  const bool has_default_acl =
      ::fgetxattr(directory.get(), "system.posix_acl_default", nullptr, 0) > 0;
  open_.push_back({std::move(directory), modified, has_default_acl});
}

void LayerWriter::leave_all_but(std::size_t count) {
  while (open_.size() > count) {
    set_time(current(), open_.back().modified);
    open_.pop_back();
    if (!current_path_.empty()) {
      current_path_.pop_back();
    }
  }
}

void LayerWriter::create_parent(const Path& path, Purpose purpose) {
  const auto present = stack_.find(path);
  if (present && present->in_top_layer) {
    fail(ErrorCode::invalid_argument, "its parent {} is not a directory", quote(path_text(path)));
  }
  make_directory(path.back(), inherited_metadata(present));
  if (!try_enter(path)) {
    fail_errno("open its directory");
  }
  if (purpose == Purpose::whiteout) {
    placeholders_.insert(status_of(current()).st_ino);
  }
}

int LayerWriter::replacing(const std::string& name, const std::function<int()>& create) {
  const int result = create();
  if (result >= 0 || errno != EEXIST) {
    return result;
  }
  discard(current(), name);
  return create();
}

void LayerWriter::discard(BorrowedFd parent, const std::string& name) {
  if (replaced_) {
    set_contents_aside(parent, name);
  }
  remove_tree(parent, name);
}

// A file that is kept also keeps its inode number from being used again.
void LayerWriter::set_contents_aside(BorrowedFd parent, const std::string& name) {
  const auto status = try_status_of(parent, name);
  if (status && S_ISDIR(status->st_mode)) {
    const Fd directory = open_subdirectory(parent, name);
    for (const std::string& child : list_directory(directory)) {
      set_contents_aside(directory, child);
    }
  } else if (status && S_ISREG(status->st_mode) && status->st_size > 0) {
    check(::renameat(parent.get(), name.c_str(), replaced_.get(),
                     std::to_string(status->st_ino).c_str()),
          "set the earlier {} aside", quote(name));
  }
}

void LayerWriter::make_directory(const std::string& name, const Metadata& metadata) {
  const BorrowedFd parent = current();
  const auto create = [&] {
    return ::mkdirat(parent.get(), name.c_str(), (metadata.mode & ACCESSPERMS) | S_IRWXU);
  };
  if (create() < 0) {
    if (errno != EEXIST) {
      fail_errno("create the directory {}", quote(name));
    }
    if (S_ISDIR(try_status_of(parent, name).value().st_mode)) {
      remove_attributes(parent, name);
    } else {
      discard(parent, name);
      check(create(), "create the directory {}", quote(name));
      // What it replaces was hiding the lower layers.
      make_opaque(open_subdirectory(parent, name), stack_.attributes());
    }
  }
  if (!placeholders_.empty()) {
    placeholders_.erase(try_status_of(parent, name).value().st_ino);
  }
  describe(name, metadata);
}

void LayerWriter::drop_inherited_acls(const std::string& name) const {
  if (open_.back().has_default_acl) {
    remove_attributes(current(), name);
  }
}

void LayerWriter::describe(const std::string& name, const Metadata& metadata) {
  drop_inherited_acls(name);
  write_metadata(current(), name, metadata, warnings_);
}

}  // namespace hutch::images
