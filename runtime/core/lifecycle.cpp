#include "base/result.hpp"
#include "base/signals.hpp"
#include "runtime/cgroup/service.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/sandbox/client/rename.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/client/waiting.hpp"
#include "runtime/sandbox/state/service.hpp"

namespace hutch {
namespace {

std::chrono::milliseconds checked_timeout(std::chrono::milliseconds timeout) {
  if (timeout.count() < 0) {
    fail(ErrorCode::invalid_argument, "a timeout cannot be negative");
  }
  return std::min(timeout, no_stop_timeout);
}

sandbox::protocol::Stop stop_request(const sandbox::Handle& handle, Timeout timeout,
                                     std::optional<int> signal = {}) {
  if (signal) {
    check_signal(*signal);
  }
  return {.timeout = checked_timeout(timeout.value_or(stop_timeout_of(handle.record()))),
          .signal = signal.value_or(0)};
}

std::optional<sandbox::TimeLimitChange> to_time_limit(const char* field,
                                                      const SandboxConfig::Duration& text) {
  return text ? std::optional(sandbox::TimeLimitChange{sandbox::parse_time_limit(field, text)})
              : std::nullopt;
}

/// A policy drops entries before it adds any, so a whole new list revokes all of the old one.
NetworkChange to_network_change(const SandboxUpdate& update, const sandbox::Handle& handle) {
  NetworkChange change = update.network;
  if (!update.allowed_hosts && !update.allowed_local_ports) {
    return change;
  }
  if (change != NetworkChange{}) {
    fail(ErrorCode::invalid_argument, "give either whole lists or edits of them, not both");
  }
  const sandbox::Settings settings = handle.current_record().settings;
  const sandbox::NetworkMode mode = settings.network_mode();
  // Even an empty list asks for a restriction, which these modes cannot give.
  if (mode == sandbox::NetworkMode::host ||
      (update.allowed_hosts && mode == sandbox::NetworkMode::unrestricted)) {
    fail(ErrorCode::invalid_argument,
         "the network '{}' has no such list; use the network 'limited'", name_of(mode));
  }
  const netns::Policy& policy = settings.egress.policy;
  if (update.allowed_hosts) {
    change.revoke_hosts = texts_of(policy.allowed_hosts);
    change.allow_hosts = *update.allowed_hosts;
  }
  if (update.allowed_local_ports) {
    change.revoke_local_ports = {policy.local_ports.begin(), policy.local_ports.end()};
    change.allow_local_ports = *update.allowed_local_ports;
  }
  return change;
}

sandbox::Change to_change(const SandboxUpdate& update, const sandbox::Handle& handle) {
  sandbox::Change change{.ttl = to_time_limit("ttl", update.ttl),
                         .idle_timeout = to_time_limit("idle_timeout", update.idle_timeout)};
  if (auto limits = sandbox::limit_request_of(update); limits != sandbox::LimitRequest{}) {
    change.limits = std::move(limits);
  }
  if (NetworkChange network = to_network_change(update, handle); network != NetworkChange{}) {
    change.network = std::move(network);
  }
  if (update.restart) {
    change.restart =
        sandbox::parse_restart_policy(*update.restart, handle.record().settings.auto_remove);
  }
  return change;
}

}  // namespace

void Sandbox::Impl::remember(sandbox::RemoteCommand started) const {
  if (handle.record().settings.auto_remove) {
    const std::lock_guard lock(mutex);
    last_run = std::make_shared<sandbox::RemoteCommand>(std::move(started));
  }
}

std::shared_ptr<const sandbox::RemoteCommand> Sandbox::Impl::remembered() const {
  const std::lock_guard lock(mutex);
  return last_run;
}

Result<int> signal_number(std::string_view name) {
  return guarded([&] { return parse_signal(name); });
}

Result<void> Sandbox::start() const {
  return guarded([&] {
    if (auto started = sandbox::start(impl_->handle)) {
      impl_->remember(std::move(*started));
    }
  });
}

Result<Process> Sandbox::start_attached(const AttachOptions& options) const {
  return guarded([&] {
    auto command = sandbox::start(impl_->handle, options);
    if (!command) {
      fail(ErrorCode::conflict,
           "the sandbox {} is already running; use 'hutch attach' or 'hutch exec'",
           quote(session_id()));
    }
    return Core::wrap(std::move(*command), impl_->handle.record().settings.terminal);
  });
}

Result<Process> Sandbox::attach_streams(const AttachOptions& options,
                                        const std::function<void()>& on_waiting) const {
  return guarded([&] {
    const sandbox::Settings& settings = impl_->handle.record().settings;
    sandbox::protocol::StreamOptions streams = sandbox::stream_options(options);
    streams.in = streams.in && settings.open_stdin;
    return Core::wrap(sandbox::attach(impl_->handle, streams, on_waiting), settings.terminal);
  });
}

Result<void> Sandbox::stop(std::optional<std::chrono::milliseconds> timeout,
                           std::optional<int> signal) const {
  return guarded([&] {
    (void)impl_->handle.directory();  // This throws if the sandbox has been removed.
    impl_->handle.stop(stop_request(impl_->handle, timeout, signal));
  });
}

Result<void> Sandbox::shut_down() const {
  return guarded([&] {
    (void)impl_->handle.directory();
    impl_->handle.stop({.timeout = stop_timeout_of(impl_->handle.record()), .by_host = true});
  });
}

Result<void> Sandbox::restart(std::optional<std::chrono::milliseconds> timeout,
                              std::optional<int> signal) const {
  return guarded([&] {
    if (auto started =
            sandbox::restart(impl_->handle, stop_request(impl_->handle, timeout, signal))) {
      impl_->remember(std::move(*started));
    }
  });
}

Result<void> Sandbox::kill(int signal) const {
  return guarded([&] { impl_->handle.kill(signal); });
}

Result<ExitStatus> Sandbox::wait(std::optional<std::chrono::milliseconds> timeout) const {
  return guarded([&] {
    try {
      return impl_->handle.wait(timeout ? checked_timeout(*timeout) : Timeout());
    } catch (const Error& error) {
      const auto run = error.code() == ErrorCode::not_found ? impl_->remembered() : nullptr;
      if (!run || run->receive_exit().restarts) {
        throw;
      }
      return run->receive_status();
    }
  });
}

Result<ExitStatus> Sandbox::wait_until(WaitCondition condition,
                                       std::optional<std::chrono::milliseconds> timeout,
                                       const std::function<void()>& on_waiting) const {
  return guarded([&] {
    return sandbox::wait_until(impl_->handle, condition,
                               timeout ? checked_timeout(*timeout) : Timeout(), on_waiting);
  });
}

Result<Sandbox> Sandbox::rename(const std::string& session_id) const {
  return guarded([&] {
    sandbox::Handle renamed = sandbox::rename(impl_->handle, session_id);
    if (impl_->known) {
      impl_->known->replace(renamed);
    }
    Sandbox result = Core::wrap(std::move(renamed), impl_->known);
    result.impl_->last_run = impl_->remembered();
    return result;
  });
}

Result<void> Sandbox::pause() const {
  return guarded([&] { impl_->handle.pause(); });
}

Result<void> Sandbox::unpause() const {
  return guarded([&] { impl_->handle.unpause(); });
}

Result<void> Sandbox::update(const SandboxUpdate& update) const {
  return guarded([&] { impl_->handle.update(to_change(update, impl_->handle)); });
}

Result<void> Sandbox::change_network(const NetworkChange& change) const {
  return update({.network = change});
}

Result<void> Sandbox::set_ttl(std::optional<std::chrono::milliseconds> limit) const {
  return guarded([&] { impl_->handle.update({.ttl = sandbox::TimeLimitChange{limit}}); });
}

Result<void> Sandbox::set_idle_timeout(std::optional<std::chrono::milliseconds> limit) const {
  return guarded([&] { impl_->handle.update({.idle_timeout = sandbox::TimeLimitChange{limit}}); });
}

Result<void> Sandbox::remove(const RemoveOptions& options) const {
  return guarded([&] {
    impl_->handle.remove(
        options.force, stop_request(impl_->handle, options.timeout).timeout,
        options.volumes ? sandbox::AnonymousVolumes::remove : sandbox::AnonymousVolumes::keep);
  });
}

Result<bool> use_delegated_cgroup() {
  return guarded(cgroup::enter_service_leaf);
}

}  // namespace hutch
