#include "runtime/workspace/undo.hpp"

#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "runtime/workspace/clone.hpp"

namespace hutch::workspace {

Undo::Undo(const StoreDirectory& store, const std::string& session_id, const Request& request)
    : store_(store), before_(Workspace::try_open(store, session_id)) {
  if (!before_ || (request.uploads.empty() && request.skills.empty() && request.plugins.empty())) {
    return;
  }
  const Fd workspace = open_directory(current_directory, before_->path());
  resources_.emplace(store);
  for (const char* name : resource_directories) {
    clone_tree(open_directory(workspace, name), ensure_directory(resources_->fd(), name, 0700),
               CloneMode::linked);
  }
}

void Undo::apply() const {
  if (!before_) {
    return;
  }
  if (resources_) {
    const Fd workspace = open_directory(current_directory, before_->path());
    for (const char* name : resource_directories) {
      check(::renameat2(resources_->fd().get(), name, workspace.get(), name, RENAME_EXCHANGE),
            "put the session's {} back", name);
    }
  }
  // This comes last, because it is the only step that can fail on a full disk.
  Workspace::open(store_, before_->record().session_id).bind(before_->record().memory_stores);
}

}  // namespace hutch::workspace
