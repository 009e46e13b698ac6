#pragma once

#include <optional>

#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::workspace {

/// Saves a session's resources and memory store bindings. A start changes them before it is known
/// to succeed, and `apply` restores them if it fails.
class Undo {
 public:
  /// `request` is what the start is about to add.
  Undo(const StoreDirectory& store, const std::string& session_id, const Request& request);

  /// Does nothing if the session had no workspace.
  void apply() const;

 private:
  const StoreDirectory& store_;
  std::optional<Workspace> before_;
  std::optional<Draft> resources_;
};

}  // namespace hutch::workspace
