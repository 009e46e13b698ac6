#include "base/remove_tree.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/own_namespace.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

// A sandbox can nest directories deeper than our stack or descriptor table reaches. Whatever lies
// deeper than this is moved up to the top of the tree, for a later pass.
constexpr int deepest_level = 32;

/// Deletes the entry. If it is a directory that is not empty, opens and returns it instead.
Fd remove_or_open(BorrowedFd parent, const std::string& name) {
  if (::unlinkat(parent.get(), name.c_str(), 0) == 0 || errno == ENOENT) {
    return {};
  }
  if (errno == EISDIR &&
      (::unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT)) {
    return {};
  }
  if (errno != ENOTEMPTY) {
    fail_errno("delete {}", quote(name));
  }
  return try_open_file(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

void remove_entries(BorrowedFd top, BorrowedFd directory, int level) {
  for (const std::string& name : list_directory(directory)) {
    if (level == deepest_level) {
      if (::renameat(directory.get(), name.c_str(), top.get(), random_hex(16).c_str()) < 0) {
        fail_errno("delete {}", quote(name));
      }
    } else if (const Fd child = remove_or_open(directory, name)) {
      remove_entries(top, child, level + 1);
      remove_or_open(directory, name);
    }
  }
}

void remove_as_namespace_root(BorrowedFd parent, const std::string& name) {
  auto [channel, theirs] = Channel::open_to("hutch-unshare");
  const Fd directory = open_file(parent, ".", O_PATH);  // `parent` may be `current_directory`.
  Child helper = spawn({.argv = {helper_path("hutch-unshare"), remove_flag, name},
                        .fds = {{}, {}, {}, theirs, directory},
                        .logs = true});
  theirs.reset();
  channel.expect<Removed>();
  helper.wait();
}

}  // namespace

void remove_tree(BorrowedFd parent, const std::string& name) {
  try {
    while (const Fd top = remove_or_open(parent, name)) {
      remove_entries(top, top, 0);
    }
  } catch (const Error& error) {
    if (::geteuid() == 0 || (error.error_number() != EACCES && error.error_number() != EPERM)) {
      throw;
    }
    remove_as_namespace_root(parent, name);
  }
}

}  // namespace hutch
