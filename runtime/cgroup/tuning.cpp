#include "runtime/cgroup/tuning.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/limits.hpp"

namespace hutch::cgroup {
namespace {

using spec::Tuning;
using Number = Tuning::Number;

/// Collects the settings of one controller, which is either v1's or v2's.
class Controller {
 public:
  Controller(const char* name, const Paths& paths, std::vector<Setting>& settings)
      : directory_(paths.legacy_for(name)), is_legacy_(!directory_.empty()), settings_(settings) {
    if (!is_legacy_) {
      directory_ = paths.unified;
    }
  }

  [[nodiscard]] bool is_legacy() const { return is_legacy_; }

  Setting& set(const char* origin, std::string file, std::string value) {
    return settings_.emplace_back(Setting{origin, directory_, std::move(file), std::move(value)});
  }

  /// `v2_file` is null if v2 has no such setting.
  void set(const char* origin, const char* v1_file, const char* v2_file, Number value) {
    if (value && is_legacy_) {
      set(origin, v1_file, std::to_string(*value));
    } else if (value && v2_file != nullptr) {
      set(origin, v2_file, or_max(*value));
    } else if (value) {
      fail(ErrorCode::unsupported, "linux.resources.{}: cgroup v2 has no such setting", origin);
    }
  }

  static std::string or_max(std::int64_t value) {
    return value < 0 ? "max" : std::to_string(value);
  }

