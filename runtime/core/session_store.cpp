#include "base/result.hpp"
#include "hutch/sessions.hpp"
#include "runtime/agent/artifacts.hpp"
#include "runtime/agent/sessions.hpp"
#include "runtime/agent/skills.hpp"

namespace hutch {

struct SessionStore::Impl {
  sandbox::Store store;
};

Result<SessionStore> SessionStore::open(const std::filesystem::path& root) {
  return guarded([&] { return SessionStore(std::make_shared<Impl>(Impl{sandbox::Store(root)})); });
}

Result<std::string> SessionStore::find_session(const std::string& id) const {
  return guarded([&] { return agent::session_id_of(impl_->store, id); });
}

Result<std::vector<WorkspaceInfo>> SessionStore::workspaces(
    const std::vector<std::string>& session_ids) const {
  return guarded([&] {
    return agent::list_workspaces(impl_->store, {session_ids.begin(), session_ids.end()});
  });
}

Result<std::vector<std::string>> SessionStore::workspace_ids() const {
  return guarded([&] { return agent::list_workspace_ids(impl_->store); });
}

Result<void> SessionStore::download_file(const std::string& session_id, const std::string& path,
                                         const std::filesystem::path& host_path) const {
  return guarded(
      [&] { agent::open_workspace(impl_->store, session_id).download(path, host_path); });
}

Result<std::vector<FileInfo>> SessionStore::list_files(const std::string& session_id,
                                                       const std::string& path) const {
  return guarded([&] { return agent::open_workspace(impl_->store, session_id).list_files(path); });
}

Result<std::string> SessionStore::attach(const std::string& session_id,
                                         const std::filesystem::path& host_path) const {
  return guarded([&] { return agent::upload(impl_->store, session_id, host_path); });
}

Result<std::vector<SkillInfo>> SessionStore::skills(const std::string& session_id) const {
  return guarded(
      [&] { return agent::list_skills(agent::open_workspace(impl_->store, session_id)); });
}

Result<void> SessionStore::remove_workspace(const std::string& session_id, bool force) const {
  return guarded([&] { agent::remove_workspace(impl_->store, session_id, force); });
}

Result<std::vector<Artifact>> SessionStore::artifacts(
    const std::optional<std::string>& session_id) const {
  return guarded([&] { return agent::list_artifacts(impl_->store, session_id); });
}

Result<Artifact> SessionStore::get_artifact(const std::string& session_id, const std::string& name,
                                            const std::filesystem::path& host_path,
                                            std::optional<int> version) const {
  return guarded(
      [&] { return agent::get_artifact(impl_->store, session_id, name, version, host_path); });
}

Result<void> SessionStore::remove_artifact(const std::string& session_id,
                                           const std::string& name) const {
  return guarded([&] { agent::remove_artifact(impl_->store, session_id, name); });
}

Result<void> SessionStore::create_memory_store(const std::string& name,
                                               const std::filesystem::path& content) const {
  return guarded([&] { workspace::MemoryStore::create(impl_->store.directory(), name, content); });
}

Result<std::vector<MemoryStoreInfo>> SessionStore::memory_stores() const {
  return guarded([&] { return workspace::MemoryStore::list(impl_->store.directory()); });
}

Result<std::vector<MemoryRevision>> SessionStore::memory_history(const std::string& name) const {
  return guarded([&] { return agent::open_memory_store(impl_->store, name).history(); });
}

Result<std::string> SessionStore::read_memory(const std::string& name, const std::string& path,
                                              std::optional<int> revision) const {
  return guarded([&] { return agent::open_memory_store(impl_->store, name).read(path, revision); });
}

Result<void> SessionStore::remove_memory_store(const std::string& name) const {
  return guarded([&] { agent::remove_memory_store(impl_->store, name); });
}

}  // namespace hutch
