#include "runtime/workspace/memory_store.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <map>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/memory_history.hpp"
#include "runtime/workspace/memory_scan.hpp"
#include "runtime/workspace/request.hpp"
#include "runtime/workspace/resources.hpp"

namespace hutch::workspace {
namespace {

constexpr const char* created_file = "created";
/// Lists the writers in the order of their last commands.
constexpr const char* writers_file = "writers";
constexpr const char* watcher_file = "watcher";
using Writers = std::vector<MemoryWriter>;

std::string path_of(const std::string& store_path, const std::string& name) {
  check_name(name);
  return fmt::format("{}/{}/{}", store_path, MemoryStore::area, name);
}

[[noreturn]] void fail_missing(const std::string& name) {
  fail(ErrorCode::not_found, "there is no memory store {}; see 'hutch memory-store create'",
       quote(name));
}

Writers read_writers(BorrowedFd directory) {
  const auto stored = try_read_file(directory, writers_file);
  try {
    return stored ? decode_message<Writers>(*stored) : Writers();
  } catch (const std::exception&) {
    return {};  // It is not synced, so a power cut may have damaged it.
  }
}

Writers writers_after(const Revise& job, Writers writers) {
  // If the list has changed meanwhile, a writer that had ended may have started again.
  if (writers == job.writers) {
    writers = job.running_writers;
  }
  if (job.next) {
    std::erase(writers, *job.next);
    writers.push_back(*job.next);
  }
  return writers;
}

bool has_new_writer(const Revise& job, const Writers& writers) {
  return job.next && (writers.empty() || writers.back() != *job.next);
}

/// The caller holds the store's lock, and has read `writers` since it took that.
void save_writers(BorrowedFd directory, const Revise& job, const Writers& writers) {
  if (const Writers after = writers_after(job, writers); after != writers) {
    replace_file(directory, writers_file, encode_message(after), Durability::cached);
  }
}

std::vector<FileChange> find_changes(const MemoryIndex& last, const MemoryScan& scan) {
  std::vector<FileChange> changes;
  for (const auto& [path, file] : scan.files) {
    const auto before = last.files.find(path);
    if (before == last.files.end() || before->second.content != file.content) {
      changes.push_back(
          {before == last.files.end() ? FileChange::Kind::added : FileChange::Kind::changed, path});
    }
  }
  for (const auto& entry : last.files) {
    if (!scan.files.contains(entry.first)) {
      changes.push_back({FileChange::Kind::deleted, entry.first});
    }
  }
  std::ranges::sort(changes, {}, &FileChange::path);
  return changes;
}

void attribute(MemoryRevision& revision, const Writers& writers) {
  for (const MemoryWriter& writer : writers) {
    if (writer == writers.back()) {
      revision.session_id = writer.session_id;
    } else {
      revision.concurrent_sessions.push_back(writer.session_id);
    }
  }
}

}  // namespace

Revised perform(const Revise& job, BorrowedFd inotify) {
  const Fd directory = open_directory(current_directory, job.directory);
  // Each save replaces this file, so it shows whether another process has saved meanwhile.
  const Fd index_file = try_open_file(directory, memory_index_file, O_PATH);
  const MemoryIndex last = read_index(directory);
  MemoryScan scan = scan_memories(open_directory(directory, "files"), last, inotify);
  MemoryRevision revision{.time = format_time(scan.last_change),
                          .changes = find_changes(last, scan)};

  Writers writers = read_writers(directory);
  const bool must_save = has_new_writer(job, writers) || !revision.changes.empty();
  const auto lock = must_save && job.may_wait
                        ? FileLock::acquire(directory, FileLock::Mode::exclusive)
                        : FileLock::try_acquire(directory, FileLock::Mode::exclusive);
  if (!is_at(directory, current_directory, job.directory) ||
      !is_at(index_file, directory, memory_index_file)) {
    return {false};
  }
  if (!lock) {
    return {!must_save, !must_save && scan.is_watched};
  }

  writers = read_writers(directory);
  attribute(revision, writers);
  if (scan.files != last.files) {
    save_revision(directory, {last.revisions, last.kept_bytes, std::move(scan.files)},
                  std::move(revision), scan.contents);
  }
  save_writers(directory, job, writers);
  return {true, scan.is_watched};
}

void MemoryStore::create(const StoreDirectory& store, const std::string& name,
                         const std::string& content) {
  check_name(name);
  const Draft draft(store);
  const Fd files = ensure_directory(draft.fd(), "files", 0700);
  // Any user of any image may write. Other users of the host cannot enter the store.
  check(::fchmod(files.get(), 0777), "open the memory store to every user");
  if (!content.empty()) {
    const Fd source = open_source(store, content);
    clone_tree(open_directory(source, "."), files, CloneMode::writable);
    perform(Revise{draft.path()});
    draft.sync();
  }
  replace_file(draft.fd(), created_file, format_time(now_in_nanoseconds()), Durability::synced);
  if (!draft.try_publish(ensure_directory(store.fd(), MemoryStore::area, 0700), name)) {
    fail(ErrorCode::conflict, "the memory store {} exists already", quote(name));
  }
}

std::vector<MemoryStoreInfo> MemoryStore::list(const StoreDirectory& store) {
  std::vector<MemoryStoreInfo> found;
  for (const auto& [name, created] : read_from_each(store.fd(), MemoryStore::area, created_file)) {
    found.push_back({name, created});
  }
  return found;
}

std::string MemoryStore::files_path(const std::string& store_path, const std::string& name) {
  return path_of(store_path, name) + "/files";
}

MemoryStore::MemoryStore(const StoreDirectory& store, const std::string& name)
    : store_(store),
      name_(name),
      path_(path_of(store.path(), name)),
      directory_(try_open_file(current_directory, path_, O_RDONLY | O_DIRECTORY)) {
  if (!directory_) {
    fail_missing(name);
  }
}

void MemoryStore::revise(const IsRunning& is_running, const std::optional<MemoryWriter>& next,
                         MemoryWatch* watch) const {
  while (!scan_once(is_running, next, true, watch)) {
    throw_if_interrupted();
  }
}

void MemoryStore::try_revise(const IsRunning& is_running) const {
  (void)scan_once(is_running, {}, false, nullptr);
}

bool MemoryStore::scan_once(const IsRunning& is_running, const std::optional<MemoryWriter>& next,
                            bool may_wait, MemoryWatch* watch) const {
  Revise job{
      .directory = path_, .writers = read_writers(directory_), .next = next, .may_wait = may_wait};
  // This comes before the scan, so the scan sees every change of a writer that has ended.
  std::ranges::copy_if(job.writers, std::back_inserter(job.running_writers), is_running);
  return in_context("recording the history of " + context(), [&] {
    const MemoryWatch::Check seen = watch != nullptr ? watch->check() : MemoryWatch::Check();
    if (seen.is_unchanged) {
      update_writers(job);
      return true;
    }
    const Revised result = seen.inotify ? perform_as_root(job, seen.inotify) : perform_as_root(job);
    HUTCH_DEBUG("scanned {}", context());
    if (result.is_watched) {
      watch->confirm_scan();
    }
    return result.is_current;
  });
}

void MemoryStore::update_writers(const Revise& job) const {
  if (writers_after(job, job.writers) == job.writers) {
    return;
  }
  if (const auto lock = has_new_writer(job, job.writers)
                            ? FileLock::acquire(directory_, FileLock::Mode::exclusive)
                            : FileLock::try_acquire(directory_, FileLock::Mode::exclusive)) {
    save_writers(directory_, job, read_writers(directory_));
  }
}

bool MemoryStore::is_large() const {
  constexpr off_t index_of_some_sixty_files = 8 << 10;
  const auto index = try_status_of(directory_, memory_index_file);
  return index && index->st_size >= index_of_some_sixty_files;
}

std::string MemoryStore::watcher() const {
  const std::string id = try_read_file(directory_, watcher_file).value_or("");
  return is_lower_hex(id) ? id : "";
}

void MemoryStore::set_watcher(const std::string& container_id) const {
  replace_file(directory_, watcher_file, container_id, Durability::cached);
}

std::vector<MemoryRevision> MemoryStore::history() const {
  return in_context(context(), [&] { return read_history(directory_); });
}

std::string MemoryStore::read(const std::string& path, std::optional<int> revision) const {
  return in_context(context(), [&] { return read_version(directory_, path, revision); });
}

std::string MemoryStore::context() const {
  return fmt::format("the memory store {}", quote(name_));
}

void MemoryStore::lock() {
  if (!lock_) {
    lock_.emplace(FileLock::acquire(directory_, FileLock::Mode::exclusive));
  }
  if (!is_at(directory_, current_directory, path_)) {
    fail_missing(name_);
  }
}

void MemoryStore::remove() && {
  lock();
  discard(store_, path_);
  lock_.reset();
  delete_discarded(store_);
}

}  // namespace hutch::workspace
