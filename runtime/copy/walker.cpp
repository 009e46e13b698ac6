#include "runtime/copy/walker.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"

namespace hutch::copy {
namespace {

Kind kind_of(mode_t mode) {
  switch (mode & S_IFMT) {
    case S_IFDIR:
      return Kind::directory;
    case S_IFREG:
      return Kind::file;
    case S_IFLNK:
      return Kind::symlink;
    case S_IFIFO:
      return Kind::fifo;
    default:
      return Kind::device_or_socket;
  }
}

}  // namespace

Entry describe(const Original& original, const std::string& name) {
  const struct stat& status = original.status;
  return {.kind = kind_of(status.st_mode),
          .name = name,
          .attributes = {.permissions = status.st_mode & ALLPERMS,
                         .uid = status.st_uid,
                         .gid = status.st_gid,
                         .linked = status.st_nlink > 1 ? 1U : 0U,
                         .modified = status.st_mtim,
                         .size = static_cast<std::uint64_t>(status.st_size)},
          .original = &original};
}

bool Walker::visit(BorrowedFd directory, const std::string& name) {
  const auto status = try_status_of(directory, name);
  if (!status) {
    return false;
  }
  const bool reads_files = options_.content != Options::Content::link;
  if (S_ISDIR(status->st_mode) || (S_ISREG(status->st_mode) && reads_files)) {
    // The name may have been replaced since, so this must neither block nor follow a symlink.
    const Fd file = try_open_file(directory, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    return file && visit({directory, file, status_of(file)}, name);
  }
  return visit({.directory = directory, .status = *status}, name);
}

bool Walker::visit(const Original& original, const std::string& name) {
  Entry entry = describe(original, name);
  if (!is_wanted(entry.kind)) {
    return false;
  }
  if (entry.kind == Kind::directory) {
    check_depth(++depth_, options_.max_depth);
    on_entry_(entry);
    visit_children(original.file);
    --depth_;
    entry = {Kind::leave};
  } else if (const std::string* earlier = find_earlier_path(original.status)) {
    entry.kind = Kind::hard_link;
    entry.target = *earlier;
  } else if (entry.kind == Kind::symlink) {
    entry.target = read_link(original.directory, name);
  }
  on_entry_(entry);
  return true;
}

void Walker::visit_children(BorrowedFd directory) {
  std::vector<std::string> names = list_directory(directory);
  std::ranges::sort(names);
  for (const std::string& name : names) {
    throw_if_interrupted();
    path_.push_back(name);
    visit(directory, name);
    path_.pop_back();
  }
}

std::string Walker::path() const {
  return join(path_, "/");
}

bool Walker::is_wanted(Kind kind) const {
  return (kind != Kind::fifo || options_.types != Options::Types::plain) &&
         (kind != Kind::device_or_socket || options_.types == Options::Types::all);
}

const std::string* Walker::find_earlier_path(const struct stat& status) {
  const bool is_kept = S_ISREG(status.st_mode) ? options_.hard_links != Options::HardLinks::none
                                               : options_.hard_links == Options::HardLinks::all;
  if (!is_kept || status.st_nlink < 2) {
    return nullptr;
  }
  const auto [first, is_new] = first_paths_.try_emplace({status.st_dev, status.st_ino}, path());
  return is_new ? nullptr : &first->second;
}

}  // namespace hutch::copy
