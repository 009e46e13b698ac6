#include "runtime/build/run_mounts.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interruptible_lock.hpp"
#include "images/build_cache.hpp"
#include "runtime/build/step_keys.hpp"

namespace hutch::build {
namespace {

using Sharing = dockerfile::CacheMount::Sharing;

struct CacheSlot {
  /// Below the catalog.
  std::string path;
  FileLock lock;
};

/// A cache has numbered directories. Only `sharing=private` ever goes beyond the first.
CacheSlot take_cache_slot(const MountSources& sources, const images::Digest& key, Sharing sharing) {
  const auto mode = sharing == Sharing::shared ? FileLock::Mode::shared : FileLock::Mode::exclusive;
  for (int number = 0;; ++number) {
    const std::string name = fmt::format("{}/{}", key.hex(), number);
    const Fd slot =
        ensure_directory(sources.catalog.open_area(images::cache_mounts_area), name, 0700);
    const std::string path = fmt::format("{}/{}", images::cache_mounts_area, name);
    if (auto lock = FileLock::try_acquire(slot, mode)) {
      return {path, std::move(*lock)};
    }
    if (sharing != Sharing::exclusive) {
      // The wait may be long, and others may be waiting for the steps before this one.
      sources.cache.save();
      return {path, try_acquire_within(slot, mode, {}).value()};
    }
  }
}

void require_secrets(const dockerfile::Run& step,
                     const std::map<std::string, std::string>& secrets) {
  for (const dockerfile::Mount& mount : step.mounts) {
    const auto* secret = std::get_if<dockerfile::SecretMount>(&mount);
    if (secret != nullptr && secret->required && !secrets.contains(secret->id)) {
      fail(ErrorCode::not_found, "the secret {} is required; pass it with --secret",
           quote(secret->id));
    }
  }
}

}  // namespace

std::vector<images::Digest> predict_inputs(const MountSources& sources,
                                           const dockerfile::Run& step) {
  std::vector<images::Digest> inputs;
  for (const dockerfile::Mount& mount : step.mounts) {
    if (const auto* bind = std::get_if<dockerfile::BindMount>(&mount)) {
      inputs.push_back(sources.files.digest_of_bind(sources.cache.worker(),
                                                    sources.layers_of(bind->from), bind->source));
    } else if (const auto* cache = std::get_if<dockerfile::CacheMount>(&mount)) {
      inputs.push_back(key_of(*cache, sources.layers_of(cache->from)));
    }
  }
  return inputs;
}

RunMounts::RunMounts(const MountSources& sources, const dockerfile::Run& step) : sources_(sources) {
  require_secrets(step, sources.secrets);
  lock_caches(step);
  for (const dockerfile::Mount& mount : step.mounts) {
    std::visit([this](const auto& one) { this->add(one); }, mount);
  }
  if (step.script) {
    const images::WriteMountFile script{step.script->content, {.mode = 0755}};
    add_bind(step.script->name, sources.cache.worker().ask<images::MountSource>(script).path, true);
  }
}

/// Every step locks its caches in the order of their keys, so no two wait for each other.
void RunMounts::lock_caches(const dockerfile::Run& step) {
  std::map<images::Digest, Sharing> wanted;
  for (const dockerfile::Mount& mount : step.mounts) {
    if (const auto* cache = std::get_if<dockerfile::CacheMount>(&mount)) {
      Sharing& sharing = wanted[key_of(*cache, sources_.layers_of(cache->from))];
      sharing = std::max(sharing, cache->sharing);
    }
  }
  for (const auto& [key, sharing] : wanted) {
    CacheSlot slot = take_cache_slot(sources_, key, sharing);
    caches_[key] = fmt::format("{}/{}/files", sources_.catalog.path(), slot.path);
    cache_locks_.push_back(std::move(slot.lock));
  }
}

void RunMounts::add(const dockerfile::BindMount& mount) {
  const BoundFiles& bound = binds_.emplace_back(
      sources_.files.bind(sources_.cache.worker(), sources_.layers_of(mount.from), mount.source));
  inputs_.push_back(bound.digest);
  add_bind(mount.target, bound.path, mount.read_only);
}

void RunMounts::add(const dockerfile::CacheMount& mount) {
  const std::optional<images::Layers> from = sources_.layers_of(mount.from);
  const std::string& path = caches_.at(inputs_.emplace_back(key_of(mount, from)));
  if (!try_status_of(current_directory, path)) {
    images::BuildWorker& worker = sources_.cache.worker();
    const BoundFiles seed = from ? sources_.files.bind(worker, from, mount.source) : BoundFiles();
    worker.ask<images::MountSource>(
        images::CreateCacheMount{path, seed.path, {mount.mode, mount.uid, mount.gid}});
  }
  add_bind(mount.target, path, mount.read_only);
}

void RunMounts::add(const dockerfile::TmpfsMount& mount) {
  spec::Mount tmpfs{mount.target, "tmpfs", "", {"nosuid", "nodev"}};
  if (mount.size != 0) {
    tmpfs.options.push_back(fmt::format("size={}", mount.size));
  }
  mounts_.push_back(std::move(tmpfs));
}

void RunMounts::add(const dockerfile::SecretMount& mount) {
  const auto secret = sources_.secrets.find(mount.id);
  if (secret == sources_.secrets.end()) {
    return;
  }
  secrets_.push_back(secret->second);
  if (!mount.variable.empty()) {
    variables_.push_back(fmt::format("{}={}", mount.variable, secret->second));
  }
  if (!mount.target.empty()) {
    const images::Ownership ownership{mount.mode, mount.uid, mount.gid};
    add_bind(mount.target, secret_files_.add(sources_.cache.worker(), secret->second, ownership),
             true);
  }
}

void RunMounts::add_bind(const std::string& target, const std::string& source, bool read_only) {
  mounts_.push_back({target, "bind", source, {read_only ? "ro" : "rw", "nosuid", "nodev"}});
}

}  // namespace hutch::build
