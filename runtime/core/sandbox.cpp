#include "base/result.hpp"
#include "base/timestamp.hpp"
#include "runtime/core/claims.hpp"
#include "runtime/core/endpoints.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/core/reuse.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/service.hpp"
#include "runtime/sandbox/state/volumes.hpp"

namespace hutch {
namespace {

SandboxStatus public_status(sandbox::Status status) {
  switch (status) {
    case sandbox::Status::running:
      return SandboxStatus::running;
    case sandbox::Status::paused:
      return SandboxStatus::paused;
    case sandbox::Status::exited:
      return SandboxStatus::exited;
    case sandbox::Status::restarting:
      return SandboxStatus::restarting;
    default:
      return SandboxStatus::created;
  }
}

}  // namespace

const std::string& Sandbox::container_id() const noexcept {
  return impl_->handle.record().id;
}

const std::string& Sandbox::session_id() const noexcept {
  return impl_->handle.record().name;
}

const std::string& Sandbox::store_root() const noexcept {
  return impl_->handle.store().directory().path();
}

bool Sandbox::is_new() const noexcept {
  return impl_->is_new;
}

Result<bool> Sandbox::discard() const {
  return guarded([&] { return claims::try_discard(impl_->handle); });
}

std::optional<int> Sandbox::host_port() const noexcept {
  const auto port = guarded([&] { return sandbox::current_host_port(impl_->handle); });
  return port ? *port : std::nullopt;
}

const SandboxConfig::Labels& Sandbox::labels() const noexcept {
  return impl_->handle.record().settings.labels;
}

const SandboxConfig::Labels& Sandbox::annotations() const noexcept {
  return impl_->handle.record().settings.annotations;
}

std::vector<std::string> Sandbox::flags_for_unmet_requests() const {
  return sandbox::flags_for_unmet_requests(impl_->handle.record());
}

Result<SandboxStatus> Sandbox::status() const {
  return guarded([&] { return public_status(impl_->handle.state().status); });
}

SandboxInfo Core::info_of(const sandbox::Store& store, const sandbox::Observation& seen) {
  const auto& [record, state] = seen;
  return SandboxInfo{
      .status = public_status(state.status),
      .starting = state.status == sandbox::Status::starting,
      .asleep = is_asleep(record, state),
      .damaged = record.damaged,
      .image = record.settings.image,
      .image_id = record.image_id,
      .labels = labels_over_image(record),
      .command = command_of(record),
      .working_dir = working_dir_of(record),
      .terminal = record.settings.terminal,
      .network = std::string(name_of(record.settings.network_mode())),
      .networks = endpoints_of(store.directory(), record, state),
      .network_container = network_lender_of(record.settings),
      .created = from_nanoseconds(record.created),
      .started = from_nanoseconds(state.started_at),
      .finished = from_nanoseconds(state.finished_at),
      .exit = state.exit,
      .oom_kills = state.oom_kills,
      .ports = published_ports(state),
      .health_check = health_check_of(record),
      .health = state.health,
      .restart_policy = record.settings.service.restart,
      .restart_count = state.restart_count,
      .stopped_on_request = state.stopped_on_request,
      .starts_at_boot = starts_at_boot(record, state),
      .stop_signal = stop_signal_of(record),
      .stop_timeout = stop_timeout_of(record),
      .exposed_ports = sandbox::list_exposed_ports(record.settings, record.image_config),
      .mounts = sandbox::list_mounts(store, record)};
}

Result<SandboxInfo> Sandbox::info() const {
  return guarded([&] { return Core::info_of(impl_->handle.store(), impl_->handle.observe()); });
}

}  // namespace hutch
