#include "runtime/view/system.hpp"

#include <algorithm>

#include "base/result.hpp"
#include "base/text.hpp"
#include "hutch/sandbox_store.hpp"
#include "runtime/view/container.hpp"
#include "runtime/view/summary_text.hpp"

namespace hutch::view {
namespace {

Json usage_row(const char* type, const DiskUsage& usage) {
  const std::string share =
      usage.size > 0 ? fmt::format(" ({}%)", usage.reclaimable * 100 / usage.size) : "";
  return {{"Type", type},
          {"TotalCount", std::to_string(usage.count)},
          {"Active", std::to_string(usage.active)},
          {"Size", decimal_size(usage.size, 4)},
          {"Reclaimable", decimal_size(usage.reclaimable, 4) + share}};
}

}  // namespace

Json describe_version() {
  const HostInfo host = unwrap(describe_host());
  const std::vector<std::string_view> platform = split(host.platform, '/');
  const Json client = {{"Platform", {{"Name", "Hutch"}}},
                       {"Version", host.version},
                       {"ApiVersion", api_version},
                       {"Os", platform.at(0)},
                       {"Arch", platform.at(1)}};
  Json server = client;
  server["KernelVersion"] = host.kernel;
  return {{"Client", client}, {"Server", server}};
}

Json describe_system(const std::filesystem::path& root, const ImageStore& images) {
  const HostInfo host = unwrap(describe_host());
  const std::vector<Container> all = unwrap(unwrap(SandboxStore::open(root)).list_with_info());
  const auto count = [&](SandboxStatus status) {
    return std::ranges::count(all, status, [](const Container& one) { return one.info.status; });
  };
  const auto running = count(SandboxStatus::running);
  const auto paused = count(SandboxStatus::paused);
  const auto has = [&](const char* controller) {
    return std::ranges::count(host.cgroup_controllers, controller) > 0;
  };
  std::vector<std::string> security = {"name=seccomp,profile=builtin", "name=userns",
                                       "name=cgroupns"};
  if (host.rootless) {
    security.emplace_back("name=rootless");
  }
  return {{"Containers", all.size()},
          {"ContainersRunning", running},
          {"ContainersPaused", paused},
          {"ContainersStopped", std::ssize(all) - running - paused},
          {"Images", unwrap(images.list()).size()},
          {"ServerVersion", host.version},
          {"Driver", "overlayfs"},
          {"DriverStatus", Json::array()},
          {"LoggingDriver", log_driver},
          {"Plugins",
           {{"Volume", Json::array({"local"})},
            {"Network", Json::array({"bridge", "host", "null"})},
            {"Log", Json::array({log_driver})},
            {"Authorization", nullptr}}},
          {"MemoryLimit", has("memory")},
          {"CpuCfsPeriod", has("cpu")},
          {"CpuCfsQuota", has("cpu")},
          {"CPUShares", has("cpu")},
          {"CPUSet", has("cpuset")},
          {"PidsLimit", has("pids")},
          // Hutch writes to the cgroups itself, even to those that it got from systemd.
          {"CgroupDriver", "cgroupfs"},
          {"CgroupVersion", std::to_string(host.cgroup_version)},
          {"DefaultRuntime", "hutch"},
          {"Runtimes", {{"hutch", Json::object()}}},
          {"SecurityOptions", security},
          {"Swarm",
           {{"LocalNodeState", "inactive"},
            {"NodeID", ""},
            {"NodeAddr", ""},
            {"ControlAvailable", false},
            {"Error", ""},
            {"RemoteManagers", nullptr}}},
          {"LiveRestoreEnabled", true},
          {"ExperimentalBuild", false},
          {"Labels", Json::array()},
          {"IndexServerAddress", "https://index.docker.io/v1/"},
          {"SystemTime", object_time(std::chrono::system_clock::now())},
          {"KernelVersion", host.kernel},
          {"OperatingSystem", host.operating_system},
          {"OSType", "linux"},
          {"Architecture", host.machine},
          {"NCPU", host.cpus},
          {"MemTotal", host.memory},
          {"Name", host.hostname},
          {"DockerRootDir", unwrap(locate_store(root)).path}};
}

std::vector<Json> summarize(const StoreUsage& usage) {
  return {usage_row("Images", usage.images), usage_row("Containers", usage.sandboxes),
          usage_row("Local Volumes", usage.volumes)};
}

}  // namespace hutch::view
