#include "runtime/supervisor/supervisor.hpp"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/timestamp.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/sandbox/plan/apparmor.hpp"
#include "runtime/sandbox/plan/files.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/network_files.hpp"
#include "runtime/sandbox/plan/plan.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"
#include "runtime/sandbox/state/journal.hpp"
#include "runtime/sandbox/state/service.hpp"
#include "runtime/sandbox/state/waiting_clients.hpp"
#include "runtime/supervisor/syncs.hpp"

// Starts a sandbox, and runs the loop that serves its clients. The handlers for requests are in
// requests.cpp, stops and restarts in restarts.cpp, and what follows an exit in end_of_run.cpp.
namespace hutch::sandbox {

Supervisor::Supervisor(const protocol::Location& location, Channel starter, Fd debug_log)
    : store_(location.store),
      directory_(store_.open(location.id)),
      record_(directory_.read_record()),
      log_(directory_.fd()),
      reaper_(loop_),
      copiers_(reaper_, user_of(record_)),
      jobs_(loop_, reaper_, record_,
            {.container = [this]() -> container::Container& { return running_container(); },
             .on_activity = [this] { note_use(); }}) {
  watch_termination();
  connections_.emplace_back(loop_, std::move(starter)).debug_log = std::move(debug_log);
}

void Supervisor::start(const protocol::Start& request, Message& programs) {
  if (record_.settings.session.pauses_when_idle) {
    cgroup::require_cgroups(record_.cgroups, "the idle action 'pause'");
  }
  allow_own_user_namespaces(record_);
  start_ = request;
  init_program_ = programs.take_fd();
  gateway_program_ = needs_gateway(record_.settings) ? programs.take_fd() : Fd();
  memberships_.adopt_helper(programs);
  forwarder_ = std::make_unique<netns::Forwarder>(
      loop_, ports_to_publish(record_.settings, record_.image_config));
  connections_.front().awaits_start = request.streams;
  for (WaitingClient& client : connect_to_waiting_clients(directory_)) {
    connections_.emplace_back(loop_, std::move(client.channel)).awaits_start =
        client.request.streams;
  }
  if (request.location.has_layered_workspace) {
    workspace_.emplace(workspace_files(store_, record_));
  }
  launch(request.streams);
  watch_owner();
  watch_expiry();
  reset_idle_timeout();

  listener_ = directory_.listen();
  HUTCH_DEBUG("started the command, and listening for clients");
  // A forced removal or a stop does not wait for a slow start, so we check for both. Later ones
  // will find us listening.
  if (!directory_.exists()) {
    fail(ErrorCode::not_found, "the sandbox {} has been removed", quote(record_.name));
  }
  if (directory_.is_start_cancelled()) {
    stop({});
  }
}

void Supervisor::launch(const protocol::StreamOptions& wanted) {
  const Settings& settings = record_.settings;
  state_ = {.ports = state_.ports, .health = state_.health, .restart_count = state_.restart_count};
  prepare_files(directory_, record_);
  HUTCH_DEBUG("took {} ports, and prepared the sandbox's files", forwarder_->ports().size());
  egress_.reset();
  if (needs_gateway(settings)) {
    create_egress(record_);
  } else if (settings.network == NetworkMode::container) {
    borrow_network_files(directory_, store_.open(network_lender_of(settings)));
  }
  streams_.remove_if([](const Streams& earlier) { return earlier.delivered(); });
  const auto keep_output = [this](Stream stream, std::string_view data) {
    log_.append(stream, data);
  };
  const Streams& streams =
      streams_.emplace_back(loop_, Streams::Options{wanted, settings.terminal, settings.open_stdin,
                                                    keep_output, [this] { note_use(); }});

  const bool may_start_early =
      !egress_ && forwarder_->ports().empty() && !settings.session.disk_limit;
  container_.emplace(plan(start_), record_.cgroups, init_program_, streams.stdio(),
                     may_start_early);
  HUTCH_DEBUG("created the container, whose init is pid {}", container_->pid());
  if (std::vector<Fd> overlays = container_->take_overlays(); !overlays.empty()) {
    overlay_.emplace(std::move(overlays), directory_);
  }
  synced_paths_ = SyncedPaths(store_.directory().path(), record_, container_->spec());
  connect_network();
  enable_disk_limit(directory_, record_);
  container_->start(loop_, reaper_);
  reaper_.on_exit(container_->pid(), [this](int status) { end_run(status); });
  freezer_.emplace(loop_, container_->cgroup(), [this](bool frozen) {
    directory_.mark_as_frozen(frozen);
    shells_.set_frozen(frozen);
    for (Connection& connection : connections_) {
      connection.set_frozen(frozen);
    }
    jobs_.set_frozen(frozen);
    if (health_monitor_) {
      health_monitor_->set_frozen(frozen);
    }
  });
  watch_health();

  launched_ = std::chrono::steady_clock::now();
  state_.status = Status::running;
  state_.started_at = now_in_nanoseconds();
  state_.pid = container_->pid();
  state_.supervisor_pid = ::getpid();
  state_.protocol_version = protocol::version;
  directory_.write_state(state_);
  note_event("start");
}

void Supervisor::create_egress(const Record& record) {
  egress_.emplace(loop_, reaper_, store_, directory_, record, start_, duplicate(gateway_program_),
                  memberships_);
}

spec::Spec Supervisor::plan(const protocol::Start& request) {
  spec::Spec spec = plan_container(record_, directory_.path(), request.location);
  keep_desktop_on_loopback(directory_, record_, spec);
  if (workspace_) {
    workspace_->add_to(spec);
    state_.mounted_workspace = workspace_->path();
  }
  if (spec.process.terminal) {
    spec.process.terminal = request.terminal_size;
  }
  state_.host_id = ids_.emplace(store_, directory_, record_, spec).host_id();
  return spec;
}

void Supervisor::connect_network() {
  if (state_.ports.empty()) {
    state_.ports = forwarder_->ports();
  }
  if (!egress_ && state_.ports.empty()) {
    return;
  }
  follow_networks(record_);
  forwarder_->start(netns::Namespace::of_process(container_->pid()), state_.link);
  HUTCH_DEBUG("connected the network");
}

void Supervisor::connect_streams() {
  streams_.back().connect(container_->take_terminal());
  attach_waiting_clients();
}

void Supervisor::attach_waiting_clients() {
  for (Connection& connection : connections_) {
    const auto wanted = std::exchange(connection.awaits_start, std::nullopt);
    if (wanted && connection.connected()) {
      connection.awaits_exit = connection.is_attached = true;
      connection.attach(streams_.back(), *wanted);
    }
  }
}

void Supervisor::watch_health() {
  if (!health_check_of(record_)) {
    return;
  }
  state_.health = Health{.log = state_.health.value_or(Health{}).log};
  const auto publish_health = [this](HealthStatus before) {
    try {
      directory_.write_state(state_);
    } catch (const Error&) {
      // A full disk must not end the sandbox. The next check writes the state again.
    }
    if (state_.health->status != before) {
      note_event(fmt::format("health_status: {}", name_of(state_.health->status)));
    }
  };
  health_monitor_.emplace(loop_, reaper_, *container_, record_, *state_.health, publish_health);
}

void Supervisor::watch_owner() {
  const auto end_sandbox = [this] {
    owner_watch_.reset();
    stop({.timeout = stop_timeout_of(record_), .by_host = true});
  };
  if (!record_.owner) {
    return;
  }
  owner_ = record_.owner->open();
  if (owner_) {
    owner_watch_ = loop_.when_readable(owner_, end_sandbox);
  } else if (record_.owner->has_ended()) {
    end_sandbox();
  } else {
    fail(ErrorCode::conflict, "the sandbox is tied to a process in another pid namespace");
  }
}

void Supervisor::watch_expiry() {
  expiry_timer_.reset();
  if (record_.has_expired()) {
    stop({.signal = SIGKILL, .by_host = true});
  } else if (record_.expires_at) {
    // The timer does not follow the wall clock, so the date is checked again when it fires.
    const std::chrono::nanoseconds left(*record_.expires_at - now_in_nanoseconds());
    expiry_timer_ =
        loop_.after(std::chrono::ceil<std::chrono::milliseconds>(left), [this] { watch_expiry(); });
  }
}

void Supervisor::watch_termination() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) {
    ::sigaddset(&signals, number);
  }
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  termination_ = Fd(check(::signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals"));
  termination_watch_ = loop_.when_readable(termination_, [this] {
    signalfd_siginfo caught{};
    read_some(termination_, {reinterpret_cast<char*>(&caught), sizeof caught});
    is_terminated_ = state_.status == Status::exited;
    if (!is_terminated_) {
      stop({.timeout = stop_timeout_of(record_), .by_host = true});
    }
  });
}

void Supervisor::serve() {
  memberships_.stop_waiting_for_locks();
  connect_streams();
  for (Connection& connection : connections_) {
    listen_to(connection);
  }
  loop_.run_until([this] {
    jobs_.advance();
    advance_queues();
    answer_network_changes();
    shells_.advance();
    choose_debug_output();
    connections_.remove_if([](const Connection& one) { return one.finished(); });
    resume_accepting();
    note_activity();
    return is_terminated_ ||
           (state_.status == Status::exited && forwarder_->idle() && shells_.delivered() &&
            (!last_forwarder_ || last_forwarder_->idle()) && (!egress_ || egress_->is_closed()) &&
            std::ranges::all_of(streams_, &Streams::delivered) && !jobs_.has_undelivered_output() &&
            std::ranges::none_of(connections_, &Connection::has_undelivered_output));
  });
}

void Supervisor::accept() {
  Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (socket) {
    listen_to(connections_.emplace_back(loop_, Channel(std::move(socket), "a client")));
  } else if (errno == EMFILE) {
    listener_watch_.reset();
  }
}

void Supervisor::resume_accepting() {
  if (listener_ && !listener_watch_ && has_spare_descriptors(1)) {
    listener_watch_ = loop_.when_readable(listener_, [this] { accept(); });
  }
}

void Supervisor::listen_to(Connection& connection) {
  connection.listen(
      [this](Connection& sender, Message request) { handle(sender, std::move(request)); });
}

void Supervisor::choose_debug_output() {
  BorrowedFd last;
  for (Connection& connection : connections_) {
    // Whoever reads the client's stderr waits until we have closed it too.
    if (!connection.connected()) {
      connection.debug_log.reset();
    }
    last = connection.debug_log ? connection.debug_log : last;
  }
  set_debug_output(last);
}

void Supervisor::advance_queues() {
  if (!container_) {
    return;
  }
  freezer_->advance(copiers_.any_copies_in());
  std::erase_if(queued_copies_, [this](QueuedCopy& copy) {
    if (changes_files(copy.request.name) && freezer_->is_held()) {
      return false;
    }
    set_debug_output(copy.debug_log);
    try {
      copiers_.start(copy.client, std::move(copy.request), &*container_);
    } catch (const Error& error) {
      copy.client.send_error(error);
    }
    set_debug_output({});
    return true;
  });
}

void Supervisor::note_event(std::string_view action,
                            std::map<std::string, std::string> details) const {
  record_event(store_.directory(), record_, action, std::move(details));
}

}  // namespace hutch::sandbox
