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
      : objects_(ensure_directory(directory, "objects", 0700)), last_(last) {
    add_contents(open_directory(directory, "files"), "", 0);
  }

  std::map<std::string, MemoryIndex::File> files;
  std::int64_t last_change = 0;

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
    std::string stamp = fmt::format("{} {} {}", status.st_ino, status.st_size, changed);
    const auto known = last_.files.find(path);
    if (known != last_.files.end() && known->second.stamp == stamp) {
      files.insert(*known);
    } else {
      files[path] = {started_ - changed > longest_tick ? stamp : "", keep(entry, status)};
    }
  }

  [[nodiscard]] std::string keep(BorrowedFd entry, const struct stat& status) const {
    if (S_ISLNK(status.st_mode)) {
      return "link " + read_link(entry, "");
    }
    if (!S_ISREG(status.st_mode) || status.st_size > static_cast<off_t>(largest_kept_memory)) {
      return fmt::format("other {} {}", status.st_size, nanoseconds(status.st_ctim));
    }
    std::string content(status.st_size, '\0');
    const Fd file(::open(proc_path(entry).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file && errno == EWOULDBLOCK) {
      return "leased";  // Waiting would let a sandbox stall every other.
    }
    check(file.get(), "read a memory");
    content.resize(read_some(file, content));
    std::string name = images::Digest::of(content).hex();
    if (!try_status_of(objects_, name)) {
      replace_file(objects_, name, content, Durability::synced);
    }
    return name;
  }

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
  const MemoryIndex index{last.revisions + (revision.changes.empty() ? 0 : 1),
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
      if (!images::Digest::try_from_hex(found->second)) {
        fail(ErrorCode::invalid_argument,
             "the history keeps only regular files of up to {}, and {} was none",
             format_size(largest_kept_memory), quote(path));
      }
      return read_file(directory, "objects/" + found->second);
    }
    if (std::ranges::count(stored.revision.changes, path, &FileChange::path) > 0) {
      break;
    }
  }
  fail(ErrorCode::not_found, "it has no file {} at revision {}", quote(path),
       revision.value_or(last));
}

}  // namespace hutch::workspace
