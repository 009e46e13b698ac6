#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/store_directory.hpp"
#include "images/layer/large_ids.hpp"
#include "runtime/workspace/quota.hpp"

namespace hutch::workspace {

void check_volume_name(std::string_view name);
/// Throws unless `driver` is empty or "local", and has no options.
void check_volume_driver(std::string_view driver, bool has_options);

struct VolumeRecord {
  /// Nanoseconds since 1970, or 0 if the record is damaged.
  std::int64_t created = 0;
  std::map<std::string, std::string> labels;
  bool anonymous = false;
  /// The quota project of its files, or 0 for none.
  quota::Project project = 0;
};
std::string encode(const VolumeRecord& record);
VolumeRecord decode_volume(std::string_view json);

struct NewVolume {
  std::string name;
  std::map<std::string, std::string> labels;
  bool anonymous = false;
  /// Unless it is empty, this container id is a user from the first moment.
  std::string user;
  quota::Project project = 0;
};

/// The directory of one volume. It is added and removed by one rename.
///
/// A sandbox that mounts it leaves its id in `users`, under the volume's lock, after the sandbox
/// has been recorded. A removal looks there under the same lock, so one of the two always fails. An
/// id whose sandbox is gone counts for nothing.
class Volume {
 public:
  static constexpr const char* area = "volumes";
  static constexpr const char* files_name = "_data";
  /// Holds the files of a fill that has been decided, until they have been moved into place.
  static constexpr const char* filling_name = "filling";

  using SandboxExists = std::function<bool(const std::string& container_id)>;

  static std::string path_of(const std::string& store_path, const std::string& name);
  static std::string files_path(const std::string& store_path, const std::string& name);
  /// Returns a name for an anonymous volume.
  static std::string random_name();

  static std::optional<Volume> try_open(const StoreDirectory& store, const std::string& name);
  static Volume open(const StoreDirectory& store, const std::string& name);
  /// Returns false if it exists already.
  static bool try_create(const StoreDirectory& store, const NewVolume& wanted);
  /// Sorted. A volume may be gone by the time that it is opened.
  static std::vector<std::string> names(const StoreDirectory& store);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string path() const { return path_of(store_->path(), name_); }
  /// Returns false once it has been removed, even if another has its name now.
  [[nodiscard]] bool exists() const;
  [[nodiscard]] VolumeRecord record() const;
  [[nodiscard]] std::vector<std::string> users(const SandboxExists& sandbox_exists) const;
  /// Whether a fill was interrupted, or is moving its files right now.
  [[nodiscard]] bool is_being_filled() const;
  /// False if it is empty, and also if only root could tell.
  [[nodiscard]] bool is_known_to_have_files() const;

  /// Returns false if the volume has been removed meanwhile.
  [[nodiscard]] bool try_add_user(const std::string& container_id, Durability durability) const;
  void remove_user(const std::string& container_id) const;

  /// Adds to the large ids that its files may have. They are noted on its directory as on a layer.
  void note_large_ids(images::LargeIds ids) const;

  /// Deletes it unless it has a user. Also returns false if it is gone already, or if its lock
  /// cannot be had in time.
  bool try_remove(const SandboxExists& sandbox_exists, Timeout timeout = {}) const;

 private:
  Volume(const StoreDirectory& store, std::string name, Fd directory)
      : store_(&store), name_(std::move(name)), directory_(std::move(directory)) {}

  /// Returns `std::nullopt` if it has been removed, or on a timeout.
  [[nodiscard]] std::optional<FileLock> try_lock(FileLock::Mode mode, Timeout timeout) const;

  const StoreDirectory* store_;
  std::string name_;
  Fd directory_;
};

}  // namespace hutch::workspace
