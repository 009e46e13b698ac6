#include "runtime/supervisor/syncs.hpp"

#include <algorithm>
#include <ratio>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/sync_tree.hpp"
#include "runtime/container/mount_options.hpp"
#include "runtime/workspace/memory_store.hpp"
#include "runtime/workspace/volume.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::sandbox {
namespace {

using workspace::MemoryStore;
using workspace::Volume;
using workspace::Workspace;

/// Returns the top of the files of the volume, workspace or memory store that holds `source`, or
/// nothing. Below that top, a sandbox could put a link in the way.
std::string top_of_stored_files(const std::string& store, const std::string& source) {
  for (const char* area : {Volume::area, Workspace::area, MemoryStore::area}) {
    if (const std::string prefix = fmt::format("{}/{}/", store, area); source.starts_with(prefix)) {
      const std::size_t end_of_name = std::min(source.find('/', prefix.size()), source.size());
      return source.substr(0, source.find('/', end_of_name + 1));
    }
  }
  return {};
}

}  // namespace

SyncedPaths::SyncedPaths(const std::string& store, const Record& record, const spec::Spec& spec)
    : writable_layer(spec.root.overlay->is_volatile ? ""
                                                    : spec.root.overlay->directory + "/upper") {
  for (const spec::Mount& mount : spec.mounts) {
    std::string top = mount.type == "bind" ? top_of_stored_files(store, mount.source) : "";
    if (top.empty() || container::parse_mount_options(mount).read_only()) {
      continue;
    }
    if (!record.settings.session.ephemeral ||
        !is_at_or_below(top, Workspace::path_of(store, record.name))) {
      mounted.insert(std::move(top));
    }
  }
}

std::set<std::string> SyncedPaths::all() const {
  std::set<std::string> paths = mounted;
  if (!writable_layer.empty()) {
    paths.insert(writable_layer);
  }
  return paths;
}

void sync_changes(const std::set<std::string>& paths, std::int64_t start) {
  Result<void> outcome;
  for (const std::string& path : paths) {
    const Result<void> synced = guarded([&] {
      const auto status = try_status_of(current_directory, path);
      if (const Fd tree = status && S_ISDIR(status->st_mode)
                              ? try_open_file(current_directory, path, O_RDONLY | O_DIRECTORY)
                              : Fd()) {
        // The times of files lag behind the clock.
        sync_tree(tree, start - std::nano::den);
      }
    });
    if (outcome) {
      outcome = synced;
    }
  }
  unwrap(outcome);
}

}  // namespace hutch::sandbox
