#include "runtime/build/secret_files.hpp"

#include <linux/magic.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "base/files.hpp"
#include "base/io.hpp"
#include "base/kernel.hpp"
#include "base/privilege.hpp"
#include "base/variable.hpp"
#include "runtime/build/context.hpp"
#include "runtime/container/mount_tree.hpp"

namespace hutch::build {
namespace {

/// A memfd cannot be mounted, and /dev/shm is open to the sandboxes that have `--ipc host`. So this
/// is in a runtime directory, if the user has one that is a tmpfs.
Fd try_open_memory_for_secrets() {
  // Root's sandboxes need an id-mapped mount, which a tmpfs has only since this version.
  if (is_host_root() && running_kernel() < KernelVersion{6, 3}) {
    return {};
  }
  for (const std::string& path : {secure_variable("XDG_RUNTIME_DIR"), std::string("/run")}) {
    const Fd runtime(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!runtime || container::filesystem_of(runtime) != TMPFS_MAGIC) {
      continue;
    }
    const struct stat status = status_of(runtime);
    if (status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 &&
        ::access(path.c_str(), W_OK) == 0) {
      return ensure_directory(runtime, "hutch-secrets", 0700);
    }
  }
  return {};
}

}  // namespace

std::string SecretFiles::add(images::BuildWorker& worker, std::string_view content,
                             const images::Ownership& ownership) {
  if (!directory_) {
    Fd memory = try_open_memory_for_secrets();
    directory_.emplace(memory ? std::move(memory) : catalog_.open_area(images::area::scratch));
  }
  Fd file =
      open_file(directory_->fd(), std::to_string(files_.size()), O_WRONLY | O_CREAT | O_EXCL, 0600);
  worker.ask<images::Done>(images::SetOwnership{ownership}, std::array<BorrowedFd, 1>{file});
  files_.push_back({std::move(file), content});
  return path_for_worker(files_.back().file);
}

void SecretFiles::fill() {
  directory_.reset();
  for (const EmptyFile& empty : std::exchange(files_, {})) {
    write_all(empty.file, empty.content);
  }
}

}  // namespace hutch::build