 private:
  std::string directory_;
  bool is_legacy_;
  std::vector<Setting>& settings_;
};

/// Scales from v1's 10 to 1000 to v2's 1 to 10000.
std::int64_t to_io_weight(std::int64_t weight) {
  return 1 + (std::clamp<std::int64_t>(weight, 10, 1000) - 10) * 9999 / 990;
}

/// runc's curve, so that containers of both runtimes can share a host. Between the logarithms, it
/// is the parabola that takes v1's least, default and most to v2's: 2 to 1, 1024 to 100, and 262144
/// to 10000.
std::int64_t to_cpu_weight(std::int64_t shares) {
  const double bits = std::log2(static_cast<double>(std::clamp<std::int64_t>(shares, 2, 262'144)));
  return static_cast<std::int64_t>(std::ceil(std::pow(10.0, (bits - 1) * (bits + 126) / 612)));
}

void plan_swap(Controller memory, const Tuning::Memory& wanted) {
  const Number total = wanted.limit == -1 ? wanted.with_swap.value_or(-1) : wanted.with_swap;
  if (!total) {
    return;
  }
  if (!memory.is_legacy() && *total >= 0 && wanted.limit.value_or(-1) < 0) {
    fail(ErrorCode::invalid_argument,
         "linux.resources.memory.swap: it includes memory, so cgroup v2 needs memory.limit too");
  }
  Setting& setting =
      memory.is_legacy()
          ? memory.set("memory.swap", "memory.memsw.limit_in_bytes", std::to_string(*total))
          : memory.set("memory.swap", "memory.swap.max",
                       Controller::or_max(*total < 0 ? -1 : *total - *wanted.limit));
  setting.optional = *total < 0 || !host_has_swap();
}

void plan_memory(Controller memory, const Tuning::Memory& wanted) {
  memory.set("memory.limit", "memory.limit_in_bytes", "memory.max", wanted.limit);
  plan_swap(memory, wanted);
  memory.set("memory.reservation", "memory.soft_limit_in_bytes", "memory.low", wanted.reservation);
  memory.set("memory.kernelTCP", "memory.kmem.tcp.limit_in_bytes", nullptr, wanted.tcp_buffers);
  memory.set("memory.swappiness", "memory.swappiness", nullptr, wanted.swappiness);
  memory.set("memory.disableOOMKiller", "memory.oom_control", nullptr,
             wanted.disable_oom_killer ? Number(1) : std::nullopt);
}

void plan_cpu(Controller cpu, const Tuning::Cpu& wanted) {
  // An idle cgroup refuses a weight, so this comes first, and is tried again if it must be.
  if (wanted.shares) {
    cpu.set("cpu.shares", "cpu.shares", "cpu.weight",
            cpu.is_legacy() ? *wanted.shares : to_cpu_weight(*wanted.shares));
  }
  if (cpu.is_legacy()) {
    cpu.set("cpu.period", "cpu.cfs_period_us", nullptr, wanted.period);
    cpu.set("cpu.quota", "cpu.cfs_quota_us", nullptr, wanted.quota);
  } else if (wanted.quota || wanted.period) {
    cpu.set("cpu.quota", "cpu.max",
            Controller::or_max(wanted.quota.value_or(-1)) +
                (wanted.period ? fmt::format(" {}", *wanted.period) : ""));
  }
  cpu.set("cpu.burst", "cpu.cfs_burst_us", "cpu.max.burst", wanted.burst);
  cpu.set("cpu.realtimePeriod", "cpu.rt_period_us", nullptr, wanted.realtime_period);
  cpu.set("cpu.realtimeRuntime", "cpu.rt_runtime_us", nullptr, wanted.realtime_runtime);
  cpu.set("cpu.idle", "cpu.idle", "cpu.idle", wanted.idle);
}

void plan_cpuset(Controller cpuset, const Tuning::Cpu& wanted) {
  if (!wanted.cpus.empty()) {
    cpuset.set("cpu.cpus", "cpuset.cpus", wanted.cpus);
  }
  if (!wanted.memory_nodes.empty()) {
    cpuset.set("cpu.mems", "cpuset.mems", wanted.memory_nodes);
  }
}

/// `device` is empty, or ends in a space.
void plan_io_weight(Controller io, const std::string& device, std::int64_t weight) {
  const char* origin = device.empty() ? "blockIO.weight" : "blockIO.weightDevice";
  const std::string value = fmt::format("{}{}", device, weight);
  if (io.is_legacy()) {
    io.set(origin, device.empty() ? "blkio.bfq.weight" : "blkio.bfq.weight_device", value);
    return;
  }
  Setting& setting = io.set(origin, "io.bfq.weight", value);
  setting.other_file = "io.weight";
  setting.other_value = fmt::format("{}{}", device, to_io_weight(weight));
}

void plan_io(Controller io, const Tuning::Io& wanted) {
  if (wanted.weight) {
    plan_io_weight(io, "", *wanted.weight);
  }
  for (const auto& [device, weight] : wanted.weights) {
    plan_io_weight(io, device + " ", static_cast<std::int64_t>(weight));
  }
  const auto throttle = [&](const char* origin, const Tuning::Io::PerDevice& rates,
                            const char* v1_name, const char* v2_key) {
    for (const auto& [device, rate] : rates) {
      io.is_legacy() ? io.set(origin, fmt::format("blkio.throttle.{}_device", v1_name),
                              fmt::format("{} {}", device, rate))
                     : io.set(origin, "io.max",
                              fmt::format("{} {}={}", device, v2_key,
                                          rate == 0 ? "max" : std::to_string(rate)));
    }
  };
  throttle("blockIO.throttleReadBpsDevice", wanted.read_bytes, "read_bps", "rbps");
  throttle("blockIO.throttleWriteBpsDevice", wanted.written_bytes, "write_bps", "wbps");
  throttle("blockIO.throttleReadIOPSDevice", wanted.reads, "read_iops", "riops");
  throttle("blockIO.throttleWriteIOPSDevice", wanted.writes, "write_iops", "wiops");
}

void plan_huge_pages(Controller pages, const Tuning& wanted) {
  for (const auto& [size, bytes] : wanted.huge_pages) {
    for (const char* kind : {"", "rsvd."}) {
      pages
          .set("hugepageLimits",
               fmt::format("hugetlb.{}.{}{}", size, kind,
                           pages.is_legacy() ? "limit_in_bytes" : "max"),
               std::to_string(bytes))
          .optional = *kind != '\0';
    }
  }
}

/// The kernel takes one line at a time.
void plan_unified(const Tuning& wanted, const Paths& paths, std::vector<Setting>& settings) {
  for (const auto& [file, content] : wanted.unified) {
    for (const std::string_view line : split(trim(content), '\n')) {
      settings.push_back({fmt::format("unified[{}]", quote(file)), paths.unified, file,
                          fmt::format("{}\n", line)});
    }
  }
}

void write(const Setting& setting) {
  const auto try_file = [&](const std::string& file, const std::string& value) {
    const std::string path = fmt::format("{}/{}", setting.directory, file);
    if (setting.directory.empty() || file.empty() || !try_status_of(current_directory, path)) {
      return false;
    }
    write_setting(current_directory, path, value);
    return true;
  };
  in_context("linux.resources." + setting.origin, [&] {
    if (try_file(setting.file, setting.value) ||
        try_file(setting.other_file, setting.other_value) || setting.optional) {
      return;
    }
    require_cgroups({setting.directory}, "this limit");
    fail(ErrorCode::unsupported,
         "this host cannot enforce it: there is no {} in {}; the kernel must have that "
         "controller, and it must be delegated",
         printable(setting.file), quote(setting.directory));
  });
}

}  // namespace

std::vector<Setting> plan_settings(const Tuning& tuning, const Paths& paths) {
  std::vector<Setting> settings;
  const auto controller = [&](const char* name) { return Controller(name, paths, settings); };
  plan_memory(controller("memory"), tuning.memory);
  plan_cpu(controller("cpu"), tuning.cpu);
  plan_cpuset(controller("cpuset"), tuning.cpu);
  plan_io(controller("blkio"), tuning.io);
  plan_huge_pages(controller("hugetlb"), tuning);
  if (tuning.pids) {
    // Removing the limit needs no controller, since without one there is no limit.
    controller("pids").set("pids.limit", "pids.max", Controller::or_max(*tuning.pids)).optional =
        *tuning.pids < 0;
  }
  controller("net_cls").set("network.classID", "net_cls.classid", nullptr, tuning.network_class);
  for (const std::string& line : tuning.network_priorities) {
    controller("net_prio").set("network.priorities", "net_prio.ifpriomap", line);
  }
  for (const std::string& line : tuning.rdma) {
    controller("rdma").set("rdma", "rdma.max", line);
  }
  plan_unified(tuning, paths, settings);
  return settings;
}

std::set<std::string> controllers_for(const std::vector<Setting>& settings, const Paths& paths) {
  std::set<std::string> controllers;
  for (const Setting& setting : settings) {
    if (setting.directory == paths.unified) {
      controllers.emplace(cut(setting.file, '.').before);
    }
  }
  return controllers;
}

void write_settings(const std::vector<Setting>& settings) {
  // The kernel checks a value against its neighbours, such as a limit against the one with swap.
  // Which must come first depends on whether they rise or fall.
  std::vector<const Setting*> refused;
  for (const Setting& setting : settings) {
    try {
      write(setting);
    } catch (const Error& error) {
      if (error.error_number() != EINVAL) {
        throw;
      }
      refused.push_back(&setting);
    }
  }
  for (const Setting* setting : refused) {
    write(*setting);
  }
}

}  // namespace hutch::cgroup
