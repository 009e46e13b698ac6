#include "runtime/supervisor/workspace_mount.hpp"

#include <sys/fsuid.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/fork.hpp"
#include "runtime/container/namespaces.hpp"

namespace hutch::sandbox {

WorkspaceMount::WorkspaceMount(const workspace::WorkspaceFiles& files) : upper_(files.top()) {
  // overlayfs writes with the ids of whoever mounted it. With root's, a sandbox could use up the
  // blocks that the filesystem reserves for root.
  run_in_vfork({}, [&] {
    constexpr uid_t nobody = 65534;
    container::keep_capabilities_across_id_changes();
    ::setfsuid(nobody);
    mount_ = files.mount();
  });
}

std::string WorkspaceMount::path() const {
  return fmt::format("/proc/{}/fd/{}", ::getpid(), mount_.get());
}

}  // namespace hutch::sandbox
