#include "runtime/workspace/memory_scan.hpp"

#include <sys/inotify.h>

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "images/digest.hpp"
#include "runtime/copy/file_data.hpp"
#include "runtime/copy/tree.hpp"

namespace hutch::workspace {
namespace {

// A sandbox chooses how many files there are, and the memory to list them is the host's.
constexpr std::size_t most_entries = 500'000;
constexpr std::size_t most_name_bytes = 64 << 20;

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
    for (const std::string& name : list_within_limits(directory, prefix)) {
      // The descriptor keeps its type, even if a sandbox replaces the name.
      const Fd entry = try_open_file(directory, name, O_PATH | O_NOFOLLOW);
      if (!entry) {
        continue;
      }
      const struct stat status = status_of(entry);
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
  std::vector<std::string> list_within_limits(BorrowedFd directory, const std::string& prefix) {
    std::vector<std::string> names;
    for_each_name(directory, [&](std::string_view name) {
      ++entries_;
      count_bytes(prefix.size() + name.size());
      names.emplace_back(name);
    });
    return names;
  }

  void count_bytes(std::size_t size) {
    name_bytes_ += size;
    if (entries_ > most_entries || name_bytes_ > most_name_bytes) {
      throw Error(ErrorCode::failed,
                  fmt::format("it has more than {} files, or {} MiB of paths; delete some",
                              most_entries, most_name_bytes >> 20),
                  EDQUOT);
    }
  }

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
      count_bytes(size);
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
  std::size_t entries_ = 0;
  std::size_t name_bytes_ = 0;
  std::uint64_t room_ = max_kept_per_revision;
};

}  // namespace

MemoryScan scan_memories(BorrowedFd files, const MemoryIndex& last, BorrowedFd inotify) {
  Scanner scanner(last, inotify);
  scanner.add_contents(files, "", 0);
  return std::move(scanner.scan);
}

}  // namespace hutch::workspace
