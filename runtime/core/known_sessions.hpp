#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/sandbox/client/handle.hpp"

namespace hutch {

/// What one factory last returned for each session. Thread-safe. Anyone may remove a
/// sandbox, so those that are gone are dropped as the list grows.
class KnownSessions {
 public:
  void add(const sandbox::Handle& handle);
  /// Adds a sandbox that has been renamed, in place of its old name.
  void replace(const sandbox::Handle& handle);
  [[nodiscard]] std::vector<sandbox::Handle> list() const;
  /// Overrides may have put a session in another store than the factory's.
  [[nodiscard]] std::optional<sandbox::Store> store_of(const std::string& session_id) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, sandbox::Handle> handles_;
  std::size_t prune_at_ = 0;
};

}  // namespace hutch
