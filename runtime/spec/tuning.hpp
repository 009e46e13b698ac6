#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hutch::spec {

/// Every setting of a cgroup that a bundle can ask for, in the terms of cgroup v1. No value leaves
/// a setting as it is, and -1 lifts a limit.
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
    /// By "MAJOR:MINOR".
    using PerDevice = std::map<std::string, std::uint64_t>;

    Number weight;
    PerDevice weights;
    /// For each second. 0 lifts the limit.
    PerDevice read_bytes;
    PerDevice written_bytes;
    PerDevice reads;
    PerDevice writes;
  } io;

  Number pids;
  /// Bytes, by page size as in "2MB".
  std::map<std::string, std::uint64_t> huge_pages;
  Number network_class;
  /// Lines of net_prio.ifpriomap and of rdma.max.
  std::vector<std::string> network_priorities;
  std::vector<std::string> rdma;
  /// Files of cgroup v2, to be written as they are.
  std::map<std::string, std::string> unified;
};

}  // namespace hutch::spec
