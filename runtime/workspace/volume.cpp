#include "runtime/workspace/volume.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "base/interruptible_lock.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "base/units.hpp"
#include "runtime/workspace/draft.hpp"

namespace hutch::workspace {
namespace {

constexpr const char* volume_record_file = "volume.json";
constexpr const char* volume_users_name = "users";
/// Docker's clients tell an anonymous volume by this label.
constexpr const char* anonymous_volume_label = "com.docker.volume.anonymous";

bool is_volume_name(std::string_view name) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789-._";
  return name.size() >= 2 && name.size() <= NAME_MAX && name.find_first_of("-._") != 0 &&
         to_lower(name).find_first_not_of(letters) == std::string::npos;
}

void write_volume_user(BorrowedFd volume, const std::string& container_id, Durability durability) {
  const Fd users = ensure_directory(volume, volume_users_name, 0700);
  if (::mknodat(users.get(), container_id.c_str(), S_IFREG | 0600, 0) < 0 && errno != EEXIST) {
    fail_errno("record the use of a volume");
  }
  if (durability == Durability::synced) {
    check(::fsync(users.get()), "sync the store");
  }
}

VolumeRecord make_volume_record(const NewVolume& wanted) {
  VolumeRecord record{now_in_nanoseconds(), wanted.labels, wanted.anonymous, wanted.project};
  for (const auto& label : record.labels) {
    in_context("a label", [&] { check_text(label.first + "=" + label.second); });
  }
  if (wanted.anonymous) {
    record.labels.emplace(anonymous_volume_label, "");
  }
  return record;
}

}  // namespace

void check_volume_name(std::string_view name) {
  if (!is_volume_name(name)) {
    fail(ErrorCode::invalid_argument,
         "the volume name {} must be 2 to {} letters, digits, dots, hyphens and underscores, and "
         "start with a letter or digit",
         quote(name.substr(0, NAME_MAX)), NAME_MAX);
  }
}

void check_volume_driver(std::string_view driver, bool has_options) {
  if ((!driver.empty() && driver != "local") || has_options) {
    fail(ErrorCode::unsupported,
         "the only volume driver is 'local', and it takes no options; mount the filesystem on the "
         "host and bind it with -v, or use --tmpfs");
  }
}

std::string Volume::path_of(const std::string& store_path, const std::string& name) {
  return fmt::format("{}/{}/{}", store_path, area, name);
}

std::string Volume::files_path(const std::string& store_path, const std::string& name) {
  return fmt::format("{}/{}", path_of(store_path, name), files_name);
}

std::string Volume::random_name() {
  return random_hex(64);
}

std::optional<Volume> Volume::try_open(const StoreDirectory& store, const std::string& name) {
  Fd directory = is_volume_name(name) ? try_open_file(store.fd(), fmt::format("{}/{}", area, name),
                                                      O_RDONLY | O_DIRECTORY)
                                      : Fd();
  return directory ? std::optional(Volume(store, name, std::move(directory))) : std::nullopt;
}

Volume Volume::open(const StoreDirectory& store, const std::string& name) {
  auto volume = try_open(store, name);
  if (!volume) {
    fail(ErrorCode::not_found, "there is no volume {}; see 'hutch volume ls'", quote(name));
  }
  return std::move(*volume);
}

bool Volume::try_create(const StoreDirectory& store, const NewVolume& wanted) {
  check_volume_name(wanted.name);
  const std::string json = encode(make_volume_record(wanted));
  if (json.size() > default_file_limit) {
    fail(ErrorCode::invalid_argument, "the volume's labels take more than {}",
         format_size(default_file_limit));
  }
  const Draft draft(store);
  const Fd files = ensure_directory(draft.fd(), files_name, 0755);
  check(::fchmod(files.get(), 0755), "set the mode of a volume");
  if (wanted.project != 0) {
    quota::join(files, wanted.project);
  }
  if (!wanted.user.empty()) {
    write_volume_user(draft.fd(), wanted.user, Durability::cached);
  }
  replace_file(draft.fd(), volume_record_file, json, Durability::synced);
  return draft.try_publish(ensure_directory(store.fd(), area, 0700), wanted.name);
}

std::vector<std::string> Volume::names(const StoreDirectory& store) {
  const Fd all = try_open_file(store.fd(), area, O_RDONLY | O_DIRECTORY);
  std::vector<std::string> found = all ? list_directory(all) : std::vector<std::string>();
  std::ranges::sort(found);
  return found;
}

VolumeRecord Volume::record() const {
  const std::string json = try_read_file(directory_, volume_record_file).value_or("");
  try {
    return decode_volume(json);
  } catch (const std::exception&) {
    // Its files are still there. It counts as named, so that a plain prune spares it.
    return {};
  }
}

std::vector<std::string> Volume::users(const SandboxExists& sandbox_exists) const {
  const Fd listed = try_open_file(directory_, volume_users_name, O_RDONLY | O_DIRECTORY);
  std::vector<std::string> ids = listed ? list_directory(listed) : std::vector<std::string>();
  std::erase_if(ids, [&](const std::string& id) { return !sandbox_exists(id); });
  std::ranges::sort(ids);
  return ids;
}

bool Volume::is_being_filled() const {
  return try_status_of(directory_, filling_name).has_value();
}

bool Volume::is_known_to_have_files() const {
  const Fd files(::openat(directory_.get(), files_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return files && ::faccessat(directory_.get(), files_name, X_OK, AT_EACCESS) == 0 &&
         !list_directory(files).empty();
}

bool Volume::try_add_user(const std::string& container_id, Durability durability) const {
  const auto lock = try_lock(FileLock::Mode::shared, {});
  if (lock) {
    write_volume_user(directory_, container_id, durability);
  }
  return lock.has_value();
}

void Volume::remove_user(const std::string& container_id) const {
  remove_file(directory_, fmt::format("{}/{}", volume_users_name, container_id));
}

void Volume::note_large_ids(images::LargeIds ids) const {
  if (!ids.empty()) {
    // A start must not wait for a suspended command. The next start repeats a note that was lost.
    const auto lock = try_lock(FileLock::Mode::exclusive, short_lock_timeout);
    ids.add_noted(path());
    ids.note_in(directory_);
  }
}

bool Volume::try_remove(const SandboxExists& sandbox_exists, Timeout timeout) const {
  // A volume that is plainly in use is refused without waiting for its lock.
  const auto lock =
      users(sandbox_exists).empty() ? try_lock(FileLock::Mode::exclusive, timeout) : std::nullopt;
  if (!lock || !users(sandbox_exists).empty()) {
    return false;
  }
  // Once it has been moved, those who wait for the lock give up, so the slow part delays nobody.
  delete_discarded(*store_, discard(*store_, path()));
  return true;
}

bool Volume::exists() const {
  return is_at(directory_, current_directory, path());
}

std::optional<FileLock> Volume::try_lock(FileLock::Mode mode, Timeout timeout) const {
  auto lock = try_acquire_within(directory_, mode, timeout, [this] { return exists(); });
  return lock && exists() ? std::move(lock) : std::nullopt;
}

}  // namespace hutch::workspace
