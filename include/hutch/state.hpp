#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hutch/config.hpp"
#include "hutch/network.hpp"
#include "hutch/process.hpp"
#include "hutch/service.hpp"
#include "hutch/volumes.hpp"

// What a sandbox is doing, and the changes that it takes while it exists.
namespace hutch {

/// A sandbox that is in the middle of starting counts as `created`. One is `restarting` from the
/// end of its command until its restart policy runs that again.
enum class SandboxStatus { created, running, paused, exited, restarting };

constexpr const char* name_of(SandboxStatus status) {
  constexpr std::array names = {"created", "running", "paused", "exited", "restarting"};
  return names.at(static_cast<std::size_t>(status));
}

/// The part of `Sandbox::inspect` that a listing needs. What has not happened has the time 0.
struct SandboxInfo {
  using Time = std::chrono::system_clock::time_point;

  SandboxStatus status = SandboxStatus::created;
  /// A start is under way.
  bool starting = false;
  /// It is `paused` only for being idle, and wakes when it is used.
  bool asleep = false;
  /// Its record cannot be read, so little else is known. It can still be removed.
  bool damaged = false;
  std::string image;
  std::string image_id;
  /// Its own, over its image's.
  SandboxConfig::Labels labels;
  /// These two have the image's defaults filled in.
  std::vector<std::string> command;
  std::string working_dir;
  bool terminal = false;
  /// "none", "unrestricted", "limited", "host" or "container"
  std::string network;
  /// The networks that it is on. A built-in one comes first.
  std::vector<NetworkEndpoint> networks;
  /// With the network "container", the id of the sandbox whose network it shares.
  std::string network_container;
  Time created;
  Time started;
  Time finished;
  /// How the last run ended, if the status is `exited` or `restarting`.
  ExitStatus exit;
  /// The processes that the memory limit has killed since the last start.
  std::int64_t oom_kills = 0;
  /// Empty unless it is running, paused or restarting.
  std::vector<PublishedPort> ports;

  std::optional<HealthCheck> health_check;
  /// Set once a sandbox that has a check has run.
  std::optional<Health> health;
  RestartPolicy restart_policy;
  /// How often the policy has restarted it since it was last started.
  std::int64_t restart_count = 0;
  /// Its last run was ended by `stop`, `kill` or its idle timeout.
  bool stopped_on_request = false;
  /// Its restart policy asks that it be started when the host has booted.
  bool starts_at_boot = false;
  /// These two have the image's and the usual defaults filled in.
  int stop_signal = 0;
  std::chrono::milliseconds stop_timeout{};
  /// Those of the image and the config, published or not, as in "80/tcp".
  std::vector<std::string> exposed_ports;
  std::vector<MountInfo> mounts;
};

/// What has passed through a network interface in one direction.
struct Traffic {
  std::int64_t bytes = 0;
  std::int64_t packets = 0;
  std::int64_t errors = 0;
  std::int64_t dropped = 0;
};

struct InterfaceStats {
  std::string name;
  Traffic received;
  Traffic sent;
};

/// What a sandbox is using. The names are those of `hutch stats --json`.
struct SandboxStats {
  std::string id;
  std::string name;
  std::int64_t cpu_usage_usec = 0;
  /// 100 for each core, over the interval that was measured.
  double cpu_percent = 0;
  /// Without the file cache that the kernel would drop first.
  std::int64_t memory_bytes = 0;
  std::optional<std::int64_t> memory_limit;
  std::int64_t pids = 0;
  std::optional<std::int64_t> pids_limit;
  /// The part of `cpu_usage_usec` that was spent outside the kernel.
  std::int64_t cpu_user_usec = 0;
  /// The periods of its CPU limit in which it ran, those in which it used the limit up, and the
  /// time that it then waited.
  std::int64_t cpu_periods = 0;
  std::int64_t cpu_throttled_periods = 0;
  std::int64_t cpu_throttled_usec = 0;
  /// The file cache that `memory_bytes` leaves out.
  std::int64_t memory_cache_bytes = 0;
  /// Those of its own network namespace, but for the loopback.
  std::vector<InterfaceStats> interfaces{};
};

/// A process in a sandbox.
struct ProcessInfo {
  /// These two are the host's numbers.
  int pid = 0;
  int parent_pid = 0;
  /// The effective one, as the sandbox sees it.
  std::uint32_t uid = 0;
  /// The kernel's letter, such as R, S or Z.
  char state = '?';
  /// As in "pts/0". Empty if it has none.
  std::string terminal;
  SandboxInfo::Time started;
  std::chrono::milliseconds cpu_time{};
  std::uint64_t virtual_bytes = 0;
  std::uint64_t resident_bytes = 0;
  /// The process chooses these two, and they need not be UTF-8. A zombie has no arguments.
  /// They are cut at 128 KiB, or sooner so that those of a whole sandbox take about 4 MiB.
  std::string name;
  std::vector<std::string> arguments;
};

/// New values for the fields of `SandboxConfig` that can change. A field without a value stays as
/// it is. 0 removes a limit on a resource, -1 a limit on time, and an empty text a cpuset.
struct SandboxUpdate {
  SandboxConfig::Size mem_limit{};
  std::optional<std::int64_t> cpu_period{};
  std::optional<std::int64_t> cpu_quota{};
  std::optional<double> cpus{};
  std::optional<std::int64_t> pids_limit{};
  /// These two count from now.
  SandboxConfig::Duration ttl{};
  SandboxConfig::Duration idle_timeout{};
  /// These two replace the whole list.
  std::optional<std::vector<std::string>> allowed_hosts{};
  std::optional<std::vector<int>> allowed_local_ports{};
  /// Edits those lists entry by entry.
  NetworkChange network{};
  /// no, on-failure[:N], always or unless-stopped
  std::optional<std::string> restart{};
  SandboxConfig::Size memswap_limit{};
  SandboxConfig::Size mem_reservation{};
  std::optional<std::int64_t> cpu_shares{};
  std::optional<std::string> cpuset_cpus{};
  std::optional<std::string> cpuset_mems{};

  bool operator==(const SandboxUpdate&) const = default;
};

}  // namespace hutch
