#include "runtime/sandbox/state/volumes.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interruptible_lock.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/sandbox/state/journal.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/volume_jobs.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::sandbox {
namespace {

using workspace::Volume;
/// By destination, so that a directory comes before all that is below it.
using MountsByPlace = std::map<std::string, spec::Mount>;

constexpr const char* doomed_volumes_file = "removed-volumes";

bool is_volume(const spec::Mount& mount) {
  return mount.type == "volume";
}

std::string host_path_of(const std::string& store_path, const spec::Mount& mount) {
  if (!is_volume(mount)) {
    return mount.source;
  }
  std::vector<std::string> names = option_values(mount, mount_option::subpath);
  names.insert(names.begin(), Volume::files_path(store_path, mount.source));
  return join(names, "/");
}

/// An image must not cover the kernel's files, or any part of a session's.
bool may_be_image_volume(const std::string& path, const Settings& settings) {
  const bool hides_session =
      settings.session.agent &&
      (is_at_or_below(path, workspace::guest_path) || is_at_or_below(workspace::guest_path, path));
  return path != "/" && !hides_session && !is_at_or_below(path, "/proc") &&
         !is_at_or_below(path, "/sys") && !is_at_or_below(path, "/dev");
}

void add_image_volumes(const Record& record, MountsByPlace& mounts) {
  constexpr std::size_t most = 256;
  if (record.image_config.volumes.size() > most) {
    fail(ErrorCode::invalid_argument, "the image has more than the limit of {} volumes", most);
  }
  for (const std::string& entry : record.image_config.volumes) {
    in_context("a volume of the image", [&] { check_text(entry); });
    if (const std::string path = clean_path(entry); may_be_image_volume(path, record.settings)) {
      mounts[path] = {path, "volume", "", {"rw", std::string(mount_option::anonymous)}};
    }
  }
}

void add_inherited_mounts(const Store& store, const VolumesFrom& from, MountsByPlace& mounts) {
  const std::optional<Record> lender = store.try_find(from.sandbox);
  if (!lender) {
    fail(ErrorCode::not_found, "there is no sandbox {} to take volumes from; see 'hutch ps -a'",
         quote(from.sandbox));
  }
  lender->require_intact();
  for (spec::Mount mount : lender->mounts()) {
    if (mount.type == "tmpfs") {
      continue;
    }
    if (from.read_only) {
      mount.options.at(0) = "ro";
    }
    if (is_volume(mount) && !has_option(mount, mount_option::inherited)) {
      mount.options.emplace_back(mount_option::inherited);
    }
    mounts[mount.destination] = mount;
  }
}

workspace::NewVolume describe_new_volume(const Record& record, const spec::Mount& mount) {
  const bool is_own = is_own_volume(mount);
  workspace::NewVolume wanted{.name = mount.source,
                              .anonymous = is_own,
                              .user = record.id,
                              .project = is_own ? record.disk_project : 0};
  for (const std::string& label : option_values(mount, mount_option::label)) {
    const Cut parts = cut(label, '=');
    wanted.labels[std::string(parts.before)] = parts.after.value_or("");
  }
  return wanted;
}

/// A rollback of the volume's owner that was decided before we became a user would replace the
/// files under us. If it was killed, we finish it.
void await_rollback_of_owner(const Store& store, const Volume& volume) {
  for (const std::string& id : volume.users(sandbox_exists_in(store))) {
    const auto user = store.try_open(id);
    if (!user || !user->is_rolling_back()) {
      continue;
    }
    const auto lock = user->try_lock(FileLock::Mode::exclusive, {});
    if (const auto record = lock ? user->try_read_record() : std::nullopt) {
      record->require_intact();
      store.finish_rollback(*user, *record);
    }
  }
}

void attach_volume(const Store& store, const Record& record, const spec::Mount& mount) {
  const Durability durability =
      record.settings.auto_remove ? Durability::cached : Durability::synced;
  // Others may create or remove the volume between any two steps.
  while (true) {
    const auto volume = has_option(mount, mount_option::inherited)
                            ? Volume::open(store.directory(), mount.source)
                            : Volume::try_open(store.directory(), mount.source);
    if (!volume) {
      create_volume(store, describe_new_volume(record, mount));
    } else if (volume->try_add_user(record.id, durability)) {
      if (!is_own_volume(mount) && volume->record().anonymous) {
        await_rollback_of_owner(store, *volume);
      }
      return;
    }
  }
}

bool may_be_filled(const spec::Mount& mount) {
  return is_volume(mount) && !has_option(mount, mount_option::nocopy) &&
         !has_option(mount, mount_option::inherited) &&
         option_values(mount, mount_option::subpath).empty();
}

void fill_volume(const Store& store, const Record& record, const spec::Mount& mount,
                 const protocol::Location& image) {
  const Volume volume = Volume::open(store.directory(), mount.source);
  if (volume.is_known_to_have_files()) {
    return;
  }
  images::LargeIds owners;
  for (const std::string& layer : image.layers) {
    owners.add_noted(layer);
  }
  volume.note_large_ids(std::move(owners));
  const workspace::Draft draft(store.directory());
  const Fd files = ensure_directory(draft.fd(), "files", 0700);
  // A rename cannot bring files into another quota project.
  if (const std::uint32_t project = volume.record().project; project != 0) {
    workspace::quota::join(files, project);
  }
  perform_as_root(workspace::Fill{volume.path(), image.layers, image.user_attributes,
                                  mount.destination, draft.path() + "/files",
                                  !(is_own_volume(mount) && record.settings.auto_remove)});
}

/// A volume that another sandbox still mounts stays, as in Docker.
void remove_unused_volumes(const Store& store, const std::string& id,
                           const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (const auto volume = Volume::try_open(store.directory(), name)) {
      // On a full disk, a removed sandbox keeps its directory until its files have been deleted.
      try_remove_volume(store, *volume, short_lock_timeout, id);
    }
  }
}

