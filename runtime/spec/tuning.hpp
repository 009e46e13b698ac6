#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hutch::spec {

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
