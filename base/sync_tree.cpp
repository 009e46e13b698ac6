#include "base/sync_tree.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <functional>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

// Work is counted in the bytes that a disk writes in the same time.
constexpr std::int64_t cost_of_look = 2 << 10;
constexpr std::int64_t cost_of_sync = 256 << 10;
/// This much is spent without asking what else is unsaved.
constexpr std::int64_t negligible_cost = 16 * cost_of_sync;

/// Returns how much the whole host has yet to write, or 0 if it does not tell.
std::int64_t unsaved_bytes() {
  const std::string table = try_read_file(current_directory, "/proc/meminfo").value_or("");
  std::int64_t kibibytes = 0;
  for (const std::string_view line : split(table, '\n')) {
    if (line.starts_with("Dirty:") || line.starts_with("Writeback:")) {
      kibibytes +=
          parse_integer<std::int64_t>(cut(trim(cut(line, ':').after.value_or("")), ' ').before)
              .value_or(0);
    }
  }
  return kibibytes << 10;
}

/// Whether the filesystem logs changes in order, so that to sync one saves all the earlier ones.
bool has_ordered_log(BorrowedFd directory) {
  struct statfs filesystem {};
  check(::fstatfs(directory.get(), &filesystem), "examine a filesystem");
  if (filesystem.f_type != EXT4_SUPER_MAGIC) {
    return filesystem.f_type == XFS_SUPER_MAGIC;
  }
  const dev_t device = status_of(directory).st_dev;
  const std::string disk = read_link(
      current_directory, fmt::format("/sys/dev/block/{}:{}", major(device), minor(device)));
  const std::string task = read_file(
      current_directory, fmt::format("/sys/fs/ext4/{}/journal_task", split_path(disk).name));
  return !task.starts_with("<none>");
}

/// Visits the entries of a tree that have changed, each directory before its contents. Throws if
/// the tree is too deep, or if `on_look` does.
struct ChangedEntries {
  using Visit = std::function<void(BorrowedFd parent, const std::string& name, const struct stat&)>;

  void walk(BorrowedFd directory, int levels_left = 64) const {
    if (levels_left == 0) {
      fail(ErrorCode::unsupported, "the tree is too deep");
    }
    for_each_name(directory, [&](std::string_view text) {
      on_look();
      const std::string name(text);
      const auto status = try_status_of(directory, name);
      if (status && to_duration(status->st_ctim).count() >= changed_since) {
        visit(directory, name, *status);
      }
      if (const Fd child = status && S_ISDIR(status->st_mode)
                               ? try_open_file(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW)
                               : Fd()) {
        walk(child, levels_left - 1);
      }
    });
  }

  std::int64_t changed_since;
  std::function<void()> on_look;
  Visit visit;
};

bool can_be_opened(const struct stat& status) {
  return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
}

/// A sandbox may have put a FIFO in the entry's place, or hold a lease on it.
Fd try_open_entry(BorrowedFd parent, const std::string& name) {
  return try_open_file(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
}

void start_writing_entry(BorrowedFd parent, const std::string& name, const struct stat& status) {
  if (const Fd file =
          S_ISREG(status.st_mode) && status.st_size > 0 ? try_open_entry(parent, name) : Fd()) {
    ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
}

struct TreeSurvey {
  std::int64_t entries = 0;
  /// Links and special files, which have no fsync(2).
  bool has_unopenable = false;
};

/// Throws if the tree cannot be synced entry by entry, or if that would take longer than to write
/// what others have left unsaved.
TreeSurvey survey_tree(BorrowedFd directory, std::int64_t changed_since) {
  TreeSurvey survey;
  std::int64_t cost = 0;
  std::int64_t own_bytes = 0;
  std::optional<std::int64_t> unsaved;
  const auto on_look = [&] {
    ++survey.entries;
    cost += cost_of_look;
    if (cost > negligible_cost &&
        cost > (unsaved ? *unsaved : unsaved.emplace(unsaved_bytes())) - own_bytes) {
      fail(ErrorCode::unsupported, "that is less work");
    }
  };
  const auto count = [&](BorrowedFd, const std::string&, const struct stat& status) {
    if (can_be_opened(status)) {
      cost += cost_of_sync;
      own_bytes += status.st_blocks * S_BLKSIZE;
    } else if (!std::exchange(survey.has_unopenable, true) && !has_ordered_log(directory)) {
      fail(ErrorCode::unsupported, "only that saves a link or a special file there");
    }
  };
  ChangedEntries{changed_since, on_look, count}.walk(directory);
  return survey;
}

/// Sets `failure` if the disk failed, and throws if the walk did.
void sync_entries(BorrowedFd directory, std::int64_t changed_since, std::optional<Error>& failure) {
  const TreeSurvey survey = survey_tree(directory, changed_since);
  const auto sync = [&](BorrowedFd file) {
    // A FIFO that took a file's place has nothing to sync.
    if (::fsync(file.get()) < 0 && errno != EINVAL) {
      throw failure.emplace(system_error(errno, "sync the store"));
    }
  };
  // A sandbox that shares the tree must not keep us here by adding to it.
  std::int64_t looks_left = 4 * survey.entries + 64;
  const auto on_look = [&] {
    if (--looks_left < 0) {
      fail(ErrorCode::unsupported, "the tree keeps growing");
    }
  };
  // The disk gets all the data at once, and one commit of a journal then covers many files.
  ChangedEntries{changed_since, on_look, start_writing_entry}.walk(directory);
  ChangedEntries{
      changed_since, on_look,
      [&](BorrowedFd parent, const std::string& name, const struct stat& status) {
        if (const Fd file = can_be_opened(status) ? try_open_entry(parent, name) : Fd()) {
          sync(file);
        }
      }}
      .walk(directory);
  if (survey.has_unopenable) {
    // This changes only the ctime, which puts the directory behind them in the log.
    check(::fchown(directory.get(), -1, -1), "touch a directory");
  }
  sync(directory);
  HUTCH_DEBUG("synced a tree of {} entries", survey.entries);
}

}  // namespace

void sync_tree(BorrowedFd directory, std::int64_t changed_since) {
  std::optional<Error> failure;
  try {
    sync_entries(directory, changed_since, failure);
  } catch (const Error& reason) {
    // The kernel reports a failed write only once, so a second sync could hide it.
    if (failure) {
      throw;
    }
    check(::syncfs(directory.get()), "sync the store");
    HUTCH_DEBUG("synced the whole filesystem: {}", reason.message());
  }
}

void start_writing_tree(BorrowedFd directory) {
  // Small files cost far less when the disk gets them all together.
  const auto start_large = [](BorrowedFd parent, const std::string& name,
                              const struct stat& status) {
    if (status.st_size >= cost_of_sync) {
      start_writing_entry(parent, name, status);
    }
  };
  (void)guarded([&] { ChangedEntries{0, [] {}, start_large}.walk(directory); });
}

}  // namespace hutch
