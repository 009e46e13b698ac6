#include "runtime/workspace/layers.hpp"

#include <unistd.h>

#include <set>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/layer_jobs.hpp"
#include "runtime/workspace/volume_jobs.hpp"

namespace hutch::workspace {
namespace {

constexpr const char* layers_area = "layers";
/// It holds the layer's id, and every reference is a link to it.
constexpr const char* layer_id_file = "id";
constexpr std::size_t layer_id_length = 32;

std::string reference_path(const std::string& tree, std::size_t position) {
  return fmt::format("{}.{}", tree, position);
}

std::size_t count_references(const std::string& tree) {
  std::size_t count = 0;
  while (try_status_of(current_directory, reference_path(tree, count))) {
    ++count;
  }
  return count;
}

void add_reference(const std::string& model, const std::string& reference) {
  check(::link(model.c_str(), reference.c_str()), "share the snapshot's files");
}

/// A reference is only ever made from another, so a layer that has none never gets one.
bool is_referenced(BorrowedFd area, const std::string& id) {
  const auto status = try_status_of(area, fmt::format("{}/{}", id, layer_id_file));
  return status && status->st_nlink > 1;
}

std::vector<std::string> paths_in(const std::string& path) {
  const Fd directory = try_open_file(current_directory, path, O_RDONLY | O_DIRECTORY);
  std::vector<std::string> paths;
  for (const std::string& name :
       directory ? list_directory(directory) : std::vector<std::string>()) {
    paths.push_back(fmt::format("{}/{}", path, name));
  }
  return paths;
}

/// Reads every reference, since a copy of the store may have made each a file of its own.
std::set<std::string> read_all_references(const StoreDirectory& store,
                                          const std::set<std::string>& skipped_owners = {}) {
  std::set<std::string> ids;
  const auto add = [&](const std::string& tree) {
    for (std::size_t position = 0;
         const auto id = try_read_file(current_directory, reference_path(tree, position));
         ++position) {
      ids.insert(*id);
    }
  };
  for (const char* area : {"sandboxes", "workspaces"}) {
    for (const std::string& owner : paths_in(fmt::format("{}/{}", store.path(), area))) {
      if (const auto status = try_status_of(current_directory, owner);
          !status || !S_ISDIR(status->st_mode) || skipped_owners.contains(owner)) {
        continue;
      }
      add(owner + "/upper");
      for (const std::string& snapshot : paths_in(owner + "/snapshots")) {
        add(snapshot + "/upper");
        add(snapshot + "/files");
      }
    }
  }
  return ids;
}

}  // namespace

std::vector<std::string> layers_below(const StoreDirectory& store, const std::string& tree) {
  std::vector<std::string> layers;
  while (const auto id = try_read_file(current_directory, reference_path(tree, layers.size()))) {
    if (id->size() != layer_id_length || !is_lower_hex(*id)) {
      fail(ErrorCode::failed, "{} is damaged, so the files that it stands for cannot be found",
           quote(reference_path(tree, layers.size())));
    }
    layers.push_back(fmt::format("{}/{}/{}/files", store.path(), layers_area, *id));
  }
  return layers;
}

bool lies_on_layers(const std::string& tree) {
  return try_status_of(current_directory, reference_path(tree, 0)).has_value();
}

void share_layers(const std::string& model, const std::string& tree) {
  const std::size_t count = count_references(model);
  for (std::size_t position = 0; position < count; ++position) {
    add_reference(reference_path(model, position), reference_path(tree, position));
  }
}

void release_layers(const std::string& tree) {
  for (std::size_t position = count_references(tree); position-- > 0;) {
    remove_file(current_directory, reference_path(tree, position));
  }
}

void move_to_new_layer(const StoreDirectory& store, const std::string& tree, TreeKind kind) {
  const Draft layer(store);
  if (!try_move_to_layer(tree, layer.path() + "/files", kind)) {
    return;
  }
  const std::string id = random_hex(layer_id_length);
  replace_file(layer.fd(), layer_id_file, id, Durability::cached);
  // The reference comes first, so that the layer never looks unused.
  add_reference(fmt::format("{}/{}", layer.path(), layer_id_file),
                reference_path(tree, count_references(tree)));
  layer.sync();
  // An older Hutch would take the tree for the whole.
  store.upgrade();
  const Fd area = ensure_directory(store.fd(), layers_area, 0700);
  check(::fsync(store.fd().get()), "sync the store");
  if (!layer.try_publish(area, id)) {
    fail(ErrorCode::failed, "the store has a layer {} already", id);
  }
  HUTCH_DEBUG("made the shared layer {}", id);
}

void delete_unused_layers(const StoreDirectory& store) {
  const Fd area = try_open_file(store.fd(), layers_area, O_RDONLY | O_DIRECTORY);
  std::vector<std::string> unlinked = area ? list_directory(area) : std::vector<std::string>();
  std::erase_if(unlinked, [&](const std::string& id) { return is_referenced(area, id); });
  const auto named = unlinked.empty() ? std::set<std::string>() : read_all_references(store);
  for (const std::string& id : unlinked) {
    const Fd layer = named.contains(id) ? Fd() : try_open_file(area, id, O_RDONLY | O_DIRECTORY);
    if (const auto lock =
            layer ? FileLock::try_acquire(layer, FileLock::Mode::exclusive) : std::nullopt) {
      remove_tree(area, id);
      HUTCH_DEBUG("deleted the shared layer {}", id);
    }
  }
}

std::uint64_t measure_layers(const StoreDirectory& store) {
  if (!try_status_of(store.fd(), layers_area)) {
    return 0;
  }
  return perform_as_root(Measure{fmt::format("{}/{}", store.path(), layers_area)}).bytes;
}

std::uint64_t measure_layers_freed_by(const StoreDirectory& store,
                                      const std::set<std::string>& owners) {
  const auto layers = paths_in(fmt::format("{}/{}", store.path(), layers_area));
  const auto needed = layers.empty() ? std::set<std::string>() : read_all_references(store, owners);
  std::uint64_t bytes = 0;
  for (const std::string& layer : layers) {
    bytes += needed.contains(split_path(layer).name) ? 0 : perform_as_root(Measure{layer}).bytes;
  }
  return bytes;
}

}  // namespace hutch::workspace
