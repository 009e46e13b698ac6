#include "runtime/supervisor/syncs.hpp"

#include <ratio>

#include "base/error.hpp"
#include "base/files.hpp"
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
  for (const std::string& path : paths) {
    if (const auto status = try_status_of(current_directory, path);
        status && S_ISDIR(status->st_mode)) {
      // The times of files lag behind the clock.
      sync_tree(open_directory(current_directory, path), start - std::nano::den);
    }
  }
}

}  // namespace hutch::sandbox
