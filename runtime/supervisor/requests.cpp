#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/prepared_commands.hpp"
#include "runtime/supervisor/supervisor.hpp"

// The supervisor's handlers for the requests of its clients.
namespace hutch::sandbox {
namespace {

bool needs_container(const Message& request) {
  return request.is<protocol::Exec>() || request.is<protocol::StartPrepared>() ||
         is_copy_request(request) || request.is<protocol::Hold>() ||
         request.is<protocol::Pause>() || request.is<protocol::Unpause>() ||
         request.is<protocol::Publish>() || request.is<protocol::Unpublish>() ||
         is_shell_request(request);
}

void require_descriptors_for(const Message& request) {
  // Running commands must never run out of descriptors, and stopping or closing must always work.
  constexpr int reserve = 32;
  const bool is_essential =
      request.is<protocol::Stop>() || request.is<protocol::Kill>() ||
      request.is<protocol::Signal>() || request.is<protocol::Resize>() ||
      request.is<protocol::Detach>() || request.is<protocol::SignalJob>() ||
      request.is<protocol::RemoveJob>() || request.is<protocol::RemoveShell>() ||
      request.is<protocol::Unpublish>() || request.is<protocol::ChangeNetwork>();
  if (!is_essential && !has_spare_descriptors(reserve)) {
    fail(ErrorCode::failed,
         "the sandbox's supervisor is out of descriptors; end some commands, or raise 'ulimit -Hn' "
         "before starting it");
  }
}

}  // namespace

void Supervisor::handle(Connection& connection, Message request) {
  if (request.is<protocol::Debug>()) {
    set_debug_output({});
    connection.debug_log = request.take_fd();
    return;
  }
  set_debug_output(connection.debug_log);
  HUTCH_DEBUG("received the request {}", request.name);

  require_descriptors_for(request);
  note_request(request);
  if (is_job_request(request)) {
    jobs_.serve(connection.hand_over(), request);
  } else if (is_memory_request(request)) {
    memory_watches_.serve(connection, request);
  } else if (needs_container(request)) {
    container_ ? handle_in_container(connection, std::move(request))
               : handle_between_runs(connection, request);
  } else if (request.is<protocol::Signal>()) {
    const auto signal = request.as<protocol::Signal>();
    connection.is_attached ? container_->signal(signal.number, signal.to_group)
                           : connection.signal(signal);
  } else if (request.is<protocol::Resize>()) {
    const TerminalSize size = request.as<protocol::Resize>().size;
    connection.is_attached ? streams_.back().resize(size) : connection.resize(size);
  } else if (request.is<protocol::Attach>()) {
    connection.awaits_start = request.as<protocol::Attach>().streams;
    if (container_) {
      attach_waiting_clients();
    }
  } else if (request.is<protocol::Detach>()) {
    connection.detach();
  } else if (request.is<protocol::WaitUntilIdle>()) {
    answer_when_idle(connection, request.as<protocol::WaitUntilIdle>());
  } else if (request.is<protocol::ChangeMembership>()) {
    change_and_await_gateway(connection, [&] { change_membership(request); });
  } else if (request.is<protocol::StayAwake>()) {
    connection.stays_awake = true;
  } else if (request.is<protocol::ChangeNetwork>()) {
    change_and_await_gateway(connection, [&] { change_network(request); });
  } else if (request.is<protocol::Update>()) {
    handle_update(connection, request.as<protocol::Update>().change);
  } else if (request.is<protocol::Wait>()) {
    connection.awaits_exit = true;
  } else if (request.is<protocol::Stop>()) {
    const auto wanted = request.as<protocol::Stop>();
    connection.awaits_exit = true;
    connection.removes = wanted.removes;
    connection.restarts = wanted.restarts;
    stop(wanted);
  } else {
    change(request);
    connection.send(protocol::Done{});
  }
}

void Supervisor::handle_update(Connection& connection, const Change& wanted) {
  if (wanted.network) {
    change_and_await_gateway(connection, [&] { update(wanted); });
  } else {
    update(wanted);
    connection.send(protocol::Done{});
  }
}

void Supervisor::handle_in_container(Connection& connection, Message request) {
  if (request.is<protocol::Exec>()) {
    exec(connection, request.as<protocol::Exec>());
  } else if (request.is<protocol::StartPrepared>()) {
    start_prepared(connection, request.as<protocol::StartPrepared>());
  } else if (is_shell_request(request)) {
    shells_.handle(connection, request, {loop_, reaper_, *container_}, record_,
                   freezer_->is_paused());
  } else if (is_copy_request(request)) {
    set_debug_output({});
    queued_copies_.push_back(
        {connection.hand_over(), std::move(request), std::move(connection.debug_log)});
  } else if (request.is<protocol::Hold>()) {
    const bool freeze = request.as<protocol::Hold>().freeze;
    freezer_->hold(connection.hand_over(), freeze);
  } else if (request.is<protocol::Pause>()) {
    require_paused(false);
    record_pause(true);
    freezer_->pause(connection.hand_over());
    note_event("pause");
  } else if (request.is<protocol::Unpause>()) {
    if (!freezer_->is_asleep()) {
      require_paused(true);
    }
    freezer_->unpause();
    note_event("unpause");
    connection.send(protocol::Done{});
  } else if (request.is<protocol::Unpublish>()) {
    unpublish(request.as<protocol::Unpublish>().port);
    connection.send(protocol::Done{});
  } else {
    connection.send(protocol::Publish{publish(request.as<protocol::Publish>())});
  }
}

void Supervisor::handle_between_runs(Connection& connection, const Message& request) const {
  if (!request.is<protocol::Hold>()) {
    fail(ErrorCode::not_running, "the sandbox {} is restarting; wait until it runs, or stop it",
         quote(record_.name));
  }
  connection.holds_files = true;
  connection.send(protocol::Done{});
}

void Supervisor::change(const Message& request) {
  if (request.is<protocol::Kill>()) {
    kill(request.as<protocol::Kill>().signal);
  } else if (request.is<protocol::ResizePrepared>()) {
    resize_prepared(request.as<protocol::ResizePrepared>());
  } else if (request.is<protocol::Rename>()) {
    rename(request.as<protocol::Rename>().session_id);
  } else {
    fail(ErrorCode::unsupported,
         "the sandbox was started by an older Hutch, which has no {}; stop and start it",
         quote(request.name));
  }
}

container::Container& Supervisor::running_container() {
  if (!freezer_) {
    fail(ErrorCode::not_running, "the sandbox {} is not running", quote(record_.name));
  }
  if (freezer_->is_paused()) {
    fail(ErrorCode::conflict, "the sandbox {} is paused; unpause it first", quote(record_.name));
  }
  return *container_;
}

void Supervisor::exec(Connection& connection, protocol::Exec request) {
  request.process = exec_process(record_, std::move(request.process));
  connection.exec(reaper_, running_container(), request);
}

void Supervisor::start_prepared(Connection& connection, protocol::StartPrepared request) {
  const PreparedCommands prepared(directory_);
  // A command has no status until it has started, and meanwhile only its connection knows of it.
  if (prepared.try_read_status(request.id) ||
      std::ranges::count(connections_, request.id, &Connection::prepared_id) > 0) {
    fail(ErrorCode::conflict, "the command {} has been started already", quote(request.id));
  }
  exec(connection, std::move(request.command));
  connection.prepared_id = request.id;
  connection.on_status = [prepared, id = request.id, run = state_.started_at](
                             pid_t pid, std::optional<ExitStatus> exit) {
    prepared.write_status(id, {run, pid, exit});
  };
}

void Supervisor::resize_prepared(const protocol::ResizePrepared& request) const {
  const auto found = std::ranges::find(connections_, request.id, &Connection::prepared_id);
  if (found != connections_.end()) {
    found->resize(request.size);
  }
}

void Supervisor::require_paused(bool expected) const {
  if (freezer_->is_paused() != expected) {
    fail(ErrorCode::conflict, "the sandbox {} is {} paused", quote(record_.name),
         expected ? "not" : "already");
  }
}

void Supervisor::update(const Change& change) {
  Record updated = record_.with(change);
  if ((change.ttl || change.idle_timeout) && container_ && container_->was_killed()) {
    fail(ErrorCode::not_running, "the sandbox {} is stopping", quote(record_.name));
  }
  check_gateway_can_follow(updated);
  if (change.limits && updated.settings.limits.has_cpuset()) {
    // A hybrid host needs another cgroup for that, which goes on record before it is created.
    record_.cgroups = cgroup::with_cgroups_for(updated.settings.limits, record_.cgroups);
    updated.cgroups = record_.cgroups;
    directory_.write_record(record_);
    if (container_) {
      container_->cgroup().extend(record_.cgroups);
    }
  }
  // The kernel may refuse the limits and the disk the record, so these two come first.
  const auto set_limits = [&](const Record& record) {
    if (change.limits && container_) {
      container_->cgroup().set_limits(record.settings.limits);
    }
  };
  set_limits(updated);
  try {
    change.network ? commit_network(updated, *change.network) : directory_.write_record(updated);
  } catch (const Error&) {
    set_limits(record_);
    throw;
  }
  record_ = std::move(updated);
  if (change.idle_timeout) {
    note_use();
    reset_idle_timeout();
  }
  if (change.ttl) {
    watch_expiry();
  }
  // The count already includes the restart that is due.
  if (change.restart &&
      !should_restart(*change.restart, state_.exit.code, state_.restart_count - 1)) {
    cancel_restart();
  }
  note_event("update");
}

void Supervisor::rename(const std::string& name) {
  Record renamed = record_;
  renamed.name = name;
  directory_.write_record(renamed);
  record_ = std::move(renamed);
  memberships_.publish_names(record_);
}

}  // namespace hutch::sandbox
