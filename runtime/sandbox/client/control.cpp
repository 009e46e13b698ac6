#include <algorithm>
#include <csignal>
#include <thread>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/interruptible_lock.hpp"
#include "base/signals.hpp"
#include "netns/ports/bound_address.hpp"
#include "runtime/cgroup/scope.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/client/networks.hpp"
#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/state/journal.hpp"

// The calls of a Handle that talk to the supervisor: waiting, stopping, updating and removing.
namespace hutch::sandbox {
namespace {

std::optional<Channel> try_connect_to_supervisor(const Directory& directory) {
  std::optional<Channel> supervisor = directory.try_connect();
  // An older supervisor would refuse the request.
  if (supervisor && debug_output() &&
      directory.read_state().protocol_version >= protocol::version) {
    share_debug_output(*supervisor);
  }
  return supervisor;
}

/// Stops a supervisor or a copy server, and waits until it has closed the connection.
void end_server(const Directory& directory, Directory::Server server) {
  unless_disconnected([&] {
    if (const auto channel = directory.try_connect(server)) {
      channel->send(protocol::Stop{});
      while (channel->try_receive()) {
      }
    }
  });
}

/// Sends a request that a supervisor answers when the sandbox has ended. Returns `std::nullopt` if
/// there is no supervisor, or it dies first.
std::optional<protocol::Exited> try_await_exit(const std::optional<Channel>& supervisor,
                                               const auto& request, Timeout timeout = {}) {
  std::optional<protocol::Exited> exited;
  if (supervisor) {
    unless_disconnected([&] {
      supervisor->send(request);
      if (pollfd answer{supervisor->fd().get(), POLLIN};
          !wait_interruptibly({&answer, 1}, timeout)) {
        fail(ErrorCode::timed_out, "the sandbox is still running after {} ms", timeout->count());
      }
      exited = supervisor->expect<protocol::Exited>();
    });
  }
  return exited;
}

/// Throws if the supervisor could not save what it had to. `outcome` completes "the sandbox".
void require_synced(const Record& record, std::string_view outcome, const std::string& sync_error) {
  if (!sync_error.empty()) {
    fail(ErrorCode::failed, "the sandbox {} {}, but {}", quote(record.name), outcome, sync_error);
  }
}

}  // namespace

bool unless_disconnected(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (!is_disconnection(error)) {
      throw;
    }
    return false;
  }
}

void share_debug_output(const Channel& supervisor) {
  try {
    if (debug_output()) {
      supervisor.send(protocol::Debug{}, {debug_output()});
    }
  } catch (const Error&) {
    // If the supervisor has gone, the request that follows finds that out too.
  }
}

std::optional<Channel> Handle::try_connect() const {
  const auto directory = store_.try_open(record_.id);
  if (!directory) {
    return std::nullopt;
  }
  if (auto channel = try_connect_to_supervisor(*directory)) {
    return channel;
  }
  // The process that starts a sandbox holds the lock until the supervisor listens.
  if (!is_stopped(directory->read_state().status)) {
    (void)try_lock(FileLock::Mode::shared);
  }
  return try_connect_to_supervisor(*directory);
}

ExitStatus Handle::wait(Timeout timeout) const {
  while (true) {
    if (const auto exited = try_await_exit(try_connect(), protocol::Wait{}, timeout)) {
      return exited->status;
    }
    if (const State current = state(); is_stopped(current.status)) {
      return current.exit;
    }
  }
}

std::set<std::uint16_t> Handle::listening_ports() const {
  const State current = supervised_state();
  if (!has_processes(current.status)) {
    return {};
  }
  std::vector<ino_t> hidden = current.gateway_sockets;
  if (const std::string id = network_lender_of(record_.settings); !id.empty()) {
    const auto lender = store_.try_open(id);
    hidden = lender ? lender->read_state().gateway_sockets : hidden;
  }
  return netns::list_listening_ports(current.pid, hidden);
}

void Handle::wait_for_port(std::uint16_t port, std::chrono::milliseconds timeout) const {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  // A server that is frozen while it starts would never listen.
  const auto awake = record_.settings.session.pauses_when_idle ? try_connect() : std::nullopt;
  if (awake) {
    unless_disconnected([&] { awake->send(protocol::StayAwake{}); });
  }
  // The kernel has no event for a new listener, and a test connection would disturb the server.
  for (auto pause = 1ms; !listening_ports().contains(port); pause = std::min(pause * 2, 20ms)) {
    if (std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start) >=
        timeout) {
      fail(ErrorCode::timed_out, "nothing in the sandbox {} listens on port {} after {} ms",
           quote(record_.name), port, timeout.count());
    }
    throw_if_interrupted();
    std::this_thread::sleep_for(pause);
  }
}

void Handle::stop(const protocol::Stop& request) const {
  require_synced(record_, "has stopped", ask_to_stop(request).sync_error);
}

