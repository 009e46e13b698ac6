#include "runtime/agent/diff.hpp"

#include <algorithm>

#include "runtime/agent/snapshots.hpp"
#include "runtime/sandbox/client/changes.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::agent {
namespace {

std::vector<std::string> with_top(std::vector<std::string> layers, const std::string& top) {
  if (!top.empty()) {
    layers.push_back(top);
  }
  return layers;
}

}  // namespace

std::vector<FileChange> diff(const sandbox::Handle& sandbox,
                             const std::optional<std::string>& snapshot) {
  std::vector<FileChange> changes;
  sandbox::read_files(
      sandbox, sandbox::Stillness::frozen, [&](const sandbox::Handle::Locked& locked) {
        const Files now = Files::of(sandbox.store(), locked);
        const Files then = snapshot ? Files::of_snapshot(locked, *snapshot) : Files{};
        const sandbox::protocol::Location image = sandbox::locate(sandbox.store(), locked.record);
        workspace::Compare job{with_top(image.layers, then.upper),
                               with_top(image.layers, now.upper), image.user_attributes, "",
                               sandbox::mount_points_of(locked.record)};
        changes = perform_as_root(job).changes;
        if (!now.workspace.empty()) {
          job.before = with_top({}, then.workspace);
          job.after = {now.workspace};
          job.prefix = workspace::guest_path;
          std::ranges::move(perform_as_root(job).changes, std::back_inserter(changes));
        }
      });
  std::ranges::sort(changes, {}, &FileChange::path);
  return changes;
}

}  // namespace hutch::agent
