#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "runtime/container/fork.hpp"
#include "runtime/sandbox/network.hpp"
#include "runtime/sandbox/process.hpp"
#include "runtime/sandbox/signals.hpp"
#include "runtime/sandbox/supervisor/copier.hpp"
#include "runtime/sandbox/supervisor/supervisor.hpp"

// What a supervisor does for its clients.
namespace hutch::sandbox {
namespace {

bool has_spare_descriptors(int count) {
  const Fd spare(::fcntl(standard_input.get(), F_DUPFD_CLOEXEC, 0));
  return spare && (count <= 1 || has_spare_descriptors(count - 1));
}

/// A change of ids undoes this.
void end_with(pid_t parent) {
  check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "follow the supervisor");
  if (::getppid() != parent) {
    fail(ErrorCode::not_running, "the sandbox has stopped");
  }
}

int stop_signal_of(const Record& record) {
  try {
    return parse_signal(record.image_config.stop_signal);
  } catch (const Error&) {
    return SIGTERM;  // The image names none, or none that exists.
  }
}

}  // namespace

void Supervisor::handle(Session& session, Message request) {
  // What is under way must never run out of them, and stopping must always work.
  constexpr int reserve = 32;
  const bool frees = request.is<protocol::Stop>() || request.is<protocol::Kill>() ||
                     request.is<protocol::Signal>() || request.is<protocol::Resize>();
  if (!frees && !has_spare_descriptors(reserve)) {
    fail(ErrorCode::failed,
         "the sandbox's supervisor is out of descriptors; end some commands, or raise 'ulimit -Hn' "
         "before starting it");
  }

  if (request.is<protocol::Exec>()) {
    exec(session, request.as<protocol::Exec>());
  } else if (is_copy_request(request)) {
    copy(session, std::move(request));
  } else if (request.is<protocol::Signal>()) {
    const auto [number, to_group] = request.as<protocol::Signal>();
    &session == &sessions_.front() ? container_->signal(number, to_group)
                                   : session.signal(number, to_group);
  } else if (request.is<protocol::Resize>()) {
    session.resize(request.as<protocol::Resize>().size);
  } else if (request.is<protocol::Publish>()) {
    session.tell(protocol::Publish{publish(request.as<protocol::Publish>().port)});
  } else if (request.is<protocol::Wait>()) {
    session.awaits_exit = true;
  } else if (request.is<protocol::Stop>()) {
    session.awaits_exit = true;
    stop(request.as<protocol::Stop>().grace);
  } else {
    change(session, request);
    session.tell(protocol::Done{});
  }
}

void Supervisor::change(Session& session, const Message& request) {
  if (request.is<protocol::Kill>()) {
    container_->signal(request.as<protocol::Kill>().signal);
  } else if (request.is<protocol::Pause>() || request.is<protocol::Unpause>()) {
    set_paused(request.is<protocol::Pause>());
  } else if (request.is<protocol::Hold>()) {
    session.holds_freeze = !record_.cgroups.unified.empty();
    apply_freeze();
  } else if (request.is<protocol::Update>()) {
    update(request.as<protocol::Update>().limits);
  } else if (request.is<protocol::SetTtl>() || request.is<protocol::SetIdleTimeout>()) {
    set_time_limit(request);
  } else if (request.is<protocol::ChangeNetwork>()) {
    change_network(request.as<protocol::ChangeNetwork>().change);
  } else {
    fail(ErrorCode::unsupported,
         "the sandbox was started by an older Hutch, which has no {}; stop and start it",
         quote(request.name));
  }
}

void Supervisor::exec(Session& session, protocol::Exec request) {
  if (paused_) {
    fail(ErrorCode::conflict, "the sandbox {} is paused; unpause it first", quote(record_.name));
  }
  request.process = exec_process(record_, std::move(request.process));
  session.exec(reaper_, *container_, request);
}

