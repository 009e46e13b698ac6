#include "hutch/volumes.hpp"

#include "base/result.hpp"
#include "base/timestamp.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/state/journal.hpp"
#include "runtime/sandbox/state/volumes.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/volume_jobs.hpp"

namespace hutch {

struct VolumeStore::Impl {
  /// A sandbox that has expired, or was abandoned, goes only when something looks at it.
  [[nodiscard]] std::vector<sandbox::Record> users_of(const workspace::Volume& volume) const {
    std::vector<sandbox::Record> users;
    for (const std::string& id : volume.users(sandbox::sandbox_exists_in(store))) {
      if (auto observed = sandbox::Handle(store, {.id = id}).try_observe()) {
        users.push_back(std::move(observed->record));
      }
    }
    return users;
  }

  [[nodiscard]] VolumeInfo describe(const workspace::Volume& volume) const {
    workspace::VolumeRecord record = volume.record();
    VolumeInfo info{
        .name = volume.name(),
        .mountpoint = workspace::Volume::files_path(store.directory().path(), volume.name()),
        .created = format_time(record.created),
        .labels = std::move(record.labels),
        .anonymous = record.anonymous};
    for (const sandbox::Record& user : users_of(volume)) {
      info.users.push_back(user.id);
    }
    return info;
  }

  [[nodiscard]] std::uint64_t measure(const workspace::Volume& volume) const {
    const std::string files =
        workspace::Volume::files_path(store.directory().path(), volume.name());
    return perform_as_root(workspace::Measure{files}).bytes;
  }

  sandbox::Store store;
};

Result<VolumeStore> VolumeStore::open(const std::filesystem::path& root) {
  return guarded([&] { return VolumeStore(std::make_shared<Impl>(Impl{sandbox::Store(root)})); });
}

Result<VolumeInfo> VolumeStore::create(const VolumeOptions& options) const {
  return guarded([&] {
    workspace::check_volume_driver(options.driver, !options.driver_options.empty());
    const bool anonymous = options.name.empty();
    const workspace::NewVolume wanted{anonymous ? workspace::Volume::random_name() : options.name,
                                      options.labels, anonymous};
    const StoreDirectory& store = impl_->store.directory();
    while (true) {
      if (const auto volume = workspace::Volume::try_open(store, wanted.name)) {
        return impl_->describe(*volume);
      }
      sandbox::create_volume(impl_->store, wanted);
    }
  });
}

Result<VolumeInfo> VolumeStore::find(const std::string& name) const {
  return guarded(
      [&] { return impl_->describe(workspace::Volume::open(impl_->store.directory(), name)); });
}

Result<std::vector<VolumeInfo>> VolumeStore::list() const {
  return guarded([&] {
    const StoreDirectory& store = impl_->store.directory();
    std::vector<VolumeInfo> volumes;
    for (const std::string& name : workspace::Volume::names(store)) {
      if (const auto volume = workspace::Volume::try_open(store, name)) {
        // Looking at its users may remove one of them, and the volume with it.
        if (VolumeInfo info = impl_->describe(*volume); volume->exists()) {
          volumes.push_back(std::move(info));
        }
      }
    }
    return volumes;
  });
}

Result<std::uint64_t> VolumeStore::size(const std::string& name) const {
  return guarded(
      [&] { return impl_->measure(workspace::Volume::open(impl_->store.directory(), name)); });
}

Result<void> VolumeStore::remove(const std::string& name) const {
  return guarded([&] {
    const workspace::Volume volume = workspace::Volume::open(impl_->store.directory(), name);
    const std::vector<sandbox::Record> users = impl_->users_of(volume);
    if (!users.empty() || (!sandbox::try_remove_volume(impl_->store, volume) && volume.exists())) {
      fail(ErrorCode::conflict, "the volume {} is in use by {}; remove that first", quote(name),
           users.empty() ? "a new sandbox" : "the sandbox " + quote(users.front().name));
    }
  });
}

Result<PrunedVolumes> VolumeStore::prune(bool all, const PruneFilter& filter) const {
  return guarded([&] {
    const StoreDirectory& store = impl_->store.directory();
    PrunedVolumes pruned;
    for (const std::string& name : workspace::Volume::names(store)) {
      const auto volume = workspace::Volume::try_open(store, name);
      if (!volume) {
        continue;
      }
      const VolumeInfo info = impl_->describe(*volume);
      const PruneFilter::Time created = from_nanoseconds(volume->record().created);
      if (!info.users.empty() || !(all || info.anonymous) || !filter.admits(info.labels, created)) {
        continue;
      }
      if (const std::uint64_t bytes = impl_->measure(*volume);
          sandbox::try_remove_volume(impl_->store, *volume)) {
        pruned.names.push_back(name);
        pruned.size += bytes;
      }
    }
    // An earlier removal may have been killed while it deleted the files.
    workspace::delete_discarded(store);
    sandbox::record_event(store,
                          {"volume", "prune", "", {{"reclaimed", std::to_string(pruned.size)}}});
    return pruned;
  });
}

}  // namespace hutch
