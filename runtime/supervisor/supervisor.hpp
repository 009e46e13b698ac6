#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>

#include "base/debug.hpp"
#include "base/event_loop.hpp"
#include "netns/ports/forwarder.hpp"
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
#include "runtime/supervisor/health_monitor.hpp"
#include "runtime/supervisor/jobs.hpp"
#include "runtime/supervisor/memory_watches.hpp"
#include "runtime/supervisor/overlay_hold.hpp"
#include "runtime/supervisor/reclaimer.hpp"
#include "runtime/supervisor/shells.hpp"
#include "runtime/supervisor/syncs.hpp"
#include "runtime/supervisor/workspace_mount.hpp"

namespace hutch::sandbox {

/// The one process that a running sandbox has on the host. It owns the container, its ports and its
/// log, and serves clients until the container has ended for good.
///
/// `state_.status` is its one state machine. `launch` leads to `running`, and only then is there a
/// container. `end_run` leads on to `restarting` if the policy says so and no stop has come, and
/// otherwise through `finish` to `exited`. From `restarting`, the timer leads to `launch` and a
/// stop to `finish`.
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
  /// Starts one run of the command. `wanted` are the streams that its starter asked for.
  void launch(const protocol::StreamOptions& wanted);
  spec::Spec plan(const protocol::Start& request);
  void create_egress(const Record& record);
  void connect_network();
  /// Starts the run's streams, and attaches the clients that were waiting for it.
  void connect_streams();
  void attach_waiting_clients();
  void watch_health();
  void watch_owner();
  void watch_expiry();
  /// Starts the idle timeout from now, or cancels it if the settings have none.
  void reset_idle_timeout();
  /// Wakes up at most once for each timeout, however busy the sandbox is.
  void watch_idleness(std::chrono::milliseconds timeout);
  /// Restarts the count of idle time, and wakes the sandbox if it is asleep.
  void note_use();
  /// Notes whether a client or the network is using the sandbox, or its command has just written.
  void note_activity();
  void note_request(const Message& request);
  /// Call it after each event.
  void advance_sleep();
  void record_pause(bool is_paused);
  void watch_termination();
  void accept();
  /// Call it after each event, since any may have freed the descriptor that `accept` lacked.
  void resume_accepting();
  void listen_to(Connection& connection);
  /// Between requests, the log goes to the last client that asked for it and is still there.
  void choose_debug_output();
  /// Starts the queued holds and copies. A hold and a copy into the sandbox never overlap.
  void advance_queues();

  void handle(Connection& connection, Message request);
  void handle_update(Connection& connection, const Change& wanted);
  /// These two handle the requests that need a container, while there is one and while there is
  /// not.
  void handle_in_container(Connection& connection, Message request);
  void handle_between_runs(Connection& connection, const Message& request) const;
  /// Handles the requests that `Done` answers.
  void change(const Message& request);
  /// Throws unless a command could start in it now.
  container::Container& running_container();
  void exec(Connection& connection, protocol::Exec request);
  void start_prepared(Connection& connection, protocol::StartPrepared request);
  void resize_prepared(const protocol::ResizePrepared& request) const;
  /// Hands `asker` over to a child process, which watches the commands and answers.
  void answer_when_idle(Connection& asker, protocol::WaitUntilIdle request);
  netns::Port publish(const protocol::Publish& request);
  void unpublish(const netns::Port& unwanted);
  void require_paused(bool expected) const;
  void update(const Change& change);
  void rename(const std::string& name);
  /// Leaves the answer, even an error, to `answer_network_changes`.
  void change_and_await_gateway(Connection& connection, const std::function<void()>& change);
  /// Call it after each event.
  void answer_network_changes();
  void change_membership(Message& request);
  void change_network(Message& request);
  /// Keeps the program that a request brings, unless the start brought one.
  void adopt_gateway_program(Message& request, const std::vector<std::string>& environment);
  /// Saves `updated`, and makes the network follow it.
  void commit_network(const Record& updated, const NetworkChange& change);
  /// Changes the mode to `none`. If that fails, it kills the sandbox.
  void close_network();
  /// Throws if the sandbox has or would get a gateway that the limits of `updated` would miss.
  void check_gateway_can_follow(const Record& updated) const;
  /// Gives the container the interfaces and the egress that `record` calls for.
  void follow_networks(const Record& record);

