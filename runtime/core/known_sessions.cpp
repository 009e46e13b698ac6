#include "runtime/core/known_sessions.hpp"

namespace hutch {

void KnownSessions::add(const sandbox::Handle& handle) {
  const std::lock_guard lock(mutex_);
  if (handles_.size() >= prune_at_) {
    std::erase_if(handles_, [](const auto& entry) {
      return !entry.second.store().try_open(entry.second.record().id);
    });
    prune_at_ = 2 * handles_.size() + 16;
  }
  handles_.insert_or_assign(handle.record().name, handle);
}

void KnownSessions::replace(const sandbox::Handle& handle) {
  const std::lock_guard lock(mutex_);
  std::erase_if(handles_,
                [&](const auto& entry) { return entry.second.record().id == handle.record().id; });
  handles_.insert_or_assign(handle.record().name, handle);
}

std::vector<sandbox::Handle> KnownSessions::list() const {
  const std::lock_guard lock(mutex_);
  std::vector<sandbox::Handle> handles;
  handles.reserve(handles_.size());
  for (const auto& entry : handles_) {
    handles.push_back(entry.second);
  }
  return handles;
}

std::optional<sandbox::Store> KnownSessions::store_of(const std::string& session_id) const {
  const std::lock_guard lock(mutex_);
  const auto found = handles_.find(session_id);
  return found != handles_.end() ? std::optional(found->second.store()) : std::nullopt;
}

}  // namespace hutch
