#include "images/store/removal.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "images/build_cache.hpp"
#include "images/reference.hpp"
#include "images/scratch.hpp"
#include "images/store/damaged_layers.hpp"
#include "images/store/remote_copies.hpp"

namespace hutch::images {
namespace {

/// Deletes images under the store's exclusive lock. It needs no free space, since a full disk is
/// the usual reason for a removal.
class Removal {
 public:
  Removal(const Catalog& catalog, const ImageUsers& users)
      : catalog_(catalog),
        lock_(catalog.lock(FileLock::Mode::exclusive)),
        names_(catalog.names()),
        users_(users()),
        intermediate_(catalog.intermediate_images()) {}

  [[nodiscard]] std::vector<std::string> names_of(const Digest& id) const {
    std::vector<std::string> names;
    for (const auto& [name, named] : names_) {
      if (named == id) {
        names.push_back(name);
      }
    }
    return names;
  }

  [[nodiscard]] std::optional<std::string> user_of(const Digest& id) const {
    const auto user = users_.find(id.text());
    return user != users_.end() ? std::optional(user->second) : std::nullopt;
  }

  void remove_names(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      catalog_.remove_name(name);
      names_.erase(name);
      removed_.names.push_back(name);
    }
  }

  void remove_record(const Digest& id) {
    std::ranges::copy(chain_ids(catalog_.record(id).value_or(Record{}).diff_ids),
                      std::inserter(released_layers_, released_layers_.end()));
    remove_file(catalog_.fd(), path_in(area::records, id));
    removed_.ids.push_back(id.text());
  }

  [[nodiscard]] bool is_intermediate(const Digest& id) const { return intermediate_.contains(id); }

  /// The caller deletes the retired cache mounts after `finish`.
  void release_build_cache() {
    keeps_unused_steps_ = false;
    retire_all_but(cache_mounts_area, {});
  }

  [[nodiscard]] std::vector<std::string> retired_in(const char* area) const {
    std::vector<std::string> names = entries_in(area);
    std::erase_if(names, [](const std::string& name) { return !name.starts_with(retired_prefix); });
    return names;
  }

  /// Deletes whatever no record needs, which includes what a killed command left.
  RemovedImages finish() {
    remove_uncovered_steps();
    Needs needs = find_needs();
    const std::vector<Digest> steps = keep_steps(needs);
    // After a power cut, no record may lack its layers, and no layer may lack its files.
    sync(area::records);
    sweep(area::names, catalog_.keys_in(area::names));
    sweep(area::records, needs.ids);
    sweep(area::configs, needs.ids);
    sweep(area::manifests, needs.ids);
    sweep(area::steps, steps);
    sweep(area::locks, std::set<Digest>());
    if (needs.are_known) {
      retire_all_but(area::archives, needs.diff_ids);
      for (const auto& [diff_id, size] : catalog_.tar_sizes()) {
        removed_.size += needs.diff_ids.contains(diff_id) ? 0 : size;
      }
      sweep(area::sizes, needs.diff_ids);
      sweep(area::blobs, needs.diff_ids);
      sweep(area::damaged, needs.chain_ids);
      retire_all_but(area::layers, needs.chain_ids);
      sync(area::layers);
      retire_all_but(area::splits, needs.chain_ids);
    }

    lock_.reset();
    delete_retired(area::archives);
    delete_retired(area::layers);
    delete_retired(area::splits);
    remove_abandoned_scratch(catalog_);
    return removed_;
  }

 private:
  struct Needs {
    std::set<Digest> ids;
    std::set<Digest> chain_ids;
    std::set<Digest> diff_ids;
    /// If this is false, a record is damaged or lost, and any layer may belong to that image.
    bool are_known = true;
  };

  [[nodiscard]] Needs find_needs() const {
    Needs needs;
    for (const Digest& id : catalog_.keys_in(area::records)) {
      const Record record = catalog_.record(id).value();
      needs.ids.insert(id);
      needs.diff_ids.insert(record.diff_ids.begin(), record.diff_ids.end());
      std::ranges::copy(chain_ids(record.diff_ids),
                        std::inserter(needs.chain_ids, needs.chain_ids.end()));
      needs.are_known = needs.are_known && !record.damaged;
    }
    for (const Digest& id : catalog_.keys_in(area::configs)) {
      if (user_of(id) && needs.ids.insert(id).second) {
        needs.are_known = false;
      }
    }
    return needs;
  }

  /// Returns the keys of the steps that stay, and adds their layers to `needs`. A Dockerfile's step
  /// goes when a layer that it stands on loses its last image, so that this frees the space.
  [[nodiscard]] std::vector<Digest> keep_steps(Needs& needs) const {
    const std::set<Digest> in_images = needs.chain_ids;
    const auto is_released = [&](const Digest& layer) {
      return !in_images.contains(layer) &&
             (!keeps_unused_steps_ || released_layers_.contains(layer));
    };
    std::vector<Digest> kept;
    for (const Digest& key : catalog_.keys_in(area::steps)) {
      if (const auto step = read_cached_step(catalog_, key);
          step && catalog_.has_layers(step->layers)) {
        const std::vector<Digest> chain = chain_ids(step->layers);
        if (std::ranges::none_of(chain, is_released)) {
          needs.diff_ids.insert(step->layers.begin(), step->layers.end());
          needs.chain_ids.insert(chain.begin(), chain.end());
          kept.push_back(key);
        }
      } else if (needs.ids.contains(catalog_.result_of(key).value_or(Digest()))) {
        kept.push_back(key);
      }
    }
    return kept;
  }

