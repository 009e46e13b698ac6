#include "runtime/workspace/draft.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "base/sync_tree.hpp"
#include "base/text.hpp"

namespace hutch::workspace {
namespace {

constexpr const char* draft_name = "draft";

Fd open_scratch(const StoreDirectory& store) {
  return images::Catalog::open(store).open_area(images::area::scratch);
}

}  // namespace

Draft::Draft(const StoreDirectory& store)
    : scratch_(images::Catalog::open(store)),
      directory_(ensure_directory(scratch_.fd(), draft_name, 0700)) {}

std::string Draft::path() const {
  return read_link(current_directory, proc_path(directory_));
}

void Draft::sync() const {
  sync_tree(directory_);
}

bool Draft::try_publish(BorrowedFd parent, const std::string& name) const {
  if (::renameat2(scratch_.fd().get(), draft_name, parent.get(), name.c_str(), RENAME_NOREPLACE) <
      0) {
    if (errno != EEXIST) {
      fail_errno("put {} in place", quote(name));
    }
    return false;
  }
  check(::fsync(parent.get()), "sync the store");
  return true;
}

std::string discard(const StoreDirectory& store, const std::string& path) {
  std::string name = random_hex(16);
  check(::renameat(AT_FDCWD, path.c_str(), open_scratch(store).get(), name.c_str()), "delete {}",
        quote(path));
  return name;
}

void delete_discarded(const StoreDirectory& store) {
  images::remove_abandoned_scratch(images::Catalog::open(store));
}

void delete_discarded(const StoreDirectory& store, const std::string& name) {
  remove_tree(open_scratch(store), name);
}

bool is_at(BorrowedFd file, BorrowedFd parent, const std::string& path) {
  const auto found = try_status_of(parent, path);
  return file && found ? found->st_ino == status_of(file).st_ino : !file && !found;
}

std::map<std::string, std::string> read_from_each(BorrowedFd parent, const std::string& path,
                                                  const std::string& file) {
  std::map<std::string, std::string> contents;
  if (const Fd directory = try_open_file(parent, path, O_RDONLY | O_DIRECTORY)) {
    for (const std::string& name : list_directory(directory)) {
      if (auto content = try_read_file(directory, fmt::format("{}/{}", name, file))) {
        contents.emplace(name, std::move(*content));
      }
    }
  }
  return contents;
}

}  // namespace hutch::workspace
