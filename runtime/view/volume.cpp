#include "runtime/view/volume.hpp"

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

}  // namespace hutch::view
