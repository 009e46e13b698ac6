#include "images/store/conversion.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "images/jobs/runner.hpp"
#include "images/store.hpp"

namespace hutch::images {
namespace {

/// Waits for the starts that hold the lock, but not for a pull or a build.
std::optional<FileLock> try_lock_out_readers(const Catalog& catalog) {
  for (int attempts_left = 10;; --attempts_left) {
    std::optional<FileLock> lock = FileLock::try_acquire(catalog.fd(), FileLock::Mode::exclusive);
    if (lock || attempts_left == 0) {
      return lock;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

std::vector<Digest> find_replaced_archives(const Catalog& catalog) {
  std::vector<Digest> replaced;
  for (const auto& [diff_id, users] : find_archive_users(catalog)) {
    if (users.empty()) {
      replaced.push_back(diff_id);
    }
  }
  return replaced;
}

/// Deletes some of the archives that splits have replaced. Returns false if it has deleted none.
bool delete_some_archives(const Catalog& catalog) {
  constexpr std::size_t most_open_files = 128;
  if (find_replaced_archives(catalog).empty()) {
    return false;
  }
  check(::fsync(catalog.open_area(area::splits).get()), "sync the store's splits");
  check(::fsync(catalog.fd().get()), "sync the store");
  // A file is freed when it is closed, so that slow part comes after the unlocking.
  std::vector<Fd> deleted;
  // A job that is under way may be counting on an archive, and may be an older Hutch's.
  if (const std::optional<FileLock> lock = try_lock_out_readers(catalog)) {
    for (const Digest& diff_id : find_replaced_archives(catalog)) {
      if (deleted.size() < most_open_files) {
        deleted.push_back(open_file(catalog.fd(), path_in(area::archives, diff_id), O_PATH));
        remove_file(catalog.fd(), path_in(area::archives, diff_id));
      }
    }
  }
  return !deleted.empty();
}

bool delete_replaced_archives(const Catalog& catalog) {
  bool has_deleted = false;
  while (delete_some_archives(catalog)) {
    has_deleted = true;
  }
  return has_deleted;
}

void convert_store(const Catalog& catalog, const Setup& setup, Verbosity verbosity) {
  const auto turn =
      FileLock::try_acquire(catalog.open_area(area::archives), FileLock::Mode::exclusive);
  if (!turn) {
    return;  // Another command is at it.
  }
  delete_replaced_archives(catalog);
  const auto has_users = [](const auto& archive) { return !archive.second.empty(); };
  // On a full disk, the space that one round frees lets the next one go on.
  while (std::ranges::any_of(find_archive_users(catalog), has_users)) {
    run_job(setup, ConvertJob{}, verbosity);
    if (!delete_replaced_archives(catalog)) {
      break;
    }
  }
}

}  // namespace

ArchiveUsers find_archive_users(const Catalog& catalog) {
  const auto has = [&](const char* area, const Digest& key) {
    return try_status_of(catalog.fd(), path_in(area, key)).has_value();
  };
  ArchiveUsers archives;
  for (const Digest& id : catalog.keys_in(area::records)) {
    std::vector<Digest> stack = catalog.record(id).value_or(Record()).diff_ids;
    for (std::vector<Digest> chain = chain_ids(stack); !chain.empty();
         chain.pop_back(), stack.pop_back()) {
      if (!has(area::archives, stack.back())) {
        continue;
      }
      std::set<std::vector<Digest>>& users = archives[stack.back()];
      if (!has(area::splits, chain.back()) || !has(area::layers, chain.back())) {
        users.insert(stack);
      }
    }
  }
  return archives;
}

void Store::convert(Verbosity verbosity) const {
  if (finder_.own().keys_in(area::archives).empty()) {
    return;
  }
  try {
    convert_store(finder_.own(), setup_, verbosity);
  } catch (const Error& error) {
    if (error.error_number() == ECANCELED) {
      throw;
    }
    if (verbosity != Verbosity::silent) {
      write_all(standard_error,
                fmt::format("hutch: warning: the store keeps its archives for now: {}\n",
                            error.message()));
    }
  }
}

}  // namespace hutch::images
