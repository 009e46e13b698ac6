#include "runtime/supervisor/syncs.hpp"

#include <ratio>

#include "base/files.hpp"
#include "base/result.hpp"
#include "base/sync_tree.hpp"
#include "runtime/container/mount_options.hpp"

namespace hutch::sandbox {

std::vector<std::string> paths_to_sync(const std::string& store, const spec::Spec& spec) {
  if (spec.root.overlay->is_volatile) {
    return {};
  }
  std::vector<std::string> paths = {spec.root.overlay->directory + "/upper"};
  for (const spec::Mount& mount : spec.mounts) {
    if (mount.type == "bind" && mount.source.starts_with(store + "/") &&
        !container::parse_mount_options(mount).read_only()) {
      paths.push_back(mount.source);
    }
  }
  return paths;
}

void sync_changes(std::span<const std::string> paths, std::int64_t start) {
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