void Supervisor::copy(Session& session, Message request) {
  const Channel client = session.hand_over();
  const std::string user = run_config_of(record_).user;
  try {
    // It stays out of the sandbox's pid namespace and cgroups: unseen, and never frozen.
    const pid_t copier = container::fork_process({}, client, [&] {
      container::close_all_except({client.fd(), request.fds.at(0), container_->pidfd()});
      container_->enter_files();
      end_with(state_.supervisor_pid);
      serve_copy(std::move(request), user, client);
    });
    copiers_.insert(copier);
    reaper_.on_exit(copier, [this, copier](int /*status*/) { copiers_.erase(copier); });
  } catch (const Error& error) {
    client.send_error(error);
  }
}

netns::Port Supervisor::publish(const netns::Port& port) {
  const auto known = std::ranges::find_if(
      state_.ports, [&](const netns::Port& one) { return one.has_guest_of(port); });
  if (known != state_.ports.end()) {
    return *known;
  }
  // `host_port` stays the last.
  state_.ports.insert(state_.ports.begin(), forwarder_->add(port));
  forwarder_->start(netns::Namespace::of_process(container_->pid()), state_.link);
  directory_.write_state(state_);
  return state_.ports.front();
}

void Supervisor::stop(std::chrono::milliseconds grace) {
  if (grace.count() <= 0) {
    return container_->signal(SIGKILL);
  }
  kill_timers_.push_back(loop_.after(grace, [this] { container_->signal(SIGKILL); }));
  container_->signal(stop_signal_of(record_));
  paused_ = false;
  apply_freeze();
}

void Supervisor::set_paused(bool paused) {
  if (paused == paused_) {
    fail(ErrorCode::conflict, "the sandbox {} is {} paused", quote(record_.name),
         paused ? "already" : "not");
  }
  if (paused) {
    container_->cgroup().freeze();
    frozen_ = true;
  }
  paused_ = paused;
  apply_freeze();
}

bool Supervisor::is_held() const {
  return std::ranges::any_of(
      sessions_, [](const Session& one) { return one.holds_freeze && one.connected(); });
}

void Supervisor::apply_freeze() {
  const bool wanted = paused_ || is_held();
  if (wanted && !frozen_) {
    container_->cgroup().freeze();
  } else if (!wanted && frozen_) {
    container_->cgroup().thaw();
  }
  frozen_ = wanted;
}

void Supervisor::update(const LimitRequest& request) {
  Record updated = record_;
  updated.settings.limits = change_limits(record_.settings.limits, request);
  container_->cgroup().set_limits(updated.settings.limits);
  try {
    directory_.write_record(updated);
  } catch (const Error&) {
    container_->cgroup().set_limits(record_.settings.limits);
    throw;
  }
  record_ = std::move(updated);
}

void Supervisor::set_time_limit(const Message& request) {
  if (container_->was_killed()) {
    fail(ErrorCode::not_running, "the sandbox {} is stopping", quote(record_.name));
  }
  const bool is_ttl = request.is<protocol::SetTtl>();
  Record updated = record_;
  if (is_ttl) {
    updated.set_ttl(request.as<protocol::SetTtl>().limit);
  } else {
    updated.settings.session.idle_timeout = request.as<protocol::SetIdleTimeout>().limit;
  }
  directory_.write_record(updated);
  record_ = std::move(updated);
  is_ttl ? watch_expiry() : idle_timer_.set(record_.settings.session.idle_timeout);
}

void Supervisor::change_network(const NetworkChange& change) {
  Record updated = record_;
  change_egress(change, updated.settings.network_mode(), updated.settings.egress);
  if (!way_out_ && has_uplink(updated.settings)) {
    fail(ErrorCode::conflict, "the sandbox {} was started with no way out; stop it first",
         quote(record_.name));
  }
  directory_.write_record(updated);
  record_ = std::move(updated);
  if (way_out_) {
    way_out_->enforce(policy_of(record_));
  }
}

}  // namespace hutch::sandbox
