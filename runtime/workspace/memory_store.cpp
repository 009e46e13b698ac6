#include "runtime/workspace/memory_store.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <map>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "images/digest.hpp"
#include "runtime/copy/file_data.hpp"
#include "runtime/copy/tree.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/memory_history.hpp"
#include "runtime/workspace/request.hpp"
#include "runtime/workspace/resources.hpp"

namespace hutch::workspace {
namespace {

/// A memory store's files as one scan found them.
struct MemoryScan {
  std::map<std::string, MemoryIndex::File> files;
  /// Maps paths to their new bytes, for the files that fit within a revision's limits.
  std::map<std::string, std::string> contents;
  /// The latest ctime, in nanoseconds since 1970.
  std::int64_t last_change = 0;
  /// No file was left for the next scan, and each directory has a watch.
  bool is_watched = false;
};

/// Whether only its content can tell if a file of this size differs from the version `known`.
bool may_be_unchanged(const MemoryIndex::File& known, off_t size) {
  const auto stamp = split(known.stamp, ' ');
  return images::Digest::try_from_hex(known.content) &&
         (stamp.size() < 2 || stamp[1] == std::to_string(size));
}

/// Returns `std::nullopt` if the file is being written, or if a sandbox holds a lease on it. To
/// wait for either would let one sandbox stall the others.
std::optional<std::string> try_read(BorrowedFd entry, const struct stat& status) {
  const Fd file(::open(proc_path(entry).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno == EWOULDBLOCK) {
    return std::nullopt;
  }
  check(file.get(), "read a memory");
  return copy::try_read_version(file, status);
}

class Scanner {
 public:
  Scanner(const MemoryIndex& last, BorrowedFd inotify) : last_(last), inotify_(inotify) {
    scan.is_watched = static_cast<bool>(inotify);
  }

  void add_contents(BorrowedFd directory, const std::string& prefix, std::size_t level) {
    watch(directory);
    scan.last_change =
        std::max(scan.last_change, to_duration(status_of(directory).st_ctim).count());
    for (const std::string& name : list_directory(directory)) {
      // The descriptor keeps its type, even if a sandbox replaces the name.
      const Fd entry = try_open_file(directory, name, O_PATH | O_NOFOLLOW);
      if (!entry) {
        continue;
      }
      const struct stat status = status_of(entry);
      // Each file's path is kept, so long ones would multiply the memory that a sandbox can cost
      // us.
      if (S_ISDIR(status.st_mode) && level < copy::default_max_depth &&
          prefix.size() + name.size() < PATH_MAX) {
        add_contents(entry, prefix + name + "/", level + 1);
      } else {
        scan.is_watched = scan.is_watched && !S_ISDIR(status.st_mode);
        add(entry, prefix + name, status);
      }
    }
  }

  MemoryScan scan;

 private:
  void watch(BorrowedFd directory) {
    // A change through a mapping has no event until the file is closed.
    constexpr std::uint32_t changes =
        IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE;
    scan.is_watched = scan.is_watched && watches_left_-- > 0 &&
                      ::inotify_add_watch(inotify_.get(), proc_path(directory).c_str(),
                                          changes | IN_ONESHOT) >= 0;
  }

  void add(BorrowedFd entry, const std::string& path, const struct stat& status) {
    const std::int64_t changed = to_duration(status.st_ctim).count();
    scan.last_change = std::max(scan.last_change, changed);
    const std::string stamp = fmt::format("{} {} {}", status.st_ino, status.st_size, changed);
    const auto found = last_.files.find(path);
    const MemoryIndex::File* known = found != last_.files.end() ? &found->second : nullptr;
    const bool looks_same = known != nullptr && known->stamp == stamp;
    if (looks_same && known->settled) {
      scan.files[path] = *known;
      return;
    }
    const auto size = static_cast<std::uint64_t>(status.st_size);
    const bool is_small_file = S_ISREG(status.st_mode) && size <= max_kept_file_size;
    const bool settled = !copy::changed_recently(status);
    if (S_ISLNK(status.st_mode)) {
      scan.files[path] = {stamp, "link " + read_link(entry, "")};
    } else if (!is_small_file ||
               (size > room_ && (known == nullptr || !may_be_unchanged(*known, status.st_size)))) {
      scan.files[path] = {stamp, looks_same ? known->content : stamp};
    } else if (auto content = try_read(entry, status)) {
      const std::string digest = images::Digest::of(*content).hex();
      scan.files[path] = {stamp, digest, settled};
      if ((known == nullptr || known->content != digest) && size <= room_) {
        room_ -= size;
        scan.contents[path] = std::move(*content);
      }
    } else {
      // The next scan finds the change.
      scan.is_watched = false;
      if (known != nullptr) {
        scan.files[path] = *known;
      }
    }
  }

  const MemoryIndex& last_;
  BorrowedFd inotify_;
  /// All programs of the user share a limit on watches, which a sandbox must not use up.
  int watches_left_ = 2048;
  std::uint64_t room_ = max_kept_per_revision;
};

/// Reads the files that may differ from `last`, while sandboxes change them. It writes nothing.
MemoryScan scan_memories(BorrowedFd files, const MemoryIndex& last, BorrowedFd inotify) {
  Scanner scanner(last, inotify);
  scanner.add_contents(files, "", 0);
  return std::move(scanner.scan);
}

constexpr const char* memories_area = "memory-stores";
constexpr const char* created_file = "created";
/// Lists the writers in the order of their last commands.
constexpr const char* writers_file = "writers";
constexpr const char* watcher_file = "watcher";
using Writers = std::vector<MemoryWriter>;

std::string path_of(const std::string& store_path, const std::string& name) {
  check_name(name);
  return fmt::format("{}/{}/{}", store_path, memories_area, name);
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
  if (!draft.try_publish(ensure_directory(store.fd(), memories_area, 0700), name)) {
    fail(ErrorCode::conflict, "the memory store {} exists already", quote(name));
  }
}

std::vector<MemoryStoreInfo> MemoryStore::list(const StoreDirectory& store) {
  std::vector<MemoryStoreInfo> found;
  for (const auto& [name, created] : read_from_each(store.fd(), memories_area, created_file)) {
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
