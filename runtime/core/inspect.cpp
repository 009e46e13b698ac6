#include <array>

#include <nlohmann/json.hpp>

#include "base/result.hpp"
#include "base/timestamp.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/sandbox/plan/namespaces.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/service.hpp"
#include "runtime/security/capabilities.hpp"

// What `inspect` tells programs. Unlike the store's files, this is a public format.
namespace hutch::sandbox {
namespace {

using OrderedJson = nlohmann::ordered_json;

template <class T>
OrderedJson or_null(const std::optional<T>& value) {
  return value ? OrderedJson(*value) : OrderedJson();
}

OrderedJson time_or_null(std::int64_t nanoseconds) {
  return nanoseconds != 0 ? OrderedJson(format_time(nanoseconds)) : OrderedJson();
}

OrderedJson describe(const Health& health) {
  OrderedJson log = OrderedJson::array();
  for (const HealthResult& result : health.log) {
    log.push_back({{"start", format_time(to_nanoseconds(result.start))},
                   {"end", format_time(to_nanoseconds(result.end))},
                   {"exit_code", result.exit_code},
                   {"output", result.output}});
  }
  return {
      {"status", name_of(health.status)}, {"failing_streak", health.failing_streak}, {"log", log}};
}

OrderedJson describe_state(const Record& record, const State& state) {
  constexpr std::array statuses = {"created", "starting", "running",
                                   "paused",  "exited",   "restarting"};
  return {{"status", statuses.at(static_cast<std::size_t>(state.status))},
          {"asleep", is_asleep(record, state)},
          {"pid", state.pid},
          {"supervisor_pid", state.supervisor_pid},
          {"exit_code", state.exit.code},
          {"signal", state.exit.signal},
          {"oom_killed", state.oom_kills > 0},
          {"oom_kills", state.oom_kills},
          {"error", state.error},
          {"started_at", time_or_null(state.started_at)},
          {"finished_at", time_or_null(state.finished_at)},
          {"health", state.health ? describe(*state.health) : OrderedJson()},
          {"restart_count", state.restart_count},
          {"stopped_on_request", state.stopped_on_request}};
}

OrderedJson describe(const netns::Port& port) {
  return {{"address", port.address},
          {"host", port.host},
          {"guest", port.guest},
          {"protocol", port.protocol()}};
}

OrderedJson describe(const std::vector<netns::Port>& ports) {
  OrderedJson array = OrderedJson::array();
  for (const netns::Port& port : ports) {
    array.push_back(describe(port));
  }
  return array;
}

OrderedJson text_or_null(const std::string& text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}

OrderedJson describe(const netns::Proxy& proxy) {
  return {{"url", proxy.url.text()},
          {"hosts", texts_of(proxy.hosts)},
          {"basic_auth", text_or_null(proxy.basic_auth)},
          {"client_certificate", text_or_null(proxy.client_certificate)}};
}

OrderedJson describe_attachments(const Record& record, const State& state) {
  OrderedJson networks = OrderedJson::array();
  for (const Attachment& one : record.settings.networking.attachments) {
    const auto address = state.addresses.find(one.id);
    networks.push_back(
        {{"name", one.network},
         {"id", one.id},
         {"aliases", one.aliases},
         {"address", text_or_null(address != state.addresses.end() ? address->second : "")}});
  }
  return networks;
}

std::vector<std::string> list_extra_hosts(const Settings& settings) {
  std::vector<std::string> hosts;
  hosts.reserve(settings.extra_hosts.size());
  for (const ExtraHost& host : settings.extra_hosts) {
    hosts.push_back(fmt::format("{}:{}", host.name, host.address));
  }
  return hosts;
}

OrderedJson describe_network(const Record& record, const State& state) {
  const netns::Policy policy = policy_of(record);
  const ResolverSettings& resolver = record.settings.networking.resolver;
  return {{"mode", name_of(record.settings.network_mode())},
          {"route", text_or_null(state.route)},
          {"why_no_nat", text_or_null(state.why_no_nat)},
          {"address", state.link ? OrderedJson(state.link->address) : OrderedJson()},
          {"interface", state.link ? OrderedJson(state.link->interface) : OrderedJson()},
          {"ports", describe(state.ports)},
          {"requested_ports", describe(record.settings.all_ports())},
          {"networks", describe_attachments(record, state)},
          {"allowed_hosts", texts_of(policy.allowed_hosts)},
          {"package_hosts", texts_of(policy.package_hosts)},
          {"allowed_local_ports", policy.local_ports},
          {"proxy", policy.proxy ? describe(*policy.proxy) : OrderedJson()},
          {"vaults", policy.vaults},
          {"publish_all", record.settings.publish_all},
          {"extra_hosts", list_extra_hosts(record.settings)},
          {"dns", resolver.servers},
          {"dns_search", resolver.search},
          {"dns_options", resolver.options}};
}

OrderedJson describe_mounts(const Record& record) {
  OrderedJson mounts = OrderedJson::array();
  for (const spec::Mount& mount : record.mounts()) {
    mounts.push_back({{"type", mount.type},
                      {"source", mount.source},
                      {"destination", mount.destination},
                      {"options", mount.options}});
  }
  return mounts;
}

OrderedJson describe_devices(const Settings& settings) {
  OrderedJson devices = OrderedJson::array();
  for (const DeviceGrant& device : settings.devices) {
    devices.push_back({{"source", device.host_path},
                       {"destination", device.guest_path},
                       {"access", device.access}});
  }
  return devices;
}

std::vector<std::string> list_cgroups(const Observation& sandbox) {
  if (!has_processes(sandbox.state.status) || sandbox.record.cgroups.unified.empty()) {
    return {};
  }
  std::vector<std::string> directories = sandbox.record.cgroups.legacy();
  directories.insert(directories.begin(), sandbox.record.cgroups.unified);
  return directories;
}

OrderedJson describe_limits(const spec::Limits& limits) {
  return {{"memory", or_null(limits.memory)},
          {"cpu_quota", or_null(limits.cpu_quota)},
          {"cpu_period", or_null(limits.cpu_period)},
          {"pids", or_null(limits.pids)},
          {"memory_swap", or_null(limits.memory_with_swap)},
          {"memory_reservation", or_null(limits.memory_reservation)},
          {"cpu_shares", or_null(limits.cpu_shares)},
          {"cpuset_cpus", text_or_null(limits.cpuset_cpus)},
          {"cpuset_mems", text_or_null(limits.cpuset_mems)},
          {"device_read_bps", limits.read_bps},
          {"device_write_bps", limits.write_bps},
          {"device_read_iops", limits.read_iops},
          {"device_write_iops", limits.write_iops}};
}

OrderedJson describe_ulimits(const ProcessSettings& process) {
  OrderedJson ulimits = OrderedJson::array();
  for (const spec::ResourceLimit& limit : process.ulimits) {
    // No limit is all ones, and so shows as -1.
    ulimits.push_back({{"name", ulimit_name(limit.name)},
                       {"soft", static_cast<std::int64_t>(limit.soft)},
                       {"hard", static_cast<std::int64_t>(limit.hard)}});
  }
  return ulimits;
}

OrderedJson describe_namespaces(const Settings& settings) {
  const char* own_user = settings.isolation.kept_user.empty() ? "" : "keep-id";
  return {{"ipc", settings.namespaces.mode_of(CLONE_NEWIPC)},
          {"pid", settings.namespaces.mode_of(CLONE_NEWPID)},
          {"uts", settings.namespaces.mode_of(CLONE_NEWUTS)},
          {"cgroup", settings.namespaces.mode_of(CLONE_NEWCGROUP)},
          {"user", settings.isolation.why_no_user_namespace.empty() ? own_user : "host"}};
}

std::string_view describe_seccomp(const Isolation& isolation) {
  if (isolation.seccomp.empty() || isolation.seccomp == builtin_seccomp) {
    return "default";
  }
  const std::string_view name = isolation.seccomp;
  return name == no_seccomp || name == browser_seccomp ? name : "custom";
}

OrderedJson seconds_or_null(std::optional<std::chrono::milliseconds> time) {
  return time ? OrderedJson(std::chrono::duration<double>(*time).count()) : OrderedJson();
}

OrderedJson describe_session(const Record& record) {
  const SessionSettings& session = record.settings.session;
  OrderedJson memory_stores = OrderedJson::array();
  for (const workspace::MemoryBinding& binding : session.resources.memory_stores) {
    memory_stores.push_back({{"name", binding.name}, {"writable", binding.writable}});
  }
  return {{"agent", session.agent},
          {"memory_stores", memory_stores},
          {"expires_at", time_or_null(record.expires_at.value_or(0))},
          {"idle_timeout", seconds_or_null(session.idle_timeout)},
          {"idle_action", session.pauses_when_idle ? "pause" : "stop"},
          {"disk_limit", or_null(session.disk_limit)}};
}

OrderedJson describe(const HealthCheck& check) {
  return {{"test", check.test},
          {"interval", seconds_or_null(check.interval)},
          {"timeout", seconds_or_null(check.timeout)},
          {"start_period", seconds_or_null(check.start_period)},
          {"start_interval", seconds_or_null(check.start_interval)},
          {"retries", check.retries}};
}

OrderedJson describe_service(const Record& record, const State& state) {
  const auto check = health_check_of(record);
  const RestartPolicy& policy = record.settings.service.restart;
  const auto timeout = stop_timeout_of(record);
  return {{"health_check", check ? describe(*check) : OrderedJson()},
          {"restart", name_of(policy.mode)},
          {"max_retries", policy.max_retries},
          {"starts_at_boot", starts_at_boot(record, state)},
          {"stop_signal", stop_signal_of(record)},
          {"stop_timeout", timeout == no_stop_timeout ? OrderedJson() : seconds_or_null(timeout)}};
}

OrderedJson describe(const Observation& sandbox) {
  const Record& record = sandbox.record;
  const Settings& settings = record.settings;
  const Isolation isolation = isolation_of(record);
  const spec::Process process = main_process(record);
  const spec::Capabilities usual =
      isolation.privileged ? isolation.capabilities : security::default_capabilities();
  const bool has_user_namespace = isolation.why_no_user_namespace.empty();
  return {{"id", record.id},
          {"name", record.name},
          {"image", settings.image},
          {"image_id", record.image_id},
          {"created", format_time(record.created)},
          {"state", describe_state(sandbox.record, sandbox.state)},
          {"command", process.args},
          {"entrypoint", run_config_of(record).entrypoint},
          {"open_stdin", settings.open_stdin},
          {"env", process.env},
          {"user", process.user},
          {"working_dir", process.cwd},
          {"hostname", hostname_of(record)},
          {"labels", settings.labels},
          {"auto_remove", settings.auto_remove},
          {"limits", describe_limits(settings.limits)},
          {"init", has_init(settings)},
          {"ulimits", describe_ulimits(settings.process)},
          {"group_add", settings.process.groups},
          {"oom_score_adj", or_null(settings.process.oom_score_adj)},
          {"domainname", settings.namespaces.domain_name},
          {"sysctls", settings.namespaces.sysctls},
          {"namespaces", describe_namespaces(settings)},
          {"session", describe_session(record)},
          {"service", describe_service(record, sandbox.state)},
          {"cgroups", list_cgroups(sandbox)},
          {"network", describe_network(record, sandbox.state)},
          {"mounts", describe_mounts(record)},
          {"image_volumes", record.image_config.volumes},
          {"volumes_from", settings.volumes_from},
          {"devices", describe_devices(settings)},
          {"shm_size", shm_size_of(record)},
          {"vnc_password", text_or_null(record.vnc_password)},
          {"read_only", settings.read_only},
          {"privileged", isolation.privileged},
          {"capabilities", security::capability_names(isolation.capabilities)},
          {"cap_add", security::capability_names(isolation.capabilities & ~usual)},
          {"cap_drop", security::capability_names(usual & ~isolation.capabilities)},
          {"no_new_privileges", isolation.no_new_privileges},
          {"seccomp", describe_seccomp(isolation)},
          {"user_namespace",
           {{"enabled", has_user_namespace},
            {"host_id", or_null(sandbox.state.host_id)},
            {"reason",
             has_user_namespace ? OrderedJson() : OrderedJson(isolation.why_no_user_namespace)}}}};
}

}  // namespace
}  // namespace hutch::sandbox

namespace hutch {

Result<std::string> Sandbox::inspect() const {
  // Only ASCII comes out, so that no text from an image can act on a terminal.
  return guarded([&] { return sandbox::describe(impl_->handle.observe()).dump(2, ' ', true); });
}

}  // namespace hutch
