#include "runtime/sandbox/state/rollback.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/workspace/jobs.hpp"

namespace hutch::sandbox {

bool is_rolling_back(const Directory& directory) {
  return try_status_of(directory.fd(), rollback_directory).has_value();
}

void finish_rollback(const Store& store, const Directory& directory, const Record& record) {
  if (!is_rolling_back(directory)) {
    return;
  }
  const std::string staged = fmt::format("{}/{}", directory.path(), rollback_directory);
  perform_as_root(workspace::Replace{staged + "/upper", directory.path() + "/upper"});
  if (record.settings.session.agent) {
    perform_as_root(workspace::Replace{staged + "/files", workspace_files(store, record)});
  }
  remove_tree(directory.fd(), rollback_directory);
}

}  // namespace hutch::sandbox
