#include "runtime/workspace/jobs.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"

namespace hutch::workspace {

Finished perform(const Clone& job) {
  for (const Clone::Tree& tree : job.trees) {
    clone_tree(open_directory(current_directory, tree.from),
               open_directory(current_directory, tree.to), tree.likeness);
  }
  return {};
}

Finished perform(const Replace& job) {
  if (!try_status_of(current_directory, job.from)) {
    return {};
  }
  if (::rename(job.to.c_str(), (job.from + ".replaced").c_str()) < 0 && errno != ENOENT) {
    fail_errno("move {} aside", quote(job.to));
  }
  check(::rename(job.from.c_str(), job.to.c_str()), "replace {}", quote(job.to));
  return {};
}

Helper Helper::start() {
  auto [channel, theirs] = Channel::open_to("hutch-files");
  Child process = spawn({.argv = {helper_path("hutch-files")},
                         .fds = {{}, {}, {}, theirs},
                         .as_namespace_root = true});
  return {std::move(channel), std::move(process)};
}

bool needs_helper() {
  return ::geteuid() != 0;
}

}  // namespace hutch::workspace
