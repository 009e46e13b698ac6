#include "runtime/workspace/jobs.hpp"

#include <algorithm>
#include <cstdio>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "runtime/copy/pack.hpp"
#include "runtime/copy/tree.hpp"
#include "runtime/workspace/layer_jobs.hpp"

namespace hutch::workspace {

copy::Options options_for(CloneMode mode) {
  using copy::Options;
  Options options;
  if (mode == CloneMode::exact || mode == CloneMode::linked) {
    const bool links = mode == CloneMode::linked;
    options = {.types = Options::Types::all,
               .hard_links = links ? Options::HardLinks::none : Options::HardLinks::all,
               .content = links ? Options::Content::link : Options::Content::copy,
               .owners = Options::Owners::all,
               .keeps_set_id = true,
               .keeps_xattrs = true};
  } else {
    options.content = Options::Content::one_version;
    options.modes =
        mode == CloneMode::writable ? Options::Modes::writable : Options::Modes::readable;
  }
  return options;
}

void clone_tree(BorrowedFd from, BorrowedFd to, CloneMode mode) {
  copy::copy_tree(from, to, options_for(mode));
}

std::size_t Clone::layer_count() const {
  std::size_t most = 0;
  for (const Tree& tree : trees) {
    most = std::max(most, tree.layers.size() + tree.image.size());
  }
  return most;
}

Finished perform(const Clone& job) {
  for (const Clone::Tree& tree : job.trees) {
    if (tree.layers.empty()) {
      clone_tree(open_directory(current_directory, tree.from),
                 open_directory(current_directory, tree.to), tree.mode);
    } else {
      clone_with_layers(tree);
    }
    HUTCH_DEBUG("copied {} to {}", quote(tree.from), quote(tree.to));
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
  HUTCH_DEBUG("replaced {}", quote(job.to));
  return {};
}

Finished perform(const Pack& job, BorrowedFd socket) {
  job.unpacks ? copy::unpack_trees(socket, job.directories)
              : copy::pack_trees(job.directories, socket);
  return {};
}

Helper Helper::start() {
  auto [channel, theirs] = Channel::open_to("hutch-files");
  Child process = spawn({.argv = {helper_path("hutch-files")},
                         .fds = {{}, {}, {}, theirs},
                         .as_namespace_root = true,
                         .logs = true});
  return {std::move(channel), std::move(process)};
}

}  // namespace hutch::workspace
