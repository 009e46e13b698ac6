#include "runtime/oci/freezer.hpp"

#include "base/files.hpp"
#include "runtime/cgroup/usage.hpp"

namespace hutch::oci {
namespace {

bool is_frozen_by_legacy(const cgroup::Paths& paths) {
  const std::string state = cgroup::read_if_present(paths.legacy_for("freezer"), "freezer.state");
  return state.starts_with("FROZEN") || state.starts_with("FREEZING");
}

}  // namespace

bool is_paused(const cgroup::Paths& paths) {
  const std::string events = cgroup::read_if_present(paths.unified, "cgroup.events");
  return cgroup::is_frozen(paths) || cgroup::find_counter(events, "frozen") == 1 ||
         is_frozen_by_legacy(paths);
}

void thaw_legacy(const cgroup::Paths& paths) {
  if (is_frozen_by_legacy(paths)) {
    write_setting(current_directory, paths.legacy_for("freezer") + "/freezer.state", "THAWED");
  }
}

}  // namespace hutch::oci
