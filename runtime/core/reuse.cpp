#include "runtime/core/reuse.hpp"

#include "images/store.hpp"

namespace hutch::sandbox {
namespace {

std::optional<std::string> compare_settings(const Record& record, const SandboxRequest& request) {
  const auto fits = [&](const std::optional<Settings>& settings) {
    return settings && !find_difference(*settings, request.settings);
  };
  if (fits(record.first_settings) || (!request.factory_settings && fits(record.factory_settings))) {
    return std::nullopt;
  }
  return find_difference(record.settings, request.settings);
}

bool has_platform(const Handle& sandbox, const std::string& platform) {
  const Record& record = sandbox.record();
  return images::Store(sandbox.store().directory(), record.image_stores)
      .try_acquire({record.image_id, images::PullPolicy::never, platform})
      .has_value();
}

}  // namespace

std::optional<std::string> find_mismatch(const Handle& sandbox, const SandboxRequest& request) {
  const Record& record = sandbox.record();
  record.require_intact();
  if (const auto& wanted = request.settings.host_port) {
    const auto& has = record.settings.host_port;
    if (!has || (wanted->host != 0 && wanted->host != current_host_port(sandbox))) {
      return "host_port";
    }
    if (wanted->guest != has->guest) {
      return "vnc_port";
    }
  }
  if (!request.platform.empty() && !has_platform(sandbox, request.platform)) {
    return "platform";
  }
  return compare_settings(record, request);
}

std::optional<int> current_host_port(const Handle& sandbox) {
  const auto& port = sandbox.record().settings.host_port;
  if (!port || port->host != 0) {
    return port ? std::optional<int>(port->host) : std::nullopt;
  }
  const auto state = sandbox.try_state();
  return state && !state->ports.empty() ? std::optional<int>(state->ports.back().host)
                                        : std::nullopt;
}

}  // namespace hutch::sandbox
