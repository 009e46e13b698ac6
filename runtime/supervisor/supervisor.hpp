#pragma once

#include <list>
#include <optional>

#include "base/debug.hpp"
#include "base/event_loop.hpp"
#include "hutch/sandbox.hpp"
#include "netns/forwarder.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/container.hpp"
#include "runtime/sandbox/plan/lease.hpp"
#include "runtime/sandbox/state/log.hpp"
#include "runtime/sandbox/state/protocol.hpp"
#include "runtime/sandbox/state/store.hpp"
#include "runtime/supervisor/connection.hpp"
#include "runtime/supervisor/copies.hpp"
#include "runtime/supervisor/egress.hpp"
#include "runtime/supervisor/freezer.hpp"

namespace hutch::sandbox {

/// The one process that a running sandbox has on the host. It owns the container, its ports and its
/// log, and serves clients until the container ends.
class Supervisor {
 public:
  Supervisor(const protocol::Location& location, Channel starter, Fd debug_log);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  /// The debug output is a descriptor of one of the connections.
  ~Supervisor() { set_debug_output({}); }

  /// If this throws, the destructor undoes what was set up.
  void start(const protocol::Start& request, Message& programs);
  /// Returns when the sandbox has ended and its clients have all its output.
  void serve();

 private:
  spec::Spec plan(const protocol::Start& request);
  void connect_network();
  void watch_owner();
  void watch_expiry();
  /// Starts the idle timeout from now, or cancels it if the settings have none.
  void reset_idle_timeout();
  /// Wakes up at most once for each timeout, however busy the sandbox is.
  void watch_idleness(std::chrono::milliseconds timeout);
  void watch_termination();
  /// Notes whether a client or the network is using the sandbox, or its command has just written.
  void note_activity();
  void accept();
  void resume_accepting();
  void listen_to(Connection& connection);
  void drop_finished_connections();
  /// Between requests, the log goes to the last client that asked for it and is still there.
  void choose_debug_output();
  /// Starts the queued holds and copies. A hold and a copy into the sandbox never overlap.
  void advance_queues();

  void handle(Connection& connection, Message request);
  /// Handles the requests that `Done` answers.
  void change(const Message& request);
  void exec(Connection& connection, protocol::Exec request);
  /// Hands `asker` over to a child process, which watches the commands and answers.
  void answer_when_idle(Connection& asker, protocol::WaitUntilIdle request);
  netns::Port publish(const netns::Port& port);
  void stop(std::chrono::milliseconds timeout);
  void require_paused(bool expected) const;
  void update(const Change& change);

  void finish(int init_status);
  void record_exit();

  Store store_;
  Directory directory_;
  Record record_;
  State state_;
  LogWriter log_;

  EventLoop loop_;
  container::Reaper reaper_;
  std::optional<netns::Forwarder> forwarder_;
  /// It outlives the container, whose traffic must never be forwarded without its rules.
  std::optional<Egress> egress_;
  std::optional<NamespaceLease> ids_;
  std::optional<container::Container> container_;
  std::optional<Freezer> freezer_;
  Copiers copiers_;
  struct QueuedCopy {
    Channel client;
    Message request;
    Fd debug_log;
  };
  std::list<QueuedCopy> queued_copies_;
  /// Set if a signal told us to exit when there was only output left to deliver.
  bool is_terminated_ = false;
  /// See `protocol::Stop`.
  bool is_restarting_ = false;

  Fd listener_;
  Fd owner_;
  Fd termination_;
  EventLoop::Watch termination_watch_;
  EventLoop::Watch listener_watch_;
  EventLoop::Watch owner_watch_;
  EventLoop::Watch expiry_timer_;
  EventLoop::Watch idle_timer_;
  std::chrono::steady_clock::time_point last_busy_;
  bool was_busy_ = false;
  std::vector<EventLoop::Watch> kill_timers_;
  /// The first is the starter's, and has the streams of the sandbox's own command.
  std::list<Connection> connections_;
};

}  // namespace hutch::sandbox
