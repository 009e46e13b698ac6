#include "runtime/view/container.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/text.hpp"
#include "runtime/view/summary_text.hpp"
#include "runtime/view/system.hpp"

// Docker's container object. What changes comes from `Sandbox::info`, and the settings, which that
// leaves out, from the `report` of `Sandbox::inspect`.
namespace hutch::view {
namespace {

/// Docker has 0 or "" where Hutch has null.
Json or_else(const Json& value, Json fallback) {
  return value.is_null() ? std::move(fallback) : Json(value);
}

std::int64_t in_nanoseconds(std::chrono::milliseconds time) {
  return std::chrono::nanoseconds(time).count();
}

std::string signal_text(int number) {
  const char* name = ::sigabbrev_np(number);
  return name != nullptr ? fmt::format("SIG{}", name) : std::to_string(number);
}

Json health_object(const Health& health) {
  Json log = Json::array();
  for (const HealthResult& result : health.log) {
    log.push_back({{"Start", object_time(result.start)},
                   {"End", object_time(result.end)},
                   {"ExitCode", result.exit_code},
                   {"Output", result.output}});
  }
  return {
      {"Status", name_of(health.status)}, {"FailingStreak", health.failing_streak}, {"Log", log}};
}

Json state_object(const SandboxInfo& info, const Json& report) {
  const bool has_processes =
      info.status == SandboxStatus::running || info.status == SandboxStatus::paused;
  const bool is_restarting = info.status == SandboxStatus::restarting;
  // Docker's clients refuse to use a paused container, and so would never wake one that sleeps.
  const SandboxStatus status = info.asleep ? SandboxStatus::running : info.status;
  return {{"Status", name_of(status)},
          {"Running", has_processes || is_restarting},
          {"Paused", status == SandboxStatus::paused},
          {"Restarting", is_restarting},
          {"OOMKilled", info.oom_kills > 0},
          {"Dead", false},
          {"Pid", has_processes ? report.at("state").at("pid") : Json(0)},
          {"ExitCode", has_processes ? 0 : info.exit.code},
          {"Error", report.at("state").at("error")},
          {"StartedAt", object_time(info.started)},
          {"FinishedAt", object_time(info.finished)},
          {"Health", info.health ? health_object(*info.health) : Json()}};
}

Json health_check_object(const HealthCheck& check) {
  return {{"Test", check.test},
          {"Interval", in_nanoseconds(check.interval)},
          {"Timeout", in_nanoseconds(check.timeout)},
          {"StartPeriod", in_nanoseconds(check.start_period)},
          {"StartInterval", in_nanoseconds(check.start_interval)},
          {"Retries", check.retries}};
}

bool is_anonymous_volume(const Json& mount) {
  return mount.at("type") == "volume" && std::ranges::count(mount.at("options"), "anonymous") > 0;
}

/// The paths that the image or the user wants a volume on, without naming one.
Json volumes_object(const Json& report) {
  Json volumes;
  for (const Json& path : report.at("image_volumes")) {
    volumes[path.get<std::string>()] = Json::object();
  }
  for (const Json& mount : report.at("mounts")) {
    if (is_anonymous_volume(mount)) {
      volumes[mount.at("destination").get<std::string>()] = Json::object();
    }
  }
  return volumes;
}

Json config_object(const SandboxInfo& info, const Json& report) {
  const Json& stop_timeout = report.at("service").at("stop_timeout");
  // Docker adds this variable only as it starts the command.
  auto environment = report.at("env").get<std::vector<std::string>>();
  std::erase(environment, "HOSTNAME=" + report.at("hostname").get<std::string>());
  const std::size_t before_cmd = std::min(report.at("entrypoint").size(), info.command.size());
  Json exposed;
  for (const std::string& port : info.exposed_ports) {
    exposed[port] = Json::object();
  }
  return {
      {"Hostname", report.at("hostname")},
      {"Domainname", report.at("domainname")},
      {"User", report.at("user")},
      {"AttachStdin", false},
      {"AttachStdout", false},
      {"AttachStderr", false},
      {"StdinOnce", false},
      {"Tty", info.terminal},
      {"OpenStdin", report.at("open_stdin")},
      {"Env", environment},
      {"Entrypoint", null_if_empty(report.at("entrypoint"))},
      {"Cmd", null_if_empty(std::vector(info.command.begin() + before_cmd, info.command.end()))},
      {"Image", info.image},
      {"WorkingDir", info.working_dir},
      {"Volumes", volumes_object(report)},
      {"OnBuild", nullptr},
      {"Labels", info.labels},
      {"ExposedPorts", exposed},
      {"Healthcheck", info.health_check ? health_check_object(*info.health_check) : Json()},
      {"StopSignal", signal_text(info.stop_signal)},
      {"StopTimeout", stop_timeout.is_null() ? -1 : std::llround(stop_timeout.get<double>())}};
}

/// `host` is 0 if a free port is yet to be picked.
void add_binding(Json& ports, const std::string& key, const std::string& address, int host) {
  ports[key].push_back({{"HostIp", address}, {"HostPort", host != 0 ? std::to_string(host) : ""}});
}

void add_limits(Json& host, const Json& limits) {
  constexpr auto numbers = std::to_array<std::pair<const char*, const char*>>(
      {{"Memory", "memory"},
       {"MemorySwap", "memory_swap"},
       {"MemoryReservation", "memory_reservation"},
       {"CpuQuota", "cpu_quota"},
       {"CpuPeriod", "cpu_period"},
       {"CpuShares", "cpu_shares"}});
  for (const auto& [name, key] : numbers) {
    host[name] = or_else(limits.at(key), 0);
  }
  const auto period = host["CpuPeriod"].get<double>();
  host["NanoCpus"] = period > 0 ? std::llround(1e9 * host["CpuQuota"].get<double>() / period) : 0;
  host["CpusetCpus"] = or_else(limits.at("cpuset_cpus"), "");
  host["CpusetMems"] = or_else(limits.at("cpuset_mems"), "");
  host["PidsLimit"] = limits.at("pids");
  constexpr auto throttles = std::to_array<std::pair<const char*, const char*>>(
      {{"BlkioDeviceReadBps", "device_read_bps"},
       {"BlkioDeviceWriteBps", "device_write_bps"},
       {"BlkioDeviceReadIOps", "device_read_iops"},
       {"BlkioDeviceWriteIOps", "device_write_iops"}});
  for (const auto& [name, key] : throttles) {
    Json& list = host[name];
    const Json& rates = limits.at(key);
    for (auto rate = rates.begin(); rate != rates.end(); ++rate) {
      list.push_back({{"Path", rate.key()}, {"Rate", *rate}});
    }
  }
}

void add_privileges(Json& host, const Json& report) {
  host["CapAdd"] = null_if_empty(report.at("cap_add"));
  host["CapDrop"] = null_if_empty(report.at("cap_drop"));
  Json& options = host["SecurityOpt"];
  if (report.at("no_new_privileges").get<bool>()) {
    options.push_back("no-new-privileges");
  }
  if (const Json& profile = report.at("seccomp"); profile != "default") {
    options.push_back("seccomp=" + profile.get<std::string>());
  }
  Json& devices = host["Devices"] = Json::array();
  for (const Json& device : report.at("devices")) {
    devices.push_back({{"PathOnHost", device.at("source")},
                       {"PathInContainer", device.at("destination")},
                       {"CgroupPermissions", device.at("access")}});
  }
}

void add_name_settings(Json& host, const Json& network) {
  host["Dns"] = network.at("dns");
  host["DnsOptions"] = network.at("dns_options");
  host["DnsSearch"] = network.at("dns_search");
  host["ExtraHosts"] = null_if_empty(network.at("extra_hosts"));
}

/// Docker's settings that no sandbox can have, as it shows them when they were not asked for.
void add_missing_features(Json& host) {
  for (const char* name :
       {"Cgroup", "CgroupParent", "ContainerIDFile", "Isolation", "VolumeDriver"}) {
    host[name] = "";
  }
  for (const char* name : {"BlkioWeight", "CpuCount", "CpuPercent", "CpuRealtimePeriod",
                           "CpuRealtimeRuntime", "IOMaximumBandwidth", "IOMaximumIOps"}) {
    host[name] = 0;
  }
  for (const char* name :
       {"BlkioWeightDevice", "DeviceCgroupRules", "DeviceRequests", "Links", "MemorySwappiness"}) {
    host[name] = nullptr;
  }
  host["OomKillDisable"] = false;
}

Json tmpfs_object(const Json& report) {
  Json paths;
  for (const Json& mount : report.at("mounts")) {
    if (mount.at("type") == "tmpfs") {
      paths[mount.at("destination").get<std::string>()] =
          join(mount.at("options").get<std::vector<std::string>>(), ",");
    }
  }
  return paths;
}

std::string network_mode_of(const SandboxInfo& info) {
  if (!info.network_container.empty()) {
    return "container:" + info.network_container;
  }
  return info.networks.empty() ? info.network : info.networks.front().network;
}

Json host_config_object(const SandboxInfo& info, const Json& report) {
  Json binds;
  for (const MountInfo& mount : info.mounts) {
    if (mount.type != "tmpfs") {
      binds.push_back(fmt::format("{}:{}{}", mount.name.empty() ? mount.source : mount.name,
                                  mount.destination, mount.read_only ? ":ro" : ""));
    }
  }
  Json bindings = Json::object();
  for (const Json& port : report.at("network").at("requested_ports")) {
    add_binding(bindings,
                port_key({.guest = port.at("guest"), .udp = port.at("protocol") == "udp"}),
                port.at("address"), port.at("host"));
  }
  Json ulimits;
  for (const Json& limit : report.at("ulimits")) {
    ulimits.push_back(
        {{"Name", limit.at("name")}, {"Soft", limit.at("soft")}, {"Hard", limit.at("hard")}});
  }
  const Json& namespaces = report.at("namespaces");
  Json host = {{"Binds", binds},
               {"Tmpfs", tmpfs_object(report)},
               {"VolumesFrom", null_if_empty(report.at("volumes_from"))},
               {"LogConfig", {{"Type", log_driver}, {"Config", Json::object()}}},
               {"Runtime", "hutch"},
               {"ConsoleSize", Json::array({0, 0})},
               {"NetworkMode", network_mode_of(info)},
               {"PublishAllPorts", report.at("network").at("publish_all")},
               {"PortBindings", bindings},
               {"RestartPolicy",
                {{"Name", name_of(info.restart_policy.mode)},
                 {"MaximumRetryCount", info.restart_policy.max_retries}}},
               {"AutoRemove", report.at("auto_remove")},
               {"Privileged", report.at("privileged")},
               {"ReadonlyRootfs", report.at("read_only")},
               {"ShmSize", report.at("shm_size")},
               {"Init", report.at("init")},
               {"Ulimits", ulimits},
               {"GroupAdd", null_if_empty(report.at("group_add"))},
               {"OomScoreAdj", or_else(report.at("oom_score_adj"), 0)},
               {"Sysctls", report.at("sysctls")},
               {"IpcMode", namespaces.at("ipc")},
               {"PidMode", namespaces.at("pid")},
               {"UTSMode", namespaces.at("uts")},
               {"CgroupnsMode", namespaces.at("cgroup")},
               {"UsernsMode", namespaces.at("user")}};
  add_limits(host, report.at("limits"));
  add_privileges(host, report);
  add_name_settings(host, report.at("network"));
  add_missing_features(host);
  return host;
}

/// As in Docker, a tmpfs is not among them.
Json mounts_array(const SandboxInfo& info) {
  Json mounts = Json::array();
  for (const MountInfo& mount : info.mounts) {
    if (mount.type != "tmpfs") {
      mounts.push_back({{"Type", mount.type},
                        {"Name", mount.name},
                        {"Source", mount.source},
                        {"Destination", mount.destination},
                        {"Driver", mount.name.empty() ? "" : "local"},
                        {"Mode", mount.read_only ? "ro" : ""},
                        {"RW", !mount.read_only},
                        {"Propagation", mount.name.empty() ? "rprivate" : ""}});
    }
  }
  return mounts;
}

Json address_members(const NetworkEndpoint& endpoint) {
  return {{"EndpointID", endpoint.endpoint_id}, {"Gateway", endpoint.gateway},
          {"IPAddress", endpoint.address},      {"IPPrefixLen", endpoint.prefix_length},
          {"MacAddress", endpoint.mac_address}, {"GlobalIPv6Address", ""},
          {"GlobalIPv6PrefixLen", 0},           {"IPv6Gateway", ""}};
}

Json networks_object(const SandboxInfo& info) {
  Json networks = Json::object();
  for (const NetworkEndpoint& endpoint : info.networks) {
    Json& network = networks[endpoint.network] = address_members(endpoint);
    network["NetworkID"] = endpoint.network_id;
    network["Aliases"] = null_if_empty(endpoint.aliases);
    network["DNSNames"] = null_if_empty(endpoint.dns_names);
    network["IPAMConfig"] = endpoint.requested_address.empty()
                                ? Json()
                                : Json{{"IPv4Address", endpoint.requested_address}};
    network["Links"] = nullptr;
    network["DriverOpts"] = nullptr;
  }
  return networks;
}

Json network_settings_object(const SandboxInfo& info) {
  // The address at the top is that on the default network.
  const auto bridge = std::ranges::find(info.networks, "bridge", &NetworkEndpoint::network);
  Json settings = address_members(bridge != info.networks.end() ? *bridge : NetworkEndpoint{});
  settings.update({{"Networks", networks_object(info)},
                   {"Bridge", ""},
                   {"SandboxID", ""},
                   {"SandboxKey", ""},
                   {"HairpinMode", false},
                   {"LinkLocalIPv6Address", ""},
                   {"LinkLocalIPv6PrefixLen", 0},
                   {"SecondaryIPAddresses", nullptr},
                   {"SecondaryIPv6Addresses", nullptr}});
  Json& ports = settings["Ports"] = Json::object();
  if (info.status != SandboxStatus::created && info.status != SandboxStatus::exited) {
    for (const std::string& port : info.exposed_ports) {
      ports[port] = nullptr;
    }
  }
  for (const PublishedPort& port : info.ports) {
    add_binding(ports, port_key(port), port.address, port.host);
  }
  return settings;
}

}  // namespace

std::string port_key(const PublishedPort& port) {
  return fmt::format("{}/{}", port.guest, port.udp ? "udp" : "tcp");
}

Json inspect(const Sandbox& sandbox) {
  const SandboxInfo info = unwrap(sandbox.info());
  const Json report = parse_json(unwrap(sandbox.inspect()));
  const bool has_command = !info.command.empty();
  return {{"Id", sandbox.container_id()},
          {"Name", "/" + sandbox.session_id()},
          {"Created", object_time(info.created)},
          {"Path", has_command ? info.command.front() : ""},
          {"Args", std::vector(info.command.begin() + (has_command ? 1 : 0), info.command.end())},
          {"Image", info.image_id},
          {"Driver", "overlayfs"},
          {"GraphDriver", {{"Name", "overlayfs"}, {"Data", nullptr}}},
          {"Platform", "linux"},
          // These files are in the store, whose layout is not public.
          {"LogPath", ""},
          {"HostnamePath", ""},
          {"HostsPath", ""},
          {"ResolvConfPath", ""},
          {"AppArmorProfile", ""},
          {"MountLabel", ""},
          {"ProcessLabel", ""},
          {"ExecIDs", nullptr},
          {"RestartCount", info.restart_count},
          {"State", state_object(info, report)},
          {"Config", config_object(info, report)},
          {"HostConfig", host_config_object(info, report)},
          {"Mounts", mounts_array(info)},
          {"NetworkSettings", network_settings_object(info)}};
}

Json list_entry(const Container& container) {
  const SandboxInfo& info = container.info;
  return {{"Id", container.sandbox.container_id()},
          {"Names", Json::array({"/" + container.sandbox.session_id()})},
          {"Image", info.image},
          {"ImageID", info.image_id},
          {"Command", join(info.command, " ")},
          {"Created", std::chrono::system_clock::to_time_t(info.created)},
          {"Ports", list_ports(info)},
          {"Labels", info.labels},
          {"State", name_of(info.status)},
          {"Status", status_text(info)},
          {"HostConfig", {{"NetworkMode", network_mode_of(info)}}},
          {"NetworkSettings", {{"Networks", networks_object(info)}}},
          {"Mounts", mounts_array(info)}};
}

ContainerSize size_of(const Container& container, const ImageStore& images) {
  const std::uint64_t own = unless_removed(container.sandbox.size()).value_or(0);
  const Result<ImageInfo> image = images.find(container.info.image_id);
  return {own, own + (image ? image->size : 0)};
}

void add_size(const Container& container, const ImageStore& images, Json& object) {
  const ContainerSize size = size_of(container, images);
  object["SizeRw"] = size.own;
  object["SizeRootFs"] = size.with_image;
}

}  // namespace hutch::view
