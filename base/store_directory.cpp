#include "base/store_directory.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/privilege.hpp"
#include "base/store_disk.hpp"
#include "base/text.hpp"
#include "base/variable.hpp"

namespace hutch {
namespace {

constexpr const char* format_file = StoreDirectory::format_file;
constexpr std::string_view format_prefix = "hutch-store ";

std::string default_path() {
  if (std::string chosen = secure_variable("HUTCH_ROOT"); !chosen.empty()) {
    return chosen;
  }
  if (::geteuid() == 0) {
    return "/var/lib/hutch";
  }
  if (const std::string data = secure_variable("XDG_DATA_HOME"); data.starts_with('/')) {
    return data + "/hutch";
  }
  if (const std::string home = secure_variable("HOME"); !home.empty()) {
    return home + "/.local/share/hutch";
  }
  fail(ErrorCode::invalid_argument, "HOME is not set, so there is no default store; pass --root");
}

/// Returns the version, or `std::nullopt` if the directory is not marked as a store.
std::optional<int> check_format(BorrowedFd directory) {
  const auto marker = try_read_file(directory, format_file);
  if (!marker) {
    return std::nullopt;
  }
  for (int version = StoreDirectory::format_version;
       version >= StoreDirectory::oldest_format_version; --version) {
    if (trim(*marker) == fmt::format("{}{}", format_prefix, version)) {
      return version;
    }
  }
  fail(ErrorCode::unsupported,
       "its format is {}, and this Hutch reads versions up to {}; upgrade Hutch or choose another "
       "--root",
       quote(trim(*marker).substr(0, 40)), StoreDirectory::format_version);
}

void write_format(BorrowedFd directory) {
  replace_file(directory, format_file,
               fmt::format("{}{}\n", format_prefix, StoreDirectory::format_version),
               Durability::synced);
}

void require_ours(const struct stat& status) {
  if (status.st_uid != ::geteuid()) {
    fail(ErrorCode::invalid_argument, "it belongs to user {}; choose a --root of your own",
         status.st_uid);
  }
}

/// A mistyped --root must not change the mode of someone's directory and fill it with our files.
void require_empty(BorrowedFd directory) {
  const auto is_foreign = [](const std::string& name) {
    return name != StoreDirectory::lost_and_found &&
           !name.starts_with(StoreDirectory::temporary_prefix) &&
           !name.starts_with(fmt::format(".{}.", format_file));
  };
  if (std::ranges::any_of(list_directory(directory), is_foreign)) {
    fail(ErrorCode::invalid_argument,
         "it holds other files, and is not a Hutch store; choose another directory");
  }
}

void close_to_others(BorrowedFd directory) {
  const struct stat status = status_of(directory);
  require_ours(status);
  if ((status.st_mode & 077) != 0) {
    check(::fchmod(directory.get(), 0700), "close it to other users");
  }
}

/// A rootless store's files have subordinate ids, and mean nothing under other ranges.
void check_ids(BorrowedFd directory) {
  if (::geteuid() != 0 || is_host_root()) {
    return;
  }
  const IdMap uids = read_id_map("uid_map");
  const std::string ours = format_id_map(uids) + format_id_map(read_id_map("gid_map"));
  const auto recorded = try_read_file(directory, "ids");
  if (recorded && *recorded != ours) {
    fail(ErrorCode::conflict,
         "it was filled with other subordinate ids than you have now (see its file 'ids'); restore "
         "your ranges and newuidmap, or choose another --root");
  }
  if (!recorded && count_ids(uids) > 1) {
    replace_file(directory, "ids", ours, Durability::synced);
  }
}

/// Marks it as a store, or else gives it a disk to be marked in its place.
void initialize(BorrowedFd directory) {
  const FileLock lock = FileLock::acquire(directory, FileLock::Mode::exclusive);
  if (check_format(directory) || store_disk::exists_in(directory)) {
    return;
  }
  require_empty(directory);
  close_to_others(directory);
  if (!store_disk::try_create(directory)) {
    write_format(directory);
  }
}

}  // namespace

StoreDirectory::StoreDirectory(Fd directory)
    : directory_(std::move(directory)),
      path_(read_link(current_directory, proc_path(directory_))) {}

std::string StoreDirectory::choose_path(const std::string& path) {
  return path.empty() ? default_path() : path;
}

StoreDirectory StoreDirectory::open(const std::string& path) {
  const std::string chosen = choose_path(path);
  return in_context(fmt::format("the store {}", quote(chosen)), [&] {
    Fd directory = ensure_directory(current_directory, chosen, 0700);
    while (!check_format(directory)) {
      initialize(directory);
      directory = store_disk::enter(std::move(directory));
    }
    close_to_others(directory);
    check_ids(directory);
    return StoreDirectory(std::move(directory));
  });
}

std::optional<StoreDirectory> StoreDirectory::try_open(const std::string& path) {
  const std::string chosen = choose_path(path);
  const auto open_existing = [&]() -> std::optional<StoreDirectory> {
    Fd directory = try_open_file(current_directory, chosen, O_RDONLY | O_DIRECTORY);
    if (!directory) {
      return std::nullopt;
    }
    require_ours(status_of(directory));
    directory = store_disk::enter(std::move(directory));
    if (!check_format(directory)) {
      require_empty(directory);
      return std::nullopt;
    }
    return StoreDirectory(std::move(directory));
  };
  return in_context(fmt::format("the store {}", quote(chosen)), open_existing);
}

void StoreDirectory::upgrade() const {
  if (check_format(directory_) != format_version) {
    write_format(directory_);
  }
}

StoreDirectory StoreDirectory::open_read_only(const std::string& path) {
  return in_context(fmt::format("the image store {}", quote(path)), [&] {
    Fd directory = store_disk::enter(open_directory(current_directory, path));
    if (!check_format(directory)) {
      fail(ErrorCode::invalid_argument,
           "it is not a Hutch store; fill it with 'hutch --root' first");
    }
    return StoreDirectory(std::move(directory));
  });
}

}  // namespace hutch