  /// The results of an environment's steps are removed with the last image that is built on them.
  void remove_uncovered_steps() {
    for (std::size_t count = 0; std::exchange(count, removed_.ids.size()) != removed_.ids.size();) {
      const std::set<Digest> covered = catalog_.intermediate_images();
      for (const Digest& id : intermediate_) {
        if (!covered.contains(id) && catalog_.record(id) && names_of(id).empty() && !user_of(id)) {
          remove_record(id);
        }
      }
    }
  }

  /// Unlike `Catalog::open_area`, this creates no directory, for which the disk may have no room.
  [[nodiscard]] Fd try_open_area(const char* area) const {
    return try_open_file(catalog_.fd(), area, O_RDONLY | O_DIRECTORY);
  }

  [[nodiscard]] std::vector<std::string> entries_in(const char* area) const {
    const Fd directory = try_open_area(area);
    return directory ? list_directory(directory) : std::vector<std::string>();
  }

  void sync(const char* area) const {
    if (const Fd directory = try_open_area(area)) {
      check(::fsync(directory.get()), "sync the store's {}", area);
    }
  }

  template <class Digests>
  void sweep(const char* area, const Digests& wanted) const {
    const std::set<Digest> keep(wanted.begin(), wanted.end());
    const Fd directory = try_open_area(area);
    for (const std::string& entry : entries_in(area)) {
      if (const auto key = Digest::try_from_hex(entry); !key || !keep.contains(*key)) {
        remove_tree(directory, entry);
      }
    }
  }

  /// Renames each unwanted layer or archive, so that the slow deletion can happen without the lock.
  /// It stays in its directory, since moving it out needs a permission that a rootless user may
  /// lack.
  void retire_all_but(const char* area, const std::set<Digest>& keep) const {
    const Fd directory = try_open_area(area);
    for (const std::string& name : entries_in(area)) {
      // A damaged directory that has been replaced has its layer's name and a suffix.
      if (const auto key = Digest::try_from_hex(cut(name, '.').before);
          key && !keep.contains(*key)) {
        const std::string retired = fmt::format("{}{}", retired_prefix, random_hex(16));
        check(::renameat(directory.get(), name.c_str(), directory.get(), retired.c_str()),
              "remove the layer {}", key->brief());
      }
    }
  }

  void delete_retired(const char* area) const {
    for (const std::string& name : retired_in(area)) {
      remove_tree(catalog_.open_area(area), name);
    }
  }

  static constexpr std::string_view retired_prefix = "retired-";

  const Catalog& catalog_;
  std::optional<FileLock> lock_;
  std::map<std::string, Digest> names_;
  std::map<std::string, std::string> users_;
  std::set<Digest> intermediate_;
  /// The chain ids of the images that are being removed.
  std::set<Digest> released_layers_;
  bool keeps_unused_steps_ = true;
  RemovedImages removed_;
};

}  // namespace

RemovedImages remove_image(const Finder& finder, const std::string& image, bool force,
                           const ImageUsers& users) {
  Removal removal(finder.own(), users);
  if (!is_image_id(image) && !finder.try_find(image) &&
      finder.own().has_name(canonical_name(image))) {
    // The name is damaged, or its image is in a read-only store that was not given.
    removal.remove_names({canonical_name(image)});
    return removal.finish();
  }
  const Found found = finder.find(image);
  const Digest& id = found.record.id;
  // A mistyped name such as "cafe" or "1234" can be the start of an id by chance.
  if (found.name.empty() && !is_image_id(image) && image.size() < id.brief().size()) {
    fail(ErrorCode::not_found,
         "the store has no image named {}; to remove the one whose id starts so, say {}",
         quote(image), id.brief());
  }
  const bool own_image = found.catalog == &finder.own();
  const std::vector<std::string> all_names = removal.names_of(id);
  const std::vector<std::string> names = found.name.empty() ? all_names : std::vector{found.name};

  if (found.name.empty() ? !own_image : finder.own().id_of(found.name) != id) {
    fail(ErrorCode::conflict, "cannot remove {}: it is in a read-only store", quote(image));
  }
  if (names.size() > 1 && !force) {
    fail(ErrorCode::conflict, "cannot remove {}: it has the names {}; remove each, or use --force",
         quote(image), join(names, ", "));
  }
  const bool image_goes = own_image && names.size() == all_names.size();
  const auto user = removal.user_of(id);
  if (image_goes && user && (!force || names.empty())) {
    fail(ErrorCode::conflict, "cannot remove {}: the sandbox {} uses it; remove that first",
         quote(image), quote(*user));
  }

  removal.remove_names(names);
  if (image_goes && !user) {
    removal.remove_record(id);
  }
  return removal.finish();
}

RemovedImages prune_images(const Catalog& catalog, bool all, const ImageUsers& users,
                           const ImageTest& is_wanted) {
  Removal removal(catalog, users);
  if (!all) {
    catalog.require_whole_names();
  }
  for (const Digest& id : catalog.keys_in(area::records)) {
    const std::vector<std::string> names = removal.names_of(id);
    if (!removal.user_of(id) && (all || (names.empty() && !removal.is_intermediate(id))) &&
        (!is_wanted || is_wanted(catalog.record(id).value()))) {
      removal.remove_names(names);
      removal.remove_record(id);
    }
  }
  return removal.finish();
}

std::uint64_t prune_steps(const Catalog& catalog, const ImageUsers& users,
                          const DirectoryMeter& measure) {
  Removal removal(catalog, users);
  removal.release_build_cache();
  std::uint64_t size = removal.finish().size;
  for (const std::string& name : removal.retired_in(cache_mounts_area)) {
    size += measure(fmt::format("{}/{}/{}", catalog.path(), cache_mounts_area, name));
    remove_tree(catalog.open_area(cache_mounts_area), name);
  }
  return size;
}

}  // namespace hutch::images