/// Users free a full disk by removing sandboxes, so that must work whatever `step` needs.
void unless_disk_is_full(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    // ENOENT means that another process has deleted the sandbox's directory already.
    const int number = error.error_number();
    if (number != ENOSPC && number != EDQUOT && number != ENOENT) {
      throw;
    }
  }
}

}  // namespace

std::vector<spec::Mount> resolve_mounts(const Store& store, const Record& record,
                                        bool with_image_volumes) {
  const Settings& settings = record.settings;
  MountsByPlace by_place;
  if (with_image_volumes) {
    add_image_volumes(record, by_place);
  }
  for (const std::string& text : settings.volumes_from) {
    add_inherited_mounts(store, parse_volumes_from(text), by_place);
  }
  for (const spec::Mount& mount : settings.mounts) {
    spec::Mount& placed = by_place[mount.destination] = mount;
    if (is_volume(mount) && mount.source.empty()) {
      placed.options.emplace_back(mount_option::anonymous);
    }
  }
  std::vector<spec::Mount> mounts;
  for (auto& placed : by_place) {
    mounts.push_back(std::move(placed.second));
  }
  if (settings.session.agent) {
    check_mounts_beside_workspace(mounts);
  }
  if (const spec::Mount* shared = find_shared_volume(mounts);
      shared != nullptr && settings.session.disk_limit) {
    fail(ErrorCode::unsupported,
         "the disk limit cannot cover the volume {}, which other sandboxes may use; mount it "
         "read-only, or use an anonymous volume",
         quote(shared->source));
  }
  return mounts;
}

void name_own_volumes(Record& record) {
  for (spec::Mount& mount : record.resolved_mounts) {
    if (is_own_volume(mount)) {
      mount.source = Volume::random_name();
    }
  }
}

bool is_own_volume(const spec::Mount& mount) {
  return is_volume(mount) && has_option(mount, mount_option::anonymous) &&
         !has_option(mount, mount_option::inherited);
}

bool has_volumes(const Record& record) {
  return std::ranges::any_of(record.mounts(), is_volume);
}

std::vector<std::string> own_volume_paths(const Store& store, const Record& record) {
  std::vector<std::string> paths;
  for (const spec::Mount& mount : record.mounts()) {
    if (is_own_volume(mount)) {
      paths.push_back(Volume::files_path(store.directory().path(), mount.source));
    }
  }
  return paths;
}

std::string kept_volume_name(std::size_t position) {
  return fmt::format("volume-{}", position);
}

const spec::Mount* find_shared_volume(const std::vector<spec::Mount>& mounts,
                                      std::string_view excuse) {
  const auto found = std::ranges::find_if(mounts, [&](const spec::Mount& mount) {
    return is_volume(mount) && !is_own_volume(mount) && !is_read_only(mount) &&
           !has_option(mount, excuse);
  });
  return found == mounts.end() ? nullptr : &*found;
}

void attach_volumes(const Store& store, const Record& record) {
  for (const spec::Mount& mount : record.mounts()) {
    if (is_volume(mount)) {
      attach_volume(store, record, mount);
    }
  }
}

void fill_volumes(const Store& store, const Record& record, const protocol::Location& image) {
  for (const spec::Mount& mount : record.mounts()) {
    if (may_be_filled(mount)) {
      in_context(fmt::format("filling the volume on {}", quote(mount.destination)),
                 [&] { fill_volume(store, record, mount, image); });
    }
  }
}

