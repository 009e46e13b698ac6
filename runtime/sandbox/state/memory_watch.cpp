#include "runtime/sandbox/state/memory_watch.hpp"

#include "base/error.hpp"
#include "runtime/sandbox/state/memory_protocol.hpp"

namespace hutch::sandbox {

std::optional<Channel> SupervisedMemoryWatch::try_connect_to_watcher() const {
  const auto try_connect_to = [&](const std::string& id) {
    const auto directory = id.empty() ? std::nullopt : store_.try_open(id);
    return directory ? directory->try_connect() : std::nullopt;
  };
  if (auto chosen = try_connect_to(memory_.watcher())) {
    return chosen;
  }
  auto own = try_connect_to(own_id_);
  if (own) {
    memory_.set_watcher(own_id_);
  }
  return own;
}

workspace::MemoryWatch::Check SupervisedMemoryWatch::check() {
  constexpr std::chrono::milliseconds timeout{250};
  try {
    watcher_ = memory_.is_large() ? try_connect_to_watcher() : std::nullopt;
    if (!watcher_) {
      return {};
    }
    watcher_->send(protocol::CheckMemory{name_});
    // It may be another sandbox's supervisor, and one that is stuck must not hold this one up.
    if (!wait_for(watcher_->fd(), POLLIN, timeout)) {
      memory_.set_watcher("");
      return {};
    }
    Message answer = watcher_->receive();
    const auto checked = answer.as<protocol::MemoryChecked>();
    round_ = checked.round;
    return {checked.is_unchanged, answer.fds.empty() ? Fd() : answer.take_fd()};
  } catch (const Error&) {
    // The supervisor is ending, or is too old to know the request.
    return {};
  }
}

void SupervisedMemoryWatch::confirm_scan() {
  try {
    watcher_.value().send(protocol::MemoryScanned{name_, round_});
  } catch (const Error&) {
    // The next command chooses another watcher.
  }
}

}  // namespace hutch::sandbox
