#include "runtime/agent/sessions.hpp"

#include "base/result.hpp"
#include "runtime/agent/artifacts.hpp"
#include "runtime/agent/skills.hpp"
#include "runtime/agent/snapshots.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/sandbox/state/agent_session.hpp"

namespace hutch {

Result<std::string> Sandbox::attach(const std::filesystem::path& host_path) const {
  return guarded([&] {
    // After a removal or a rename, the name in the handle may be another sandbox's.
    return agent::upload(impl_->handle.store(), impl_->handle.current_record().name, host_path);
  });
}

Result<std::vector<SkillInfo>> Sandbox::skills() const {
  return guarded([&] {
    // This fails if the sandbox is gone, and another may have its id.
    (void)impl_->handle.state();
    return impl_->handle.record().settings.session.agent
               ? agent::list_skills(agent::open_workspace(impl_->handle.store(), session_id()))
               : std::vector<SkillInfo>();
  });
}

Result<void> Sandbox::claim_memory_changes() const {
  return guarded([&] {
    update_memory_history(impl_->handle.store(), impl_->handle.record(),
                          sandbox::MemoryWrites::begin);
  });
}

Result<Artifact> Sandbox::save_artifact(const std::string& container_path,
                                        const std::string& name) const {
  return guarded([&] { return agent::save_artifact(impl_->handle, container_path, name); });
}

Result<Sandbox> Sandbox::fork(const std::string& session_id,
                              const std::optional<std::string>& snapshot) const {
  return guarded([&] {
    const sandbox::Handle handle = agent::fork(impl_->handle, session_id, snapshot);
    if (impl_->known) {
      impl_->known->add(handle);
    }
    return Core::wrap(handle, impl_->known);
  });
}

Result<SnapshotInfo> Sandbox::create_snapshot(const std::string& name) const {
  return guarded([&] { return agent::create_snapshot(impl_->handle, name); });
}

Result<std::vector<SnapshotInfo>> Sandbox::snapshots() const {
  return guarded([&] { return agent::list_snapshots(impl_->handle); });
}

Result<void> Sandbox::restore_snapshot(const std::string& name) const {
  return guarded([&] { agent::restore_snapshot(impl_->handle, name); });
}

Result<void> Sandbox::remove_snapshot(const std::string& name) const {
  return guarded([&] { agent::remove_snapshot(impl_->handle, name); });
}

Result<std::vector<FileChange>> Sandbox::diff(const std::optional<std::string>& snapshot) const {
  return guarded([&] { return agent::diff(impl_->handle, snapshot); });
}

}  // namespace hutch