Handle::Stopped Handle::ask_to_stop(const protocol::Stop& request) const {
  const auto directory = store_.try_open(record_.id);
  if (!directory) {
    return {};
  }
  if (request.signal != 0) {
    require_current_supervisor("stop it with another signal");
  }
  std::optional<Channel> supervisor = try_connect_to_supervisor(*directory);
  if (!supervisor && !is_stopped(directory->read_state().status)) {
    // Reading the state cleans up after a supervisor that died. A start may be slow or suspended,
    // so it is cancelled and not waited for.
    if (const auto state = try_state(); state && state->status == Status::starting) {
      directory->cancel_start();
    }
    supervisor = directory->try_connect();
  }
  const auto exited = try_await_exit(supervisor, request);
  if (!exited) {
    (void)try_state();
  }
  return {std::move(supervisor), exited ? exited->sync_error : ""};
}

void Handle::stop_for_restart(protocol::Stop request) const {
  const std::optional<Channel> supervisor = try_connect();
  if (!supervisor) {
    return;
  }
  current_record().require_intact();
  if (record_.settings.auto_remove) {
    require_current_supervisor("restart it without removing it");
  } else if (request.signal != 0) {
    require_current_supervisor("stop it with another signal");
  }
  // An older supervisor does not say whether the restart still stands.
  const bool tells = directory().read_state().protocol_version >= protocol::version;
  request.restarts = true;
  const auto exited = try_await_exit(supervisor, request);
  if (!exited) {
    return;
  }
  require_synced(record_, "has stopped", exited->sync_error);
  if (tells && !exited->restarts) {
    fail(ErrorCode::conflict, "the sandbox {} was stopped meanwhile, and so was not started again",
         quote(record_.name));
  }
}

void Handle::require_current_supervisor(std::string_view purpose) const {
  const State last = directory().read_state();
  if (last.status == Status::running && last.protocol_version < protocol::version &&
      state().status != Status::exited) {
    fail(ErrorCode::unsupported,
         "the sandbox was started by an older Hutch, which cannot {}; stop and start it", purpose);
  }
}

void Handle::kill(int signal) const {
  check_signal(signal);
  if (signal == SIGKILL) {
    const Answer answer = ask(protocol::Stop{.signal = SIGKILL});
    require_synced(record_, "has stopped", answer.message.as<protocol::Exited>().sync_error);
  } else {
    ask(protocol::Kill{signal});
  }
}

void Handle::update(const Change& change) const {
  if (change.restart) {
    require_current_supervisor("restart it by a policy");
  }
  if (change.limits && has_further_limits(*change.limits)) {
    require_current_supervisor("change that limit");
  }
  const auto request = plan_network_change(*this, change);
  while (request ? !try_change_network(*this, *request) : !try_ask(protocol::Update{change})) {
    if (const Locked locked = lock(); !locked.running) {
      locked.directory.write_record(locked.record.with(change));
      return record_event(store_.directory(), locked.record, "update");
    }
  }
  // The supervisor must not wait for systemd, so that part is ours.
  if (change.limits) {
    cgroup::update_scope(current_record().cgroups,
                         [&] { return current_record().settings.limits; });
  }
}

void Handle::remove(bool force, std::chrono::milliseconds timeout, AnonymousVolumes volumes) const {
  const Directory existing = directory();
  const protocol::Stop request{
      .timeout = timeout, .removes = true, .removes_volumes = volumes == AnonymousVolumes::remove};
  while (true) {
    const Stopped stopped = force ? ask_to_stop(request) : Stopped();
    if ((force || !existing.try_connect()) && try_erase(force, volumes)) {
      return require_synced(record_, "has been removed", stopped.sync_error);
    }
    // A sandbox whose supervisor is exiting already counts as stopped.
    if (const auto state = try_state(); !force && state && !is_stopped(state->status)) {
      fail(ErrorCode::conflict, "the sandbox {} is running; stop it first, or pass -f",
           quote(record_.name));
    }
  }
}

bool Handle::try_erase(bool force, AnonymousVolumes volumes) const {
  const auto locked =
      try_lock(FileLock::Mode::exclusive, force ? Timeout(short_lock_timeout) : Timeout());
  if (!locked) {
    remove_without_lock(volumes);
  } else if (!locked->running) {
    store_.erase(locked->directory, locked->record, volumes).delete_files();
  }
  return !locked || !locked->running;
}

void Handle::remove_without_lock(AnonymousVolumes volumes) const {
  const auto directory = store_.try_open(record_.id);
  const auto record = directory ? directory->try_read_record() : std::nullopt;
  if (!record) {
    return;
  }
  const RemovedFiles remains = store_.erase(*directory, *record, volumes);
  // A server checks that the sandbox exists after it listens, so it either exits or is found here.
  end_server(*directory, Directory::Server::supervisor);
  end_server(*directory, Directory::Server::copies);
  remains.delete_files();
}

}  // namespace hutch::sandbox
