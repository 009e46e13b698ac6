#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/result.hpp"
#include "hutch/build.hpp"
#include "hutch/host.hpp"
#include "hutch/networks.hpp"
#include "hutch/sandbox_store.hpp"
#include "hutch/volumes.hpp"
#include "images/build_cache.hpp"
#include "images/store.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/core/kept_configs.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/layers.hpp"
#include "runtime/workspace/volume_jobs.hpp"

// What a store's parts take on the disk, and the prunes that free it.
namespace hutch {
namespace {

/// Returns `std::nullopt` if another process has removed the thing, or started to use it.
template <class T>
std::optional<T> unless_overtaken(Result<T> result) {
  if (!result && result.error().error_number() == 0 &&
      (result.error().code() == ErrorCode::not_found ||
       result.error().code() == ErrorCode::conflict)) {
    return std::nullopt;
  }
  return unwrap(std::move(result));
}

std::uint64_t size_of_cache_mounts(const images::Catalog& catalog) {
  if (!try_status_of(catalog.fd(), images::cache_mounts_area)) {
    return 0;
  }
  const workspace::Measure job{fmt::format("{}/{}", catalog.path(), images::cache_mounts_area)};
  return workspace::perform_as_root(job).bytes;
}

bool is_at_rest(const SandboxInfo& info) {
  return !info.starting &&
         (info.status == SandboxStatus::created || info.status == SandboxStatus::exited);
}

void add_to_usage(DiskUsage& total, bool is_active, std::uint64_t size) {
  ++total.count;
  total.active += is_active ? 1 : 0;
  total.size += size;
  total.reclaimable += is_active ? 0 : size;
}

/// What its removal frees, apart from shared layers: its own files and its snapshots.
std::uint64_t size_with_snapshots(const Sandbox& sandbox) {
  const sandbox::Directory directory = Core::handle_of(sandbox).directory();
  const workspace::Measure snapshots{
      fmt::format("{}/{}", directory.path(), sandbox::snapshots_area)};
  const bool has_snapshots = try_status_of(directory.fd(), sandbox::snapshots_area).has_value();
  return unwrap(sandbox.size()) + (has_snapshots ? perform_as_root(snapshots).bytes : 0);
}

DiskUsage measure_sandboxes(const sandbox::Store& store) {
  DiskUsage usage;
  std::set<std::string> at_rest;
  for (sandbox::Handle& handle : sandbox::Handle::list(store)) {
    const auto directory = store.try_open(handle.record().id);
    const Sandbox sandbox = Core::wrap(std::move(handle));
    const auto info = unless_overtaken(sandbox.info());
    if (!directory || !info) {
      continue;
    }
    const auto size = unless_overtaken(guarded([&] { return size_with_snapshots(sandbox); }));
    add_to_usage(usage, !is_at_rest(*info), size.value_or(0));
    if (is_at_rest(*info)) {
      at_rest.insert(directory->path());
    }
  }
  usage.size += workspace::measure_layers(store.directory());
  usage.reclaimable += workspace::measure_layers_freed_by(store.directory(), at_rest);
  return usage;
}

/// Returns its size, or `std::nullopt` if it is to stay.
std::optional<std::uint64_t> try_prune(const Sandbox& sandbox, const PruneFilter& filter) {
  return unless_overtaken(guarded([&]() -> std::optional<std::uint64_t> {
           const SandboxInfo info = unwrap(sandbox.info());
           if (!is_at_rest(info) || info.damaged || !filter.admits(info.labels, info.created)) {
             return std::nullopt;
           }
           const std::uint64_t size = size_with_snapshots(sandbox);
           unwrap(sandbox.remove({.force = false, .volumes = false}));
           return size;
         }))
      .value_or(std::nullopt);
}

}  // namespace

Result<std::uint64_t> Sandbox::size() const {
  return guarded([&] {
    const std::string upper = impl_->handle.directory().path() + "/upper";
    return workspace::perform_as_root(workspace::Measure{upper}).bytes;
  });
}

Result<PrunedSandboxes> SandboxStore::prune(const PruneFilter& filter) const {
  return guarded([&] {
    const StoreDirectory& store = impl_->store.directory();
    const std::uint64_t shared = workspace::measure_layers(store);
    PrunedSandboxes pruned;
    for (const Sandbox& sandbox : unwrap(list())) {
      if (const std::optional<std::uint64_t> size = try_prune(sandbox, filter)) {
        pruned.container_ids.push_back(sandbox.container_id());
        pruned.size += *size;
      }
    }
    // What a killed command has left may be the last user of a layer.
    workspace::delete_discarded(store);
    workspace::delete_unused_layers(store);
    pruned.size += shared - std::min(shared, workspace::measure_layers(store));
    return pruned;
  });
}

Result<StoreUsage> measure_store(const std::filesystem::path& root) {
  return guarded([&] {
    const sandbox::Store store(root);
    const images::Store own_images(store.directory(), {});
    StoreUsage usage{.images = own_images.usage(store.image_users()),
                     .sandboxes = measure_sandboxes(store)};
    const std::uint64_t cache_mounts = size_of_cache_mounts(own_images.finder().own());
    usage.images.size += cache_mounts;
    usage.images.reclaimable += cache_mounts;
    const VolumeStore volumes = unwrap(VolumeStore::open(root));
    for (const VolumeInfo& volume : unwrap(volumes.list())) {
      add_to_usage(usage.volumes, !volume.users.empty(),
                   unless_overtaken(volumes.size(volume.name)).value_or(0));
    }
    return usage;
  });
}

Result<PrunedStore> prune_store(const std::filesystem::path& root,
                                const StorePruneOptions& options) {
  return guarded([&] {
    PrunedSandboxes sandboxes = unwrap(unwrap(SandboxStore::open(root)).prune(options.filter));
    PrunedStore pruned{.sandboxes = std::move(sandboxes.container_ids), .size = sandboxes.size};
    pruned.networks = unwrap(unwrap(NetworkStore::open(root)).prune(options.filter));
    if (options.volumes) {
      PrunedVolumes volumes = unwrap(unwrap(VolumeStore::open(root)).prune(false, options.filter));
      pruned.volumes = std::move(volumes.names);
      pruned.size += volumes.size;
    }
    pruned.images = unwrap(unwrap(ImageStore::open(root)).prune(options.all, options.filter));
    pruned.size += pruned.images.size;
    // These have no labels, and no age that a filter could go by.
    if (options.filter.labels.empty() && !options.filter.until) {
      pruned.size += unwrap(prune_build_cache(root));
      kept_configs::remove_all(StoreDirectory::open(root));
    }
    return pruned;
  });
}

}  // namespace hutch
