#include "runtime/view/volume.hpp"

#include "base/result.hpp"

namespace hutch::view {

Json inspect(const VolumeInfo& volume) {
  return {{"CreatedAt", volume.created},
          {"Driver", "local"},
          {"Labels", volume.labels.empty() ? Json() : Json(volume.labels)},
          {"Mountpoint", volume.mountpoint.native()},
          {"Name", volume.name},
          {"Options", nullptr},
          {"Scope", "local"}};
}

Filters volume_filters() {
  return Filters({"dangling", "driver", "label", "name"});
}

std::vector<VolumeInfo> list_volumes(const VolumeStore& store, const Filters& filters) {
  const std::optional<bool> dangling = filters.boolean("dangling");
  std::vector<VolumeInfo> chosen = unwrap(store.list());
  std::erase_if(chosen, [&](const VolumeInfo& volume) {
    return dangling == !volume.users.empty() || !filters.equals("driver", "local") ||
           !filters.has_labels(volume.labels) || !filters.matches("name", volume.name);
  });
  return chosen;
}

}  // namespace hutch::view
