#include "runtime/workspace/memory_history.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/units.hpp"
#include "images/digest.hpp"
#include "runtime/workspace/jobs.hpp"

namespace hutch::workspace {
namespace {

using Kind = FileChange::Kind;

constexpr const char* index_file = "index";
constexpr std::size_t largest_record = std::size_t{1} << 30;
// Sandboxes choose what there is to keep, and others wait while it is read.
constexpr std::uint64_t most_kept_by_store = 256 << 20;
constexpr std::uint64_t most_read_at_once = 16 << 20;
constexpr std::uint64_t block_size = 4096;

std::int64_t nanoseconds(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

MemoryIndex read_index(BorrowedFd directory) {
  const auto content = try_read_file(directory, index_file, largest_record);
  return content ? decode_message<MemoryIndex>(*content) : MemoryIndex{};
}

StoredRevision read_revision(BorrowedFd directory, int number) {
  return decode_message<StoredRevision>(
      read_file(directory, fmt::format("history/{}", number), largest_record));
}

/// Reads a store's files while sandboxes change them.
class Scan {
 public:
  Scan(BorrowedFd directory, const MemoryIndex& last)
      : kept_bytes(last.kept_bytes),
        objects_(ensure_directory(directory, "objects", 0700)),
        last_(last) {
    add_contents(open_directory(directory, "files"), "", 0);
  }

  std::map<std::string, MemoryIndex::File> files;
  std::int64_t last_change = 0;
  std::uint64_t kept_bytes;

 private:
  void add_contents(BorrowedFd directory, const std::string& prefix, std::size_t level) {
    last_change = std::max(last_change, nanoseconds(status_of(directory).st_ctim));
    for (const std::string& name : list_directory(directory)) {
      // Whatever the name comes to mean, this descriptor keeps its type.
      const Fd entry = try_open_file(directory, name, O_PATH | O_NOFOLLOW);
      if (!entry) {
        continue;
      }
      const struct stat status = status_of(entry);
      if (S_ISDIR(status.st_mode) && level < deepest_level) {
        add_contents(entry, prefix + name + "/", level + 1);
      } else {
        add(entry, prefix + name, status);
      }
    }
  }

  void add(BorrowedFd entry, const std::string& path, const struct stat& status) {
    // File times move in ticks, so a write in the same tick as this look would go unnoticed.
    constexpr std::int64_t longest_tick = 1'000'000'000;
    const std::int64_t changed = nanoseconds(status.st_ctim);
    last_change = std::max(last_change, changed);
    const std::string stamp = fmt::format("{} {} {}", status.st_ino, status.st_size, changed);
    const auto known = last_.files.find(path);
    const bool is_known = known != last_.files.end();
    const bool looks_same = is_known && known->second.stamp == stamp;
    if (looks_same && known->second.settled) {
      files.insert(*known);
      return;
    }
    if (S_ISLNK(status.st_mode)) {
      files[path] = {stamp, "link " + read_link(entry, "")};
    } else if (!S_ISREG(status.st_mode) || !reserve(status.st_size)) {
      files[path] = {stamp, looks_same ? known->second.content : stamp};
    } else if (const auto digest = keep(entry, status.st_size)) {
      files[path] = {stamp, *digest, started_ - changed > longest_tick};
    } else if (is_known) {
      files.insert(*known);
    }
  }

  /// Whether a file of this size may still be read.
  bool reserve(std::uint64_t size) {
    const std::uint64_t total = read_bytes_ + std::max(size, block_size);
    if (size > largest_kept_memory || total > most_read_at_once) {
      return false;
    }
    read_bytes_ = total;
    return true;
  }

  /// Nothing if a sandbox holds a lease on it: waiting for that would stall every other.
  std::optional<std::string> keep(BorrowedFd entry, off_t size) {
    const Fd file(::open(proc_path(entry).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file && errno == EWOULDBLOCK) {
      return std::nullopt;
    }
    check(file.get(), "read a memory");
    std::string content(size, '\0');
    content.resize(read_some(file, content));
    std::string name = images::Digest::of(content).hex();
    const auto object = try_status_of(objects_, name);
    // Objects are not synced, so a power cut can leave one short.
    if ((!object || object->st_size != std::ssize(content)) && kept_bytes < most_kept_by_store) {
      replace_file(objects_, name, content, Durability::cached);
      kept_bytes += std::max<std::uint64_t>(content.size(), block_size);
    }
    return name;
  }

  std::uint64_t read_bytes_ = 0;
  Fd objects_;
  const MemoryIndex& last_;
  std::int64_t started_ = now_in_nanoseconds();
};

StoredRevision find_changes(const MemoryIndex& last, const Scan& scan) {
  StoredRevision stored;
  std::vector<FileChange>& changes = stored.revision.changes;
  for (const auto& [path, file] : scan.files) {
    const auto before = last.files.find(path);
    if (before == last.files.end() || before->second.content != file.content) {
      changes.push_back({before == last.files.end() ? Kind::added : Kind::changed, path});
      stored.contents[path] = file.content;
    }
  }
  for (const auto& entry : last.files) {
    if (!scan.files.contains(entry.first)) {
      changes.push_back({Kind::deleted, entry.first});
    }
  }
  std::ranges::sort(changes, {}, &FileChange::path);
  return stored;
}

}  // namespace

Finished perform(const Revise& job) {
  const Fd directory = open_directory(current_directory, job.directory);
  const MemoryIndex last = read_index(directory);
  Scan scan(directory, last);
  StoredRevision stored = find_changes(last, scan);
  MemoryRevision& revision = stored.revision;
  const MemoryIndex index{last.revisions + (revision.changes.empty() ? 0 : 1), scan.kept_bytes,
                          std::move(scan.files)};
  if (!revision.changes.empty()) {
    revision.number = index.revisions;
    revision.time = format_time(scan.last_change);
    revision.session_id = job.session_id;
    revision.concurrent_sessions = job.concurrent_sessions;
    replace_file(ensure_directory(directory, "history", 0700), std::to_string(revision.number),
                 encode_message(stored), Durability::synced);
  }
  if (index.files != last.files) {
    replace_file(directory, index_file, encode_message(index), Durability::synced);
  }
  return {};
}

std::vector<MemoryRevision> read_history(BorrowedFd directory) {
  std::vector<MemoryRevision> history;
  for (int number = 1, last = read_index(directory).revisions; number <= last; ++number) {
    history.push_back(read_revision(directory, number).revision);
  }
  return history;
}

std::string read_version(BorrowedFd directory, const std::string& path,
                         std::optional<int> revision) {
  const int last = read_index(directory).revisions;
  if (revision && (*revision < 1 || *revision > last)) {
    fail(ErrorCode::not_found, "it has no revision {}; see 'hutch memory-store log'", *revision);
  }
  for (int number = revision.value_or(last); number > 0; --number) {
    const StoredRevision stored = read_revision(directory, number);
    if (const auto found = stored.contents.find(path); found != stored.contents.end()) {
      const auto digest = images::Digest::try_from_hex(found->second);
      auto content = digest ? try_read_file(directory, "objects/" + digest->hex()) : std::nullopt;
      if (!content) {
        fail(ErrorCode::not_found,
             "that version of {} was not kept: only regular files of up to {} are, and at most {} "
             "for a revision and {} in all",
             quote(path), format_size(largest_kept_memory), format_size(most_read_at_once),
             format_size(most_kept_by_store));
      }
      images::Digest::of(*content).require(*digest, quote(path));
      return std::move(*content);
    }
    if (std::ranges::count(stored.revision.changes, path, &FileChange::path) > 0) {
      break;
    }
  }
  fail(ErrorCode::not_found, "it has no file {} at revision {}", quote(path),
       revision.value_or(last));
}

}  // namespace hutch::workspace
