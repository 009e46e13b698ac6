#pragma once

#include <optional>

#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::workspace {

/// Remembers a session's resources and bindings, which a sandbox must be given before it is known
/// whether it starts.
class Undo {
 public:
  /// `request` is what is about to be given.
  Undo(const StoreDirectory& store, const std::string& session_id, const Request& request);

  /// Does nothing if the session had no workspace.
  void apply() const;

 private:
  const StoreDirectory& store_;
  std::optional<Workspace> before_;
  std::optional<Draft> resources_;
};

}  // namespace hutch::workspace
