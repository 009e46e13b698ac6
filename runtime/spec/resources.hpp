#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hutch::spec {

inline constexpr std::int64_t default_cpu_period = 100'000;

/// No value means no limit.
struct Limits {
  /// In bytes. Swap does not extend it, unless `memory_with_swap` allows some.
  std::optional<std::int64_t> memory;
  /// Microseconds of CPU time in each period.
  std::optional<std::int64_t> cpu_quota;
  std::optional<std::int64_t> cpu_period;
  std::optional<std::int64_t> pids;
  /// The user did not ask for the limit on pids, so a host that cannot enforce it may ignore it.
  bool pids_is_default = false;
  /// Memory and swap together, or -1 for any amount of swap. It needs `memory`.
  std::optional<std::int64_t> memory_with_swap;
  /// When the host is short of memory, it first takes from those that are above this.
  std::optional<std::int64_t> memory_reservation;
  /// The weight among cgroups that compete for CPU time. The others have 1024.
  std::optional<std::int64_t> cpu_shares;
  /// Lists of processors and of NUMA nodes, such as "0-3,7". An empty one means all.
  std::string cpuset_cpus;
  std::string cpuset_mems;

  /// Rates per second, by the path of a block device.
  using Throttles = std::map<std::string, std::uint64_t>;
  Throttles read_bps;
  Throttles write_bps;
  Throttles read_iops;
  Throttles write_iops;

  [[nodiscard]] bool has_cpuset() const { return !cpuset_cpus.empty() || !cpuset_mems.empty(); }
  [[nodiscard]] bool has_throttles() const {
    return !read_bps.empty() || !write_bps.empty() || !read_iops.empty() || !write_iops.empty();
  }
};

/// The last rule that matches a request decides it. A request that none matches is denied.
struct DeviceRule {
  /// 'c', 'b', or 'a' for both
  char type = 'c';
  /// No value means any.
  std::optional<unsigned> major;
  std::optional<unsigned> minor;
  /// Some of "rwm": read, write and mknod.
  std::string access;
  bool allow = true;

  bool operator==(const DeviceRule&) const = default;
};

/// The cgroup settings of `linux.resources`, in the terms of cgroup v1. `std::nullopt` leaves a
/// setting as it is, and -1 removes a limit.
struct Tuning {
  using Number = std::optional<std::int64_t>;

  struct Memory {
    Number limit;
    Number reservation;
    /// Memory and swap together.
    Number with_swap;
    Number tcp_buffers;
    Number swappiness;
    bool disable_oom_killer = false;
    /// Refuse a limit below what is in use, where the kernel would kill to meet it.
    bool check_usage = false;
  } memory;

  struct Cpu {
    Number shares;
    Number quota;
    Number period;
    Number burst;
    Number realtime_runtime;
    Number realtime_period;
    Number idle;
    std::string cpus;
    std::string memory_nodes;
  } cpu;

  struct Io {
    /// The keys are "MAJOR:MINOR".
    using PerDevice = std::map<std::string, std::uint64_t>;

    Number weight;
    PerDevice weights;
    /// These are rates per second. 0 removes the limit.
    PerDevice read_bytes;
    PerDevice written_bytes;
    PerDevice reads;
    PerDevice writes;
  } io;

  Number pids;
  /// The limit in bytes for each page size, such as "2MB".
  std::map<std::string, std::uint64_t> huge_pages;
  Number network_class;
  /// Lines of net_prio.ifpriomap and of rdma.max.
  std::vector<std::string> network_priorities;
  std::vector<std::string> rdma;
  /// Files of cgroup v2, to be written as they are.
  std::map<std::string, std::string> unified;
};

}  // namespace hutch::spec