void finish_volume_fills(const Store& store, const Record& record) {
  for (const spec::Mount& mount : record.mounts()) {
    if (!is_volume(mount)) {
      continue;
    }
    if (const Volume volume = Volume::open(store.directory(), mount.source);
        volume.is_being_filled()) {
      perform_as_root(workspace::FinishFill{volume.path()});
    }
  }
}

images::LargeIds exchange_large_ids(const Store& store, const Record& record,
                                    const images::LargeIds& own) {
  images::LargeIds all = own;
  for (const spec::Mount& mount : record.mounts()) {
    if (!is_volume(mount)) {
      continue;
    }
    const Volume volume = Volume::open(store.directory(), mount.source);
    if (!is_read_only(mount)) {
      volume.note_large_ids(own);
    }
    all.add_noted(volume.path());
  }
  return all;
}

std::vector<spec::Mount> with_volumes_as_binds(const std::string& store_path,
                                               const Record& record) {
  std::vector<spec::Mount> mounts = record.mounts();
  for (spec::Mount& mount : mounts) {
    if (!is_volume(mount)) {
      continue;
    }
    mount = {mount.destination, "bind", host_path_of(store_path, mount), {mount.options.at(0)}};
    // A privileged sandbox may keep containers in a volume, and they need both.
    if (!record.settings.isolation.privileged) {
      mount.options.insert(mount.options.end(), {"nosuid", "nodev"});
    }
  }
  return mounts;
}

std::vector<MountInfo> list_mounts(const Store& store, const Record& record) {
  std::vector<MountInfo> mounts;
  for (const spec::Mount& mount : record.mounts()) {
    mounts.push_back({mount.type, is_volume(mount) ? mount.source : "",
                      host_path_of(store.directory().path(), mount), mount.destination,
                      is_read_only(mount)});
  }
  return mounts;
}

Volume::SandboxExists sandbox_exists_in(const Store& store) {
  return [store](const std::string& id) { return store.try_open(id).has_value(); };
}

void create_volume(const Store& store, const workspace::NewVolume& wanted) {
  if (Volume::try_create(store.directory(), wanted)) {
    record_event(store.directory(), {"volume", "create", wanted.name, {{"driver", "local"}}});
  }
}

bool try_remove_volume(const Store& store, const Volume& volume, Timeout timeout,
                       std::string_view former_user) {
  const bool removed = volume.try_remove(
      [&](const std::string& id) { return id != former_user && store.try_open(id).has_value(); },
      timeout);
  if (removed) {
    record_event(store.directory(), {"volume", "destroy", volume.name(), {{"driver", "local"}}});
  }
  return removed;
}

std::vector<std::string> removable_volume_paths(const Store& store, const Record& record) {
  std::vector<std::string> paths;
  for (const spec::Mount& mount : record.mounts()) {
    if (!is_volume(mount) || !has_option(mount, mount_option::anonymous)) {
      continue;
    }
    if (const auto volume = Volume::try_open(store.directory(), mount.source);
        volume && volume->users(sandbox_exists_in(store)) == std::vector{record.id}) {
      paths.push_back(host_path_of(store.directory().path(), mount));
    }
  }
  return paths;
}

std::function<void()> plan_volume_release(const Store& store, BorrowedFd directory,
                                          const Record& record, AnonymousVolumes fate) {
  if (!has_volumes(record)) {
    return {};
  }
  const bool removes =
      fate == AnonymousVolumes::remove || record.settings.auto_remove || record.unfinished;
  std::vector<std::string> all;
  std::vector<std::string> doomed;
  for (const spec::Mount& mount : record.mounts()) {
    if (!is_volume(mount)) {
      continue;
    }
    all.push_back(mount.source);
    // A creation that fails must not take what it only meant to borrow.
    if (removes &&
        (record.unfinished ? is_own_volume(mount) : has_option(mount, mount_option::anonymous))) {
      doomed.push_back(mount.source);
    }
  }
  if (doomed.empty()) {
    remove_file(directory, doomed_volumes_file);
  } else {
    unless_disk_is_full([&] {
      replace_file(directory, doomed_volumes_file, join(doomed, "\n"), Durability::cached);
    });
  }
  return [store, id = record.id, all, doomed] {
    for (const std::string& name : all) {
      if (const auto volume = Volume::try_open(store.directory(), name)) {
        volume->remove_user(id);
      }
    }
    unless_disk_is_full([&] { remove_unused_volumes(store, id, doomed); });
  };
}

void finish_volume_release(const Store& store, BorrowedFd directory, const std::string& id) {
  if (const auto doomed = try_read_file(directory, doomed_volumes_file)) {
    const std::vector<std::string_view> names = split(*doomed, '\n');
    unless_disk_is_full([&] { remove_unused_volumes(store, id, {names.begin(), names.end()}); });
  }
}

}  // namespace hutch::sandbox
