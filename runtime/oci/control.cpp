#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/oci/cgroups.hpp"
#include "runtime/oci/container.hpp"
#include "runtime/oci/freezer.hpp"
#include "runtime/oci/verbs.hpp"

namespace hutch::oci {
namespace {

enum class Kind { size, number, text };

struct ResourceFlag {
  const char* flag;
  const char* section;
  const char* key;
  Kind kind = Kind::number;
};

constexpr std::array resource_flags = {
    ResourceFlag{"memory", "memory", "limit", Kind::size},
    ResourceFlag{"memory-reservation", "memory", "reservation", Kind::size},
    ResourceFlag{"memory-swap", "memory", "swap", Kind::size},
    ResourceFlag{"cpu-quota", "cpu", "quota"},
    ResourceFlag{"cpu-period", "cpu", "period"},
    ResourceFlag{"cpu-burst", "cpu", "burst"},
    ResourceFlag{"cpu-share", "cpu", "shares"},
    ResourceFlag{"cpu-idle", "cpu", "idle"},
    ResourceFlag{"cpu-rt-runtime", "cpu", "realtimeRuntime"},
    ResourceFlag{"cpu-rt-period", "cpu", "realtimePeriod"},
    ResourceFlag{"cpuset-cpus", "cpu", "cpus", Kind::text},
    ResourceFlag{"cpuset-mems", "cpu", "mems", Kind::text},
    ResourceFlag{"blkio-weight", "blockIO", "weight"},
    ResourceFlag{"pids-limit", "pids", "limit"},
};

Json parse_value(const ResourceFlag& flag, const std::string& text) {
  if (flag.kind == Kind::text) {
    return text;
  }
  if (const auto number = parse_integer<std::int64_t>(text)) {
    return *number;
  }
  if (flag.kind == Kind::number) {
    fail(ErrorCode::invalid_argument, "--{} takes a whole number, not {}", flag.flag, quote(text));
  }
  return in_context(fmt::format("--{}", flag.flag), [&] { return parse_size(text); });
}

/// The text of linux.resources.
std::string requested_resources(const Arguments& arguments) {
  Json resources = Json::object();
  for (const ResourceFlag& flag : resource_flags) {
    if (arguments.has(flag.flag)) {
      resources[flag.section][flag.key] = parse_value(flag, arguments.value(flag.flag));
    }
  }
  if (!arguments.has("resources")) {
    return resources.dump();
  }
  if (!resources.empty()) {
    fail(ErrorCode::invalid_argument, "give either --resources or single limits");
  }
  const std::string file = arguments.value("resources");
  return file == "-" ? read_all(standard_input, default_file_limit)
                     : read_file(current_directory, file);
}

/// cgroup v2 sets the CPU period together with the quota, and swap relative to the memory limit. If
/// an update gives only the first of a pair, the current value of the second is used.
void fill_in_paired_limits(spec::Tuning& tuning, const cgroup::Paths& paths) {
  const auto current = [&](const char* file) {
    const std::string content = try_read_file(current_directory, paths.unified + file).value_or("");
    return parse_integer<std::int64_t>(cut(trim(content), ' ').before);
  };
  if (tuning.cpu.period && !tuning.cpu.quota && paths.cpu.empty()) {
    tuning.cpu.quota = current("/cpu.max");
  }
  if (tuning.memory.with_swap && !tuning.memory.limit && paths.memory.empty()) {
    tuning.memory.limit = current("/memory.max");
  }
}

}  // namespace

int pause(const Call& call) {
  const Container container = Container::open_locked(call.root, call.id());
  container.require({Status::created, Status::running}, "pause");
  cgroup::freeze(container.record.cgroups);
  return 0;
}

int resume(const Call& call) {
  const Container container = Container::open_locked(call.root, call.id());
  container.require({Status::paused}, "resume");
  const cgroup::Paths& paths = container.record.cgroups;
  cgroup::thaw(paths);
  thaw_legacy(paths);
  if (is_paused(paths)) {
    fail(ErrorCode::conflict, "cannot resume {}: a cgroup above it is frozen", quote(call.id()));
  }
  return 0;
}

int update(const Call& call) {
  Resources wanted = parse_resources(requested_resources(call.arguments));
  const Container container = Container::open_locked(call.root, call.id());
  container.require({Status::created, Status::running, Status::paused}, "update");
  const cgroup::Paths& paths = container.record.cgroups;
  const Config config = container.read_config();
  if (config.zero_pids_is_unset && wanted.tuning.pids == 0 && call.arguments.has("resources")) {
    wanted.tuning.pids.reset();
  }
  // containerd repeats them with each update.
  if (!wanted.devices.empty() && wanted.devices != config.resources.devices) {
    fail(ErrorCode::unsupported, "linux.resources.devices: they cannot be changed");
  }
  const spec::Tuning::Memory& memory = wanted.tuning.memory;
  if (memory.check_usage && memory.limit > 0 &&
      memory.limit < cgroup::read_statistics(paths).memory) {
    fail(ErrorCode::conflict, "linux.resources.memory.limit: the container already uses more");
  }
  fill_in_paired_limits(wanted.tuning, paths);
  apply_tuning(wanted.tuning, paths);
  return 0;
}

}  // namespace hutch::oci
