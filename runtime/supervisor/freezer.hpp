#pragma once

#include <functional>
#include <list>

#include "base/channel.hpp"
#include "base/event_loop.hpp"
#include "runtime/cgroup/cgroup.hpp"

namespace hutch::sandbox {

/// Pauses a sandbox, and keeps it still for the clients that hold it. Nothing here blocks: each
/// client is answered when what it asked for has come about, or hung up on when this goes.
class Freezer {
 public:
  /// `on_change` is told when the sandbox's time stops, and when it goes on.
  Freezer(EventLoop& loop, cgroup::Cgroup& cgroup, std::function<void(bool frozen)> on_change)
      : loop_(loop), cgroup_(cgroup), on_change_(std::move(on_change)) {}
  Freezer(const Freezer&) = delete;
  Freezer& operator=(const Freezer&) = delete;

  void pause(Channel client);
  void unpause();
  /// See `protocol::Hold`.
  void hold(Channel client, bool freeze);
  /// Lets a sandbox that is to stop run, whoever holds it. New holds wait for its end.
  void thaw_for_stop();

  /// Call it after each event.
  void advance(bool is_copying_in);

  [[nodiscard]] bool is_paused() const { return paused_; }
  /// Whether a client has a hold, or is next in line for one.
  [[nodiscard]] bool is_held() const;
  [[nodiscard]] bool is_frozen() const { return frozen_; }

 private:
  struct Claim {
    enum class Stage { queued, admitted, answered };

    Channel client;
    bool is_hold;
    bool freezes;
    Stage stage;
    EventLoop::Watch hang_up;
  };

  void set_frozen(bool frozen);
  void answer_admitted(bool has_stopped);
  /// Ends the pause, and the holds that froze the sandbox.
  void give_up(const Error& error);

  EventLoop& loop_;
  cgroup::Cgroup& cgroup_;
  std::function<void(bool)> on_change_;
  std::list<Claim> claims_;
  bool paused_ = false;
  bool is_stopping_ = false;
  /// As it was requested.
  bool frozen_ = false;
  /// These two last from the request until every process has stopped.
  EventLoop::Watch events_;
  EventLoop::Watch deadline_;
};

}  // namespace hutch::sandbox
