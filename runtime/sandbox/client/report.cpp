#include "runtime/sandbox/client/report.hpp"

#include <array>

#include <nlohmann/json.hpp>

#include "base/units.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::sandbox {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json time_or_null(std::int64_t nanoseconds) {
  return nanoseconds != 0 ? Json(format_time(nanoseconds)) : Json();
}

Json describe_state(const State& state) {
  return {{"status", name_of(state.status)},
          {"pid", state.pid},
          {"supervisor_pid", state.supervisor_pid},
          {"exit_code", state.exit.code},
          {"signal", state.exit.signal},
          {"oom_killed", state.oom_kills > 0},
          {"oom_kills", state.oom_kills},
          {"error", state.error},
          {"started_at", time_or_null(state.started_at)},
          {"finished_at", time_or_null(state.finished_at)}};
}

Json describe(const netns::Port& port) {
  return {{"address", port.address},
          {"host", port.host},
          {"guest", port.guest},
          {"protocol", port.protocol()}};
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json describe(const netns::Proxy& proxy) {
  return {{"url", proxy.url.text()},
          {"hosts", texts_of(proxy.hosts)},
          {"basic_auth", text_or_null(proxy.basic_auth)},
          {"client_certificate", text_or_null(proxy.client_certificate)}};
}

Json describe_network(const Record& record, const State& state) {
  const netns::Policy policy = policy_of(record);
  Json ports = Json::array();
  for (const netns::Port& port : state.ports) {
    ports.push_back(describe(port));
  }
  return {{"mode", name_of(record.settings.network_mode())},
          {"route", text_or_null(state.route)},
          {"why_no_nat", text_or_null(state.why_no_nat)},
          {"address", state.link ? Json(state.link->address) : Json()},
          {"interface", state.link ? Json(state.link->interface) : Json()},
          {"ports", ports},
          {"allowed_hosts", texts_of(policy.allowed_hosts)},
          {"package_hosts", texts_of(policy.package_hosts)},
          {"allowed_local_ports", policy.local_ports},
          {"proxy", policy.proxy ? describe(*policy.proxy) : Json()},
          {"vaults", policy.vaults}};
}

Json describe_mounts(const Settings& settings) {
  Json mounts = Json::array();
  for (const spec::Mount& mount : settings.mounts) {
    mounts.push_back({{"type", mount.type},
                      {"source", mount.source},
                      {"destination", mount.destination},
                      {"options", mount.options}});
  }
  return mounts;
}

std::vector<std::string> list_cgroups(const Snapshot& sandbox) {
  if (sandbox.state.status == Status::exited || sandbox.record.cgroups.unified.empty()) {
    return {};
  }
  std::vector<std::string> directories = sandbox.record.cgroups.legacy();
  directories.insert(directories.begin(), sandbox.record.cgroups.unified);
  return directories;
}

std::string_view describe_seccomp(const Isolation& isolation) {
  if (isolation.seccomp.empty() || isolation.seccomp == builtin_seccomp) {
    return "default";
  }
  const std::string_view name = isolation.seccomp;
  return name == no_seccomp || name == browser_seccomp ? name : "custom";
}

Json seconds_or_null(std::optional<std::chrono::milliseconds> time) {
  return time ? Json(std::chrono::duration<double>(*time).count()) : Json();
}

Json describe_session(const Record& record) {
  const SessionSettings& session = record.settings.session;
  Json memory_stores = Json::array();
  for (const workspace::MemoryBinding& binding : session.resources.memory_stores) {
    memory_stores.push_back({{"name", binding.name}, {"writable", binding.writable}});
  }
  return {{"agent", session.agent},
          {"memory_stores", memory_stores},
          {"expires_at", time_or_null(record.expires_at.value_or(0))},
          {"idle_timeout", seconds_or_null(session.idle_timeout)},
          {"disk_limit", or_null(session.disk_limit)}};
}

Json describe(const Snapshot& sandbox) {
  const Record& record = sandbox.record;
  const Settings& settings = record.settings;
  const Isolation isolation = isolation_of(record);
  const spec::Process process = main_process(record);
  const bool has_user_namespace = isolation.why_no_user_namespace.empty();
  return {{"id", record.id},
          {"name", record.name},
          {"image", settings.image},
          {"image_id", record.image_id},
          {"created", format_time(record.created)},
          {"state", describe_state(sandbox.state)},
          {"command", process.args},
          {"env", process.env},
          {"user", process.user},
          {"working_dir", process.cwd},
          {"hostname", hostname_of(record)},
          {"labels", settings.labels},
          {"auto_remove", settings.auto_remove},
          {"limits",
           {{"memory", or_null(settings.limits.memory)},
            {"cpu_quota", or_null(settings.limits.cpu_quota)},
            {"cpu_period", or_null(settings.limits.cpu_period)},
            {"pids", or_null(settings.limits.pids)}}},
          {"session", describe_session(record)},
          {"cgroups", list_cgroups(sandbox)},
          {"network", describe_network(record, sandbox.state)},
          {"mounts", describe_mounts(settings)},
          {"shm_size", shm_size_of(record)},
          {"vnc_password", text_or_null(record.vnc_password)},
          {"read_only", settings.read_only},
          {"privileged", isolation.privileged},
          {"capabilities", security::capability_names(isolation.capabilities)},
          {"no_new_privileges", isolation.no_new_privileges},
          {"seccomp", describe_seccomp(isolation)},
          {"user_namespace",
           {{"enabled", has_user_namespace},
            {"host_id", or_null(sandbox.state.host_id)},
            {"reason", has_user_namespace ? Json() : Json(isolation.why_no_user_namespace)}}}};
}

Json describe(const Statistics& sandbox) {
  const spec::Limits& limits = sandbox.record.settings.limits;
  return {{"id", sandbox.record.id},
          {"name", sandbox.record.name},
          {"cpu_usage_usec", sandbox.usage.cpu_microseconds},
          {"cpu_percent", sandbox.cpu_percent},
          {"memory_bytes", sandbox.usage.memory_bytes},
          {"memory_limit", or_null(limits.memory)},
          {"pids", sandbox.usage.pids},
          {"pids_limit", or_null(limits.pids)}};
}

/// Only ASCII comes out, so that no text from an image can act on a terminal.
template <class T>
std::string dump_all(std::span<const T> items, int indent) {
  Json array = Json::array();
  for (const T& item : items) {
    array.push_back(describe(item));
  }
  return array.dump(indent, ' ', true);
}

}  // namespace

std::string_view name_of(Status status) {
  constexpr std::array<std::string_view, 4> names = {"starting", "running", "paused", "exited"};
  return names.at(static_cast<std::size_t>(status));
}

std::string report_as_json(std::span<const Snapshot> sandboxes) {
  return dump_all(sandboxes, 2);
}

std::string report_as_json(std::span<const netns::Port> ports) {
  return dump_all(ports, 2);
}

std::string report_as_json(std::span<const Statistics> sandboxes) {
  return dump_all(sandboxes, -1);
}

}  // namespace hutch::sandbox
