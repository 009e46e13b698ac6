#pragma once

#include <functional>
#include <list>

#include "base/channel.hpp"
#include "base/event_loop.hpp"
#include "runtime/cgroup/cgroup.hpp"

namespace hutch::sandbox {

/// Freezes a sandbox for pauses, holds and sleep. Nothing here blocks: each client is answered when
/// its request has taken effect, or disconnected when this object is destroyed.
class Freezer {
 public:
  /// `on_change` is called on each freeze and thaw.
  Freezer(EventLoop& loop, cgroup::Cgroup& cgroup, std::function<void(bool frozen)> on_change)
      : loop_(loop), cgroup_(cgroup), on_change_(std::move(on_change)) {}
  Freezer(const Freezer&) = delete;
  Freezer& operator=(const Freezer&) = delete;

  void pause(Channel client);
  /// Also ends sleep.
  void unpause();
  /// Sleep is a freeze that nobody waits for. A pause replaces it.
  void sleep() { asleep_ = true; }
  /// Thaws at once, unless a hold keeps the sandbox frozen.
  void wake();
  /// See `protocol::Hold`.
  void hold(Channel client, bool freeze);
  /// Thaws a sandbox that must stop, even if it is held. New holds wait until it has ended.
  void thaw_for_stop();

  /// Call it after each event.
  void advance(bool is_copying_in);

  [[nodiscard]] bool is_paused() const { return paused_; }
  [[nodiscard]] bool is_asleep() const { return asleep_; }
  /// Whether a client has a hold, or is next in line for one.
  [[nodiscard]] bool is_held() const;
  [[nodiscard]] bool is_frozen() const { return frozen_; }
  /// Whether the freeze has reached every process.
  [[nodiscard]] bool has_stopped() const { return frozen_ && !events_; }

 private:
  struct Request {
    enum class Stage { queued, admitted, answered };

    Channel client;
    bool is_hold;
    bool freezes;
    Stage stage;
    EventLoop::Watch hang_up;
  };

  void set_frozen(bool frozen);
  void answer_admitted();
  /// Ends the pause or the sleep, and the holds that froze the sandbox.
  void abort_freeze(const Error& error);

  EventLoop& loop_;
  cgroup::Cgroup& cgroup_;
  std::function<void(bool)> on_change_;
  std::list<Request> requests_;
  bool paused_ = false;
  bool asleep_ = false;
  bool is_stopping_ = false;
  /// The state that we requested. Some processes may still be running.
  bool frozen_ = false;
  /// These two last from the request until every process has stopped.
  EventLoop::Watch events_;
  EventLoop::Watch deadline_;
};

}  // namespace hutch::sandbox
