#include "runtime/agent/json.hpp"

#include "base/json.hpp"
#include "base/text.hpp"

namespace hutch {

HUTCH_JSON_OBJECT(Artifact, key("session_id", self.session_id), key("name", self.name),
                  key("version", self.version), key("size", self.size), key("digest", self.digest),
                  key("created", self.created))

namespace agent {
namespace {

using Report = nlohmann::ordered_json;

Report describe(const Artifact& artifact) {
  return Json(artifact);
}

Report describe(const WorkspaceInfo& workspace) {
  return {{"session_id", workspace.session_id},
          {"created", workspace.created},
          {"path", workspace.path}};
}

Report describe(const SnapshotInfo& snapshot) {
  return {{"name", snapshot.name}, {"created", snapshot.created}};
}

Report describe(const MemoryStoreInfo& store) {
  return {{"name", store.name}, {"created", store.created}};
}

Report describe(const FileChange& change) {
  using Kind = FileChange::Kind;
  const char* kind = change.kind == Kind::added ? "added" : "changed";
  return {{"kind", change.kind == Kind::deleted ? "deleted" : kind},
          {"path", is_utf8(change.path) ? change.path : printable(change.path)}};
}

Report describe(const MemoryRevision& revision);

template <class T>
Report describe(const std::vector<T>& items) {
  Report array = Report::array();
  for (const T& item : items) {
    array.push_back(describe(item));
  }
  return array;
}

Report describe(const MemoryRevision& revision) {
  return {{"number", revision.number},
          {"time", revision.time},
          {"session_id", revision.session_id},
          {"concurrent_sessions", revision.concurrent_sessions},
          {"changes", describe(revision.changes)}};
}

}  // namespace

std::string encode(const Artifact& artifact) {
  return Json(artifact).dump();
}

Artifact decode_artifact(std::string_view json) {
  return parse_json(json);
}

template <class T>
std::string report_as_json(const std::vector<T>& items) {
  return describe(items).dump(2, ' ', true, Report::error_handler_t::replace);
}

template std::string report_as_json(const std::vector<Artifact>&);
template std::string report_as_json(const std::vector<FileChange>&);
template std::string report_as_json(const std::vector<MemoryRevision>&);
template std::string report_as_json(const std::vector<MemoryStoreInfo>&);
template std::string report_as_json(const std::vector<SnapshotInfo>&);
template std::string report_as_json(const std::vector<WorkspaceInfo>&);

}  // namespace agent
}  // namespace hutch
