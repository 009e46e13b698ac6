#include "runtime/view/stats.hpp"

#include "base/result.hpp"
#include "runtime/view/container.hpp"
#include "runtime/view/summary_text.hpp"

namespace hutch::view {
namespace {

Json cpu_stats_object(const SandboxStats& stats) {
  constexpr std::int64_t per_microsecond = 1000;
  return {
      {"cpu_usage",
       {{"total_usage", stats.cpu_usage_usec * per_microsecond},
        {"usage_in_usermode", stats.cpu_user_usec * per_microsecond},
        {"usage_in_kernelmode", (stats.cpu_usage_usec - stats.cpu_user_usec) * per_microsecond}}},
      {"throttling_data",
       {{"periods", stats.cpu_periods},
        {"throttled_periods", stats.cpu_throttled_periods},
        {"throttled_time", stats.cpu_throttled_usec * per_microsecond}}}};
}

/// Docker's usage includes the cache, and clients subtract that by the name of either cgroup
/// version.
Json memory_stats_object(const SandboxStats& stats, std::uint64_t host_memory) {
  return {{"usage", stats.memory_bytes + stats.memory_cache_bytes},
          {"stats",
           {{"inactive_file", stats.memory_cache_bytes},
            {"total_inactive_file", stats.memory_cache_bytes}}},
          {"limit", stats.memory_limit.value_or(static_cast<std::int64_t>(host_memory))}};
}

Json interface_stats_object(const InterfaceStats& counters) {
  return {{"rx_bytes", counters.received.bytes},   {"rx_packets", counters.received.packets},
          {"rx_errors", counters.received.errors}, {"rx_dropped", counters.received.dropped},
          {"tx_bytes", counters.sent.bytes},       {"tx_packets", counters.sent.packets},
          {"tx_errors", counters.sent.errors},     {"tx_dropped", counters.sent.dropped}};
}

/// Docker's lists of block I/O, which is not measured.
Json unmeasured_block_io() {
  Json lists;
  for (const char* name : {"io_service_bytes", "io_serviced", "io_queue", "io_service_time",
                           "io_wait_time", "io_merged", "io_time", "sectors"}) {
    lists[fmt::format("{}_recursive", name)] = nullptr;
  }
  return lists;
}

void add_reading(const SandboxStats& stats, const HostInfo& host, Json& object) {
  object["read"] = object_time(std::chrono::system_clock::now());
  Json& cpu = object["cpu_stats"] = cpu_stats_object(stats);
  cpu["online_cpus"] = host.cpus;
  // The time that all the processors have had, whether or not they were idle.
  const std::chrono::nanoseconds uptime = std::chrono::steady_clock::now().time_since_epoch();
  cpu["system_cpu_usage"] = static_cast<std::uint64_t>(uptime.count()) * host.cpus;
  object["memory_stats"] = memory_stats_object(stats, host.memory);
  object["pids_stats"]["current"] = stats.pids;
  if (stats.pids_limit) {
    object["pids_stats"]["limit"] = *stats.pids_limit;
  }
  for (const InterfaceStats& counters : stats.interfaces) {
    object["networks"][counters.name] = interface_stats_object(counters);
  }
}

}  // namespace

StatsSeries::StatsSeries(Sandbox sandbox)
    : sandbox_(std::move(sandbox)),
      host_(unwrap(describe_host())),
      last_time_(object_time({})),
      last_cpu_(cpu_stats_object({})) {}

Json StatsSeries::next() {
  // Only the counters matter, so the interval is the shortest that there is.
  const std::vector<SandboxStats> running =
      unwrap(SandboxStore::stats({sandbox_}, std::chrono::milliseconds(1)));
  if (running.empty() && !unless_removed(sandbox_.status())) {
    return nullptr;
  }
  Json object = {{"id", sandbox_.container_id()},
                 {"name", "/" + sandbox_.session_id()},
                 {"read", object_time({})},
                 {"cpu_stats", cpu_stats_object({})},
                 {"memory_stats", Json::object()},
                 {"pids_stats", Json::object()},
                 {"blkio_stats", unmeasured_block_io()},
                 {"storage_stats", Json::object()},
                 {"num_procs", 0}};
  if (!running.empty()) {
    add_reading(running.front(), host_, object);
  }
  object["preread"] = std::exchange(last_time_, object["read"]);
  object["precpu_stats"] = std::exchange(last_cpu_, object["cpu_stats"]);
  return object;
}

}  // namespace hutch::view
