#include "runtime/workspace/resources.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/path.hpp"
#include "base/spawn.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/jobs.hpp"

namespace hutch::workspace {
namespace {

constexpr const char* skill_file = "SKILL.md";

bool is_directory(BorrowedFd parent, const std::string& name) {
  const auto status = try_status_of(parent, name);
  return status && S_ISDIR(status->st_mode);
}

void unzip(BorrowedFd zip, BorrowedFd directory) {
  auto [channel, theirs] = Channel::open_to("hutch-unzip");
  const Child helper =
      spawn({.argv = {helper_path("hutch-unzip")}, .fds = {zip, {}, {}, theirs, directory}});
  theirs.reset();
  // The helper is confined, so it cannot write to the debug log itself.
  HUTCH_DEBUG("started hutch-unzip");
  channel.expect<Unzipped>();
  HUTCH_DEBUG("unpacked the zip");
}

/// The zip of a folder has that folder as its one entry. Returns "/FOLDER" for such a zip, or "".
std::string top_of_zip(BorrowedFd unpacked) {
  const std::vector<std::string> names = list_directory(unpacked);
  const bool is_wrapped = names.size() == 1 && is_directory(unpacked, names[0]) &&
                          names[0] != "skills" && names[0] != "scripts";
  return is_wrapped ? "/" + names[0] : "";
}

int count_skill_files(BorrowedFd directory) {
  int count = 0;
  for (const std::string& name : list_directory(directory)) {
    if (is_directory(directory, name)) {
      count += count_skill_files(open_directory(directory, name));
    } else if (name == skill_file) {
      ++count;
    }
  }
  return count;
}

void check_skill(BorrowedFd top) {
  if (const int count = count_skill_files(top); count > 1) {
    fail(ErrorCode::invalid_argument,
         "it has {} files named {}, and a skill has one; add each skill, or add it as a plugin",
         count, skill_file);
  }
  if (const auto status = try_status_of(top, skill_file); !status || !S_ISREG(status->st_mode)) {
    fail(ErrorCode::invalid_argument, "it has no regular file {} at its top", skill_file);
  }
}

/// Returns the copy's path in `draft`.
std::string copy_to(BorrowedFd draft, ResourceKind kind, BorrowedFd source) {
  std::string path = "copy";
  if (S_ISDIR(status_of(source).st_mode)) {
    clone_tree(source, ensure_directory(draft, path, 0700), CloneMode::readable);
  } else if (kind == ResourceKind::upload) {
    clone_tree(source, open_file(draft, path, O_RDWR | O_CREAT, 0600), CloneMode::readable);
  } else {
    const Fd unpacked = ensure_directory(draft, path, 0700);
    unzip(source, unpacked);
    path += top_of_zip(unpacked);
  }
  if (kind == ResourceKind::skill) {
    check_skill(open_directory(draft, path));
  } else if (kind == ResourceKind::plugin && list_directory(open_directory(draft, path)).empty()) {
    fail(ErrorCode::invalid_argument, "it is empty");
  }
  return path;
}

}  // namespace

void import_resource(const StoreDirectory& store, ResourceKind kind, const Resource& resource,
                     BorrowedFd directory) {
  constexpr std::array nouns = {"upload", "skill", "plugin"};
  const char* noun = nouns.at(static_cast<std::size_t>(kind));
  in_context(fmt::format("the {} {}", noun, quote(resource.source)), [&] {
    const Draft draft(store);
    const std::string copy = copy_to(draft.fd(), kind, open_source(store, resource.source));
    draft.sync();
    const auto rename = [&](unsigned flags) {
      return ::renameat2(draft.fd().get(), copy.c_str(), directory.get(), resource.name.c_str(),
                         flags);
    };
    if (rename(RENAME_NOREPLACE) < 0) {
      check(errno == EEXIST ? rename(RENAME_EXCHANGE) : -1, "put it in place");
    }
    check(::fsync(directory.get()), "sync the store");
  });
  HUTCH_DEBUG("copied the {} {} into the store", noun, quote(resource.source));
}

Fd open_source(const StoreDirectory& store, const std::string& path) {
  const Fd found = open_file(current_directory, path, O_PATH);
  if (const mode_t mode = status_of(found).st_mode; !S_ISREG(mode) && !S_ISDIR(mode)) {
    fail(ErrorCode::invalid_argument, "{} is neither a regular file nor a directory", quote(path));
  }
  // A copy of the store would hold every other session's files and secrets, and the copy itself.
  const std::string real = read_link(current_directory, proc_path(found));
  if (is_at_or_below(store.path(), real)) {
    fail(ErrorCode::invalid_argument, "{} holds the store; choose a part of it, or another --root",
         quote(path));
  }
  return Fd(check(::open(proc_path(found).c_str(), O_RDONLY | O_CLOEXEC), "read {}", quote(path)));
}

}  // namespace hutch::workspace