  void stop(const protocol::Stop& request);
  void kill(int signal);
  void signal_command(int signal);
  /// Makes this run the last.
  void end_restarts(const protocol::Stop& request);
  /// Finishes, if a restart is due.
  void cancel_restart();
  void restart_or_finish();
  void schedule_restart();
  void restart();

  void end_run(int init_status);
  /// Undoes `launch`, or as much of it as was done.
  void tear_down(bool was_killed);
  void finish();
  /// Syncs what the sandbox has written, except for what is about to be deleted.
  void sync_files() const;
  /// Each is empty unless something failed.
  struct ExitErrors {
    /// Files may be lost, so every client is told.
    std::string of_sync;
    /// No file is lost, so an attached client gets its command's status instead.
    std::string of_stop;
  };
  [[nodiscard]] ExitErrors record_exit();
  void release_overlay(std::span<const Channel> removers = {});
  /// Call it once the state is written: a client that hears of the end looks at that next.
  void note_end_of_run();
  void note_event(std::string_view action, std::map<std::string, std::string> details = {}) const;

  Store store_;
  Directory directory_;
  Record record_;
  State state_;
  LogWriter log_;
  /// These are freed when we exit, so that clients get the status without waiting for the disk.
  std::vector<Fd> removed_blocks_;
  /// These three are kept for restarts.
  protocol::Start start_;
  Fd init_program_;
  Fd gateway_program_;

  EventLoop loop_;
  container::Reaper reaper_;
  std::unique_ptr<netns::Forwarder> forwarder_;
  /// Delivers the last run's replies until the restart.
  std::unique_ptr<netns::Forwarder> last_forwarder_;
  /// The streams of the sandbox's own command. All but the last only deliver earlier runs' output.
  std::list<Streams> streams_;
  Memberships memberships_{store_, directory_};
  /// It outlives the container, whose traffic must never be forwarded without its rules.
  std::optional<Egress> egress_;
  /// Open once the run has had an uplink. /proc stops showing it when the first thread ends.
  std::optional<netns::Namespace> network_;
  std::optional<NamespaceLease> ids_;
  /// It serves every run, since the host may have a copy of it mounted.
  std::optional<WorkspaceMount> workspace_;
  std::optional<OverlayHold> overlay_;
  /// Those of the last run.
  SyncedPaths synced_paths_;
  std::optional<container::Container> container_;
  Shells shells_;
  std::optional<Freezer> freezer_;
  std::optional<HealthMonitor> health_monitor_;
  std::optional<Reclaimer> reclaimer_;
  Copiers copiers_;
  Jobs jobs_;
  MemoryWatches memory_watches_;
  struct QueuedCopy {
    Channel client;
    Message request;
    Fd debug_log;
  };
  std::list<QueuedCopy> queued_copies_;
  /// Set if a signal told us to exit when there was only output left to deliver.
  bool is_terminated_ = false;
  /// The last request to stop, if there has been one.
  std::optional<protocol::Stop> stop_;
  bool is_die_event_due_ = false;
  std::chrono::steady_clock::time_point launched_;
  std::chrono::milliseconds restart_delay_{0};

  Fd listener_;
  Fd owner_;
  Fd termination_;
  EventLoop::Watch termination_watch_;
  EventLoop::Watch listener_watch_;
  EventLoop::Watch owner_watch_;
  EventLoop::Watch expiry_timer_;
  EventLoop::Watch idle_timer_;
  EventLoop::Watch restart_timer_;
  std::chrono::steady_clock::time_point last_busy_;
  bool was_busy_ = false;
  std::vector<EventLoop::Watch> kill_timers_;
  std::list<Connection> connections_;
};

}  // namespace hutch::sandbox
