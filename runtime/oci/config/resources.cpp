#include "base/error.hpp"
#include "runtime/oci/config/sections.hpp"

namespace hutch::oci {
namespace {

using spec::Tuning;

constexpr auto rule_types = std::to_array<Named<char>>({{"a", 'a'}, {"b", 'b'}, {"c", 'c'}});

/// Engines write 0 for what the user has not set.
Tuning::Number unless_zero(const Field& field, std::int64_t least = -1) {
  const auto number = field.number<std::int64_t>(least);
  return number != 0 ? Tuning::Number(number) : std::nullopt;
}

void refuse_if(bool asked, const Field& field, std::string_view reason) {
  if (asked) {
    field.refuse(reason);
  }
}

Tuning::Memory read_memory(const Field& field) {
  Tuning::Memory memory{.limit = unless_zero(field["limit"]),
                        .reservation = unless_zero(field["reservation"]),
                        .with_swap = unless_zero(field["swap"]),
                        .tcp_buffers = unless_zero(field["kernelTCP"]),
                        .disable_oom_killer = field["disableOOMKiller"].flag(),
                        .check_usage = field["checkBeforeUpdate"].flag()};
  // Docker writes -1 into this unsigned field.
  if (const Field swappiness = field["swappiness"];
      swappiness && swappiness.number<std::uint64_t>() != UINT64_MAX) {
    memory.swappiness = swappiness.number<std::int64_t>(0, 100);
  }
  refuse_if(memory.with_swap > 0 && memory.with_swap < memory.limit, field["swap"],
            "it includes memory, so it cannot be below the limit");
  refuse_if(unless_zero(field["kernel"]) > 0, field["kernel"],
            "Linux no longer limits it apart; it counts towards the limit");
  refuse_if(field["useHierarchy"] && !field["useHierarchy"].flag(), field["useHierarchy"],
            "Linux always accounts memory by hierarchy");
  return memory;
}

Tuning::Cpu read_cpu(const Field& field) {
  Tuning::Cpu cpu{.shares = unless_zero(field["shares"], 0),
                  .quota = unless_zero(field["quota"]),
                  .period = unless_zero(field["period"], 0),
                  .burst = field["burst"].optional_number<std::int64_t>(),
                  .realtime_runtime = unless_zero(field["realtimeRuntime"]),
                  .realtime_period = unless_zero(field["realtimePeriod"], 0),
                  .idle = field["idle"].optional_number<std::int64_t>(),
                  .cpus = field["cpus"].text(),
                  .memory_nodes = field["mems"].text()};
  refuse_if(cpu.quota > 0 && cpu.burst > cpu.quota, field["burst"], "it is above the quota");
  return cpu;
}

std::string device_of(const Field& item) {
  return fmt::format("{}:{}", item["major"].required().number<unsigned>(),
                     item["minor"].required().number<unsigned>());
}

Tuning::Io read_io(const Field& field) {
  constexpr std::string_view no_leaves = "Linux has had no leaf weights since 5.0";
  const auto rates = [&](const char* name) {
    Tuning::Io::PerDevice read;
    for (const Field& item : field[name].items()) {
      read[device_of(item)] = item["rate"].required().number<std::uint64_t>();
    }
    return read;
  };
  Tuning::Io io{.weight = unless_zero(field["weight"], 0),
                .read_bytes = rates("throttleReadBpsDevice"),
                .written_bytes = rates("throttleWriteBpsDevice"),
                .reads = rates("throttleReadIOPSDevice"),
                .writes = rates("throttleWriteIOPSDevice")};
  refuse_if(field["leafWeight"].number<std::uint16_t>() != 0, field["leafWeight"], no_leaves);
  for (const Field& item : field["weightDevice"].items()) {
    refuse_if(item["leafWeight"].number<std::uint16_t>() != 0, item["leafWeight"], no_leaves);
    io.weights[device_of(item)] = item["weight"].required().number<std::uint16_t>();
  }
  return io;
}

spec::DeviceRule read_device_rule(const Field& field) {
  const auto number = [](const Field& given) {
    const std::int64_t value = given ? given.number<std::int64_t>(-1, INT32_MAX) : -1;
    return value < 0 ? std::nullopt : std::optional(static_cast<unsigned>(value));
  };
  spec::DeviceRule rule{field["type"].text().empty() ? 'a' : field["type"].one_of(rule_types),
                        number(field["major"]), number(field["minor"]), field["access"].text(),
                        field["allow"].required().flag()};
  refuse_if(rule.access.find_first_not_of("rwm") != std::string::npos, field["access"],
            "expected some of r, w and m");
  if (rule.access.empty()) {
    rule.access = "rwm";
  }
  return rule;
}

/// The word becomes part of a file's name, or the first word of a line.
std::string require_word(std::string word, const Field& field) {
  refuse_if(word.empty() || word.find_first_of("/ \t\n") != std::string::npos, field,
            "expected one word, without a slash");
  return word;
}

void read_rdma(const Field& field, Tuning& tuning) {
  for (const auto& [device, limits] : field.members()) {
    refuse_if(!limits["hcaHandles"] && !limits["hcaObjects"], limits,
              "it needs hcaHandles or hcaObjects");
    std::string line = require_word(device, limits);
    for (const auto& [name, key] :
         {std::pair("hcaHandles", "hca_handle"), std::pair("hcaObjects", "hca_object")}) {
      if (const Field limit = limits[name]) {
        line += fmt::format(" {}={}", key, limit.number<std::uint32_t>());
      }
    }
    tuning.rdma.push_back(std::move(line));
  }
}

void read_unified(const Field& field, Tuning& tuning) {
  for (const auto& [file, content] : field.members()) {
    refuse_if(require_word(file, content).starts_with('.') || file.find('.') == std::string::npos,
              content, "expected CONTROLLER.SETTING");
    // These files are not settings. Writing to them would move or stop processes.
    for (const char* action : {"cgroup.freeze", "cgroup.kill", "cgroup.procs", "cgroup.threads"}) {
      refuse_if(file == action, content, "it is not a setting");
    }
    tuning.unified[file] = content.text();
  }
}

}  // namespace

Resources read_resources(const Field& resources) {
  Resources read{{.memory = read_memory(resources["memory"]),
                  .cpu = read_cpu(resources["cpu"]),
                  .io = read_io(resources["blockIO"]),
                  .pids = resources["pids"]["limit"].optional_number<std::int64_t>(),
                  .network_class = unless_zero(resources["network"]["classID"], 0)}};
  Tuning& tuning = read.tuning;
  for (const Field& item : resources["hugepageLimits"].items()) {
    tuning.huge_pages[require_word(item["pageSize"].text(), item["pageSize"])] =
        item["limit"].required().number<std::uint64_t>();
  }
  for (const Field& item : resources["network"]["priorities"].items()) {
    tuning.network_priorities.push_back(
        fmt::format("{} {}", require_word(item["name"].text(), item["name"]),
                    item["priority"].required().number<std::uint32_t>()));
  }
  read_rdma(resources["rdma"], tuning);
  read_unified(resources["unified"], tuning);
  for (const Field& rule : resources["devices"].items()) {
    read.devices.push_back(read_device_rule(rule));
  }
  return read;
}

}  // namespace hutch::oci
